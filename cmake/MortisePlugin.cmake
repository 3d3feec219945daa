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
