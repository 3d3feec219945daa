# What mortise_install_plugin() runs while a project is being installed.
#
# NAME.so gets a folder NAME-libraries beside it, in which no host looks for plugins. A
# process has one library of each name, which is the one that was loaded first. So every
# copy gets a name of its own, and whatever needs it is changed to ask for that name.

cmake_policy(VERSION 3.22)

function(mortise_internal_run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Sets `result` to the paths of the libraries that `plugin` needs, directly or not. It
# leaves out those whose names begin as one in `left` does, and all that only they need.
function(mortise_internal_needs result plugin left objdump)
  list(TRANSFORM left REPLACE "[.+]" "\\\\\\0")
  list(TRANSFORM left REPLACE ".+" "^\\0($|\\\\.)")
  string(REPLACE ":" ";" folders "$ENV{LD_LIBRARY_PATH}")
  list(FILTER folders INCLUDE REGEX "^/")
  set(CMAKE_OBJDUMP "${objdump}")
  file(GET_RUNTIME_DEPENDENCIES MODULES "${plugin}" DIRECTORIES ${folders}
       PRE_EXCLUDE_REGEXES ${left} "^ld(-linux.*|64)\\.so"
       RESOLVED_DEPENDENCIES_VAR found UNRESOLVED_DEPENDENCIES_VAR missing)
  if(missing)
    list(JOIN missing ", " missing)
    message(FATAL_ERROR "${plugin} needs ${missing}, which cannot be found. Add its folder to "
            "LD_LIBRARY_PATH, or name it after LEAVE in mortise_install_plugin().")
  endif()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Installs `file` as `folder`/`name`, and sets `copy` to where that is below DESTDIR.
function(mortise_internal_copy file folder name strip)
  set(copy "$ENV{DESTDIR}${folder}/${name}")
  # An earlier copy has been edited, and must not pass for up to date.
  file(REMOVE "${copy}")
  file(REAL_PATH "${file}" file)
  file(INSTALL DESTINATION "${folder}" TYPE FILE RENAME "${name}" FILES "${file}")
  # Stripping comes first, since it can damage a file that patchelf has rearranged.
  if(CMAKE_INSTALL_DO_STRIP AND strip)
    mortise_internal_run("${strip}" "${copy}")
  endif()
  set(copy "${copy}" PARENT_SCOPE)
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()

# Sets `new_names` to the name of each library's copy, and `renamings` to the flags by which
# patchelf changes the references to them.
function(mortise_internal_name plugin libraries)
  # The names depend on the plugin and on all of its libraries. Two vendors may have the
  # very same client library, over different versions of what that needs.
  file(SHA256 "${plugin}" tag)
  foreach(library IN LISTS libraries)
    file(SHA256 "${library}" digest)
    string(SHA256 tag "${tag}${digest}")
  endforeach()
  string(SUBSTRING "${tag}" 0 8 tag)
  set(new_names "")
  set(renamings "")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME old)
    # The files and symbols of a release of abseil name that release, so they cannot
    # clash. Leaving them so spares patchelf to a plugin that needs nothing else.
    if(old MATCHES "^libabsl_.*\\.so\\.[0-9][0-9][0-9][0-9]")
      list(APPEND new_names "${old}")
    else()
      string(REGEX REPLACE "\\.so(\\..*)?$" "" stem "${old}")
      string(REGEX MATCH "\\.so(\\..*)?$" ending "${old}")
      list(APPEND new_names "${stem}-${tag}${ending}")
      list(APPEND renamings --replace-needed "${old}" "${stem}-${tag}${ending}")
    endif()
  endforeach()
  set(new_names "${new_names}" PARENT_SCOPE)
  set(renamings "${renamings}" PARENT_SCOPE)
endfunction()

function(mortise_internal_install plugin folder left objdump strip)
  mortise_internal_needs(libraries "${plugin}" "${left}" "${objdump}")
  mortise_internal_name("${plugin}" "${libraries}")
  cmake_path(GET plugin FILENAME name)
  cmake_path(GET plugin STEM LAST_ONLY stem)
  if(NOT IS_ABSOLUTE "${folder}")
    set(folder "${CMAKE_INSTALL_PREFIX}/${folder}")
  endif()
  find_program(MORTISE_PATCHELF patchelf)
  if(renamings AND NOT MORTISE_PATCHELF)
    list(JOIN libraries "\n " libraries)
    message(FATAL_ERROR "Install patchelf, which gives ${name} its own copies of:\n ${libraries}")
  endif()

  # The folders of the vendor's machine mean nothing on another, so each file loses them.
  # The plugin's DT_RPATH then serves all. patchelf makes one kind of change at a time,
  # since its older versions mix them up.
  foreach(library new IN ZIP_LISTS libraries new_names)
    mortise_internal_copy("${library}" "${folder}/${stem}-libraries" "${new}" "${strip}")
    if(renamings)
      mortise_internal_run("${MORTISE_PATCHELF}" --remove-rpath "${copy}")
      mortise_internal_run("${MORTISE_PATCHELF}" --set-soname "${new}" "${copy}")
      mortise_internal_run("${MORTISE_PATCHELF}" ${renamings} "${copy}")
    else()
      file(RPATH_REMOVE FILE "${copy}")
    endif()
  endforeach()
  mortise_internal_copy("${plugin}" "${folder}" "${name}" "${strip}")
  if(libraries)
    file(RPATH_SET FILE "${copy}" NEW_RPATH "$ORIGIN/${stem}-libraries")
  else()
    file(RPATH_REMOVE FILE "${copy}")
  endif()
  if(renamings)
    mortise_internal_run("${MORTISE_PATCHELF}" ${renamings} "${copy}")
  endif()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
