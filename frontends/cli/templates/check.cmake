# A store that claims `shared` also needs a --root=URI to work in.
enable_testing()
add_test(NAME conformance COMMAND Mortise::tool check --dso=$<TARGET_FILE:plugin>)
