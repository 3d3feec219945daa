# The same library, in the newest ONNX Runtime and in the oldest that it serves.
foreach(age new old)
  add_test(NAME onnxruntime_${age} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
           COMMAND ../../support/pytest.sh onnxruntime-${age} "${PROJECT_BINARY_DIR}")
  set_tests_properties(onnxruntime_${age} PROPERTIES TIMEOUT 1200 SKIP_RETURN_CODE 77)
endforeach()
