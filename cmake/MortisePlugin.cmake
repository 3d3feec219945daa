# mortise_add_plugin(<target> [NAME <file name>] [DIRECTORY <folder>]
#                    SOURCES <file>... [LIBRARIES <library>...])
#
# Builds <file name>.so (by default <target>.so), which exports
# mortise_plugin_v1 alone and leaves no symbol for the host to supply. The C
# headers are always there; name Mortise::sdk under LIBRARIES for the C++ SDK.
function(mortise_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;DIRECTORY" "SOURCES;LIBRARIES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "mortise_add_plugin(${target}): list the files after SOURCES")
  endif()
  set(version_script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  add_library(${target} MODULE ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE Mortise::c_api ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${version_script}" "LINKER:-z,defs"
    "LINKER:--as-needed" "LINKER:--gc-sections")
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    LINK_DEPENDS "${version_script}")
  if(arg_NAME)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME "${arg_NAME}")
  endif()
  if(arg_DIRECTORY)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${arg_DIRECTORY}")
  endif()
endfunction()

# mortise_install_plugin(<target> [DESTINATION <folder>] [COMPONENT <component>]
#                        [LEAVE <library>...] [CARRY <library>...])
#
# Installs a plugin, by default in lib/mortise, with private copies of the shared
# libraries that it needs. A library is named as its file is up to ".so", such as libcuda.
# LEAVE adds to those that are left to the user's machine, and CARRY takes from them.
# See shipping.md in the manual.
function(mortise_install_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESTINATION;COMPONENT" "LEAVE;CARRY")
  set(call "mortise_install_plugin(${target})")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${call}: give DESTINATION, COMPONENT, LEAVE or CARRY, each with a "
            "value, and not: ${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  foreach(library IN LISTS arg_LEAVE arg_CARRY)
    if(NOT library MATCHES "^lib[-+._A-Za-z0-9]+$" OR library MATCHES "\\.so($|\\.)")
      message(FATAL_ERROR "${call}: name a library as its file is up to \".so\", such as "
              "libcuda, and not '${library}'")
    endif()
  endforeach()

  # A process can have only one copy of glibc and of the C++ runtime.
  set(runtimes libBrokenLocale libanl libc libdl libm libmvec libpthread libresolv librt
               libthread_db libutil libgcc_s libstdc++)
  # Mortise needs these of the machine too. Another major version of one is carried.
  set(left libcrypto.so.3 libcurl.so.4 libssl.so.3 libz.so.1)
  foreach(library IN LISTS arg_CARRY)
    if(library IN_LIST runtimes OR library IN_LIST arg_LEAVE)
      message(FATAL_ERROR "${call}: ${library} cannot be carried, since it is a part of the "
              "C or C++ runtime, or is also named after LEAVE")
    endif()
    string(REGEX REPLACE "[.+]" "\\\\\\0" library "${library}")
    list(FILTER left EXCLUDE REGEX "^${library}\\.so")
  endforeach()
  list(APPEND runtimes ${arg_LEAVE})
  list(TRANSFORM runtimes APPEND .so)
  list(APPEND left ${runtimes})

  if(NOT DEFINED arg_DESTINATION)
    set(arg_DESTINATION lib/mortise)
  endif()
  set(component)
  if(DEFINED arg_COMPONENT)
    set(component COMPONENT "${arg_COMPONENT}")
  endif()
  # Unlike DT_RUNPATH, DT_RPATH also serves the needs of the plugin's libraries, so that a
  # client library finds those that lie beside it, in the build folder as when installing.
  target_link_options(${target} PRIVATE "LINKER:--disable-new-dtags")
  # This makes room in the file for the path that installing leaves there.
  foreach(property BUILD_RPATH INSTALL_RPATH)
    set_property(TARGET ${target} APPEND PROPERTY ${property}
                 "$ORIGIN/$<TARGET_FILE_BASE_NAME:${target}>-libraries")
  endforeach()
  install(CODE "
    include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/MortiseCarry.cmake]==])
    mortise_internal_install([==[$<TARGET_FILE:${target}>]==] [==[${arg_DESTINATION}]==]
                             [==[${left}]==] [==[${CMAKE_OBJDUMP}]==] [==[${CMAKE_STRIP}]==])"
    ${component})
endfunction()
