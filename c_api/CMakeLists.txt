add_library(mortise_c_api INTERFACE)
add_library(Mortise::c_api ALIAS mortise_c_api)
target_include_directories(mortise_c_api INTERFACE include)
