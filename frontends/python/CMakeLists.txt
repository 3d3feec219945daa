find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

# The package is laid out under python/ in the build tree, two folders below lib/.
set(package "${PROJECT_BINARY_DIR}/python/mortise")
add_library(mortise_python MODULE
  native/attributes.c native/call.c native/dlpack.c native/host.c native/paths.c
  native/readers.c native/tensors.c native/tracing.c native/values.c native/writers.c)
target_link_libraries(mortise_python PRIVATE Mortise::host_c Python3::Module)
set_target_properties(mortise_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY "${package}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/mortise"
     mortise/*.py mortise/*.pyi mortise/py.typed mortise/*.cc mortise/*.h)
set(copies)
foreach(source IN LISTS sources)
  list(APPEND copies "${package}/${source}")
  add_custom_command(
    OUTPUT "${package}/${source}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/mortise/${source}"
            "${package}/${source}"
    DEPENDS "mortise/${source}"
    VERBATIM)
endforeach()
add_custom_target(mortise_python_sources DEPENDS ${copies})
add_dependencies(mortise_python mortise_python_sources mortise_plugins)

# mortise.torch compiles its shim against the C API, which a wheel has in include/.
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/c_api/include" "${PROJECT_BINARY_DIR}/include" SYMBOLIC)
