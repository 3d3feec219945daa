set(only)
if(MORTISE_SANITIZE)
  set(only test_conformance.Parts)
endif()
add_test(NAME sftp WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
         COMMAND "${PROJECT_SOURCE_DIR}/tests/support/unittest.sh" "${PROJECT_BINARY_DIR}" ${only})
set_tests_properties(sftp PROPERTIES TIMEOUT 1800)
