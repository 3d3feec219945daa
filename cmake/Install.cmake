# What `cmake --install` puts under a prefix. The layout is fixed, since each part
# finds the others relative to itself, and so the tree may be moved.
#
# Components: Main; Mpi, which only suits the MPI that it was built with; and Carried.

include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Main)

function(mortise_install component folder)
  file(RELATIVE_PATH way_to_lib "/${folder}" /lib)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      # The build tree has the same layout. A path to be rewritten later would be
      # padded with empty entries, which stand for the working directory.
      set_target_properties(${target} PROPERTIES
        INSTALL_RPATH "$ORIGIN/${way_to_lib};$ORIGIN/${way_to_lib}/mortise/carried"
        INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
      # Unlike DT_RUNPATH, DT_RPATH also serves the carried libraries' own needs.
      target_link_options(${target} PRIVATE "LINKER:--disable-new-dtags")
      install(TARGETS ${target} RUNTIME_DEPENDENCY_SET carried
              DESTINATION "${folder}" COMPONENT ${component})
    endif()
  endforeach()
endfunction()

get_property(plugins TARGET mortise_plugins PROPERTY MANUALLY_ADDED_DEPENDENCIES)
list(REMOVE_ITEM plugins mortise_plugin_mpi)
mortise_install(Main bin mortise_cli)
mortise_install(Main lib mortise_host_c mortise_onnxruntime mortise_tensorflow)
mortise_install(Main lib/mortise ${plugins} mortise_helper mortise_fuse)
mortise_install(Main lib/mortise/examples ${MORTISE_INSTALLED_EXAMPLES})
mortise_install(Mpi lib/mortise mortise_plugin_mpi)
if(MORTISE_BUILD_WHEEL)
  set_target_properties(mortise_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS mortise_python DESTINATION .)
endif()

# The libraries that another machine would lack, or have under another soname. libcurl,
# OpenSSL, Kerberos, zlib, CLBlast, MPI, libfuse3 and the C and C++ runtimes are left to it.
install(RUNTIME_DEPENDENCY_SET carried DESTINATION lib/mortise/carried COMPONENT Carried
  PRE_INCLUDE_REGEXES "^lib(absl_.*|dnnl|gomp|hwy|isal|pugixml|OpenCL)\\.so"
  PRE_EXCLUDE_REGEXES ".")

# Debian's notices for what is carried or compiled in.
function(mortise_install_notices component)
  foreach(package IN LISTS ARGN)
    file(REAL_PATH "/usr/share/doc/${package}/copyright" notice)
    install(FILES "${notice}" DESTINATION share/doc/mortise/third-party
            RENAME ${package} COMPONENT ${component} OPTIONAL)
  endforeach()
endfunction()
mortise_install_notices(Main libabsl-dev libcli11-dev libhwy-dev libinih-dev libmd-dev
                        libprotozero-dev libxxhash-dev nlohmann-json3-dev)
mortise_install_notices(Carried libdnnl-dev libgomp1 libisal-dev libpugixml-dev
                        ocl-icd-libopencl1)
if(TARGET mortise_plugin_sftp)
  install(CODE "
    include([==[${PROJECT_SOURCE_DIR}/cmake/CarryLibssh.cmake]==])
    mortise_carry_libssh([==[$<TARGET_FILE:mortise_plugin_sftp>]==] [==[${CMAKE_OBJDUMP}]==])"
    COMPONENT Carried)
  mortise_install_notices(Carried libssh-4)
endif()
if(TARGET mortise_cli)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/share/man"
                    "${PROJECT_BINARY_DIR}/share/bash-completion" DESTINATION share)
endif()

install(DIRECTORY c_api/include/ sdk/include/ sdk/objects/include/ host/include/
                  conformance/include/ DESTINATION include)

# The C++ API goes as source, which ties its user to no compiler and no abseil.
install(DIRECTORY sdk/base sdk/internal sdk/src DESTINATION share/mortise/sdk
        PATTERN CMakeLists.txt EXCLUDE PATTERN rules.* EXCLUDE)
install(DIRECTORY sdk/objects DESTINATION share/mortise/sdk
        PATTERN CMakeLists.txt EXCLUDE PATTERN include EXCLUDE)
install(DIRECTORY host/api DESTINATION share/mortise/host)

# The build tree is a package too, with the headers and sources where they are.
set(package "${PROJECT_BINARY_DIR}/lib/cmake/Mortise")
set(parts c_api sdk sdk/objects host conformance)
list(TRANSFORM parts REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/include" OUTPUT_VARIABLE includes)
set(sources "${PROJECT_SOURCE_DIR}")
configure_file(cmake/MortiseConfig.cmake.in "${package}/MortiseConfig.cmake" @ONLY)
set(for_plugins cmake/MortiseCarry.cmake cmake/MortisePlugin.cmake cmake/plugin.map)
foreach(file IN LISTS for_plugins)
  configure_file(${file} "${package}/" COPYONLY)
endforeach()
write_basic_package_version_file("${package}/MortiseConfigVersion.cmake"
                                 COMPATIBILITY AnyNewerVersion)

set(includes "\${prefix}/include")
set(sources "\${prefix}/share/mortise")
configure_file(cmake/MortiseConfig.cmake.in installed/MortiseConfig.cmake @ONLY)
configure_file(cmake/mortise.pc.in installed/mortise.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/installed/MortiseConfig.cmake"
              "${package}/MortiseConfigVersion.cmake" ${for_plugins}
        DESTINATION lib/cmake/Mortise)
install(FILES "${PROJECT_BINARY_DIR}/installed/mortise.pc" DESTINATION lib/pkgconfig)

# Source for a vendor to read and to copy. The build files that work only in this tree stay here.
install(DIRECTORY examples DESTINATION share/mortise
        PATTERN CMakeLists.txt EXCLUDE PATTERN .gitignore EXCLUDE
        PATTERN __pycache__ EXCLUDE PATTERN target EXCLUDE PATTERN build EXCLUDE)
install(FILES examples/devices/onednn/CMakeLists.txt
        DESTINATION share/mortise/examples/devices/onednn)
foreach(model cloud memory opencl parallel reference s3 sftp)
  install(DIRECTORY plugins/${model} DESTINATION share/mortise/plugins OPTIONAL
          PATTERN CMakeLists.txt EXCLUDE)
endforeach()

# The manual comes last, since its links depend on what has been installed.
install(FILES LICENSE README.md CHANGELOG.md DESTINATION share/doc/mortise)
install(DIRECTORY docs DESTINATION share/doc/mortise)
install(CODE "
  include([==[${PROJECT_SOURCE_DIR}/cmake/InstallManual.cmake]==])
  mortise_fit_manual([==[${PROJECT_SOURCE_DIR}]==])")
