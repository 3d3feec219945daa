# The ZIP format, for the plugin that reads it and the command that writes it. It is
# only headers. A target that links it also links zlib.
add_library(mortise_zip INTERFACE)
target_include_directories(mortise_zip INTERFACE include)
target_link_libraries(mortise_zip INTERFACE mortise_base)
