# The same package, in the newest PyTorch and in an older one.
foreach(age new old)
  add_test(NAME torch_${age} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
           COMMAND ../../support/pytest.sh torch-${age} "${PROJECT_BINARY_DIR}")
  set_tests_properties(torch_${age} PROPERTIES TIMEOUT 1200 SKIP_RETURN_CODE 77 COST 1000)
endforeach()
