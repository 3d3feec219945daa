# The same binary, in the newest TensorFlow and in an older one.
foreach(age new old)
  add_test(NAME tensorflow_${age} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
           COMMAND ../../support/pytest.sh tensorflow-${age} "${PROJECT_BINARY_DIR}")
  set_tests_properties(tensorflow_${age} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 COST 1000)
endforeach()
