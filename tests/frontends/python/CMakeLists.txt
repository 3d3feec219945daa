add_test(NAME python WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
         COMMAND ../../support/pytest.sh python "${PROJECT_BINARY_DIR}")
set_tests_properties(python PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77 COST 1000)
