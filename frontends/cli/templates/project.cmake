cmake_minimum_required(VERSION 3.22)
project(scaffold VERSION 0.1.0 LANGUAGES @LANGUAGE@)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

find_package(Mortise 1 REQUIRED@COMPONENTS@)
mortise_add_plugin(plugin NAME scaffold SOURCES @SOURCE@@LIBRARIES@)

@CHECK@

# A host finds the plugin in lib/mortise under its own prefix, or by MORTISE_PLUGIN_PATH.
# The libraries that it needs go with it. Name a driver's, which must not, after LEAVE.
mortise_install_plugin(plugin)
set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
include(CPack)
