# Gives the installed sftp plugin a copy of libssh. It runs while installing.
#
# Many machines lack libssh, and a plugin that cannot be loaded makes discovery report an
# error. The copy needs a name of its own: on some systems libcurl needs libssh too, and
# must get the machine's.

include("${CMAKE_CURRENT_LIST_DIR}/MortiseCarry.cmake")

function(mortise_carry_libssh built objdump)
  set(folder "${CMAKE_INSTALL_PREFIX}/lib/mortise")
  set(plugin "$ENV{DESTDIR}${folder}/sftp.so")
  mortise_internal_needs(library "${built}" "" "${objdump}")
  list(FILTER library INCLUDE REGEX "/libssh\\.so[^/]*$")
  find_program(MORTISE_PATCHELF patchelf)
  if(NOT library OR NOT EXISTS "${plugin}")
    return()
  elseif(NOT MORTISE_PATCHELF)
    message(WARNING "Without patchelf, sftp.so is left to use the machine's libssh")
    return()
  endif()
  cmake_path(GET library FILENAME old)
  string(REPLACE libssh libssh-mortise new "${old}")
  mortise_internal_copy("${library}" "${folder}/carried" "${new}" "")
  mortise_internal_run("${MORTISE_PATCHELF}" --set-soname "${new}" "${copy}")
  mortise_internal_run("${MORTISE_PATCHELF}" --replace-needed "${old}" "${new}" "${plugin}")
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
