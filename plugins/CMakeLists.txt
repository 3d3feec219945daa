function(mortise_add_bundled_plugin name)
  mortise_add_plugin(mortise_plugin_${name} NAME ${name}
                     DIRECTORY "${MORTISE_PLUGIN_DIRECTORY}" ${ARGN})
  add_dependencies(mortise_plugins mortise_plugin_${name})
endfunction()

add_custom_target(mortise_plugins)

# The tool needs local files, and the reference to check a device.
if(MORTISE_BUILD_BASICS OR MORTISE_BUILD_TOOL)
  mortise_add_bundled_plugin(posix
    SOURCES posix/access_list.cc posix/attributes.cc posix/content.cc posix/cursor.cc
            posix/destination.cc posix/file_info.cc posix/filesystem.cc posix/giving.cc
            posix/inode.cc posix/making.cc posix/reader.cc posix/shared_directory.cc
            posix/staging.cc posix/succession.cc posix/writer.cc
    LIBRARIES Mortise::sdk mortise_base)
  mortise_add_bundled_plugin(memory
    SOURCES memory/handles.cc memory/memory.cc memory/node.cc memory/tree.cc
    LIBRARIES Mortise::sdk mortise_base)
  add_subdirectory(parallel)
  add_subdirectory(reference)
endif()

if(MORTISE_BUILD_CPU)
  add_subdirectory(cpu)
endif()

if(MORTISE_BUILD_OPENCL)
  add_subdirectory(opencl)
endif()

if(MORTISE_BUILD_MPI)
  add_subdirectory(mpi)
endif()

if(MORTISE_BUILD_BUNDLE)
  add_subdirectory(bundle)
endif()

if(MORTISE_BUILD_CLOUD)
  add_subdirectory(cloud)
  add_subdirectory(http)
  add_subdirectory(s3)
  add_subdirectory(gcs)
  add_subdirectory(azure)
endif()

if(MORTISE_BUILD_SFTP)
  add_subdirectory(sftp)
endif()
