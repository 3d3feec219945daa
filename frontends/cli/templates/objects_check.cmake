# The relay between the plugin and the server adds the cases in which the network fails.
enable_testing()
add_test(NAME conformance COMMAND python3 "${PROJECT_SOURCE_DIR}/server.py"
  $<TARGET_FILE:Mortise::tool> check --dso=$<TARGET_FILE:plugin> --root=scaffold://test/
  --relay={server} -o scaffold:endpoint=http://{relay})
