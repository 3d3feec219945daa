# Compiling the same templates over and over is about half of a build, so the
# files that a target has in one folder are compiled as one. A name in an unnamed
# namespace must then be unique in its folder, or its file be listed under
# mortise_compile_alone(). clang-tidy reads them so too.

function(mortise_compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# For every target in the directory and below it.
function(mortise_compile_by_folder directory)
  if(NOT MORTISE_UNITY)
    return()
  endif()
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cc$")
    list(LENGTH sources count)
    if(count LESS 2)
      continue()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${directory}" NORMALIZE)
      # A file may have been put in another folder's group already.
      get_source_file_property(group "${source}" TARGET_DIRECTORY ${target} UNITY_GROUP)
      if(NOT group)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME group)
      endif()
      set_source_files_properties("${source}" TARGET_DIRECTORY ${target}
                                  PROPERTIES UNITY_GROUP "${group}")
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    mortise_compile_by_folder("${child}")
  endforeach()
endfunction()
