# Fits the manual to the installed tree. It runs while installing, after all else.
#
# A page links to files by their places in the repository. Here each link is pointed at
# the installed file, or becomes plain text if there is none. A page that names a command
# or a folder of the checkout gets a note that says so.

cmake_policy(VERSION 3.22)

# Sets `result` to where the repository's `path` is installed, or to "" if it is not.
function(mortise_installed_place result prefix path)
  set(places "share/doc/mortise/${path}" "share/mortise/${path}")
  if(path MATCHES "/(include/mortise(/.*)?)$")
    list(PREPEND places "${CMAKE_MATCH_1}")
  endif()
  set(${result} "" PARENT_SCOPE)
  foreach(place IN LISTS places)
    if(EXISTS "${prefix}/${place}")
      set(${result} "${place}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Rewrites the links in `text`, which is that of a page in the repository's `folder`.
function(mortise_rewrite_links source prefix folder)
  # A bracket in an element would break the list.
  string(REPLACE "](" "<link>" marked "${text}")
  string(REGEX MATCHALL "<link>[^][()#:; \n]+" targets "${marked}")
  list(REMOVE_DUPLICATES targets)
  list(TRANSFORM targets REPLACE "<link>" "")
  foreach(target IN LISTS targets)
    cmake_path(APPEND folder "${target}" OUTPUT_VARIABLE path)
    cmake_path(NORMAL_PATH path)
    # Code can look like a link. A source archive for pip lacks tests/ and the like.
    if(NOT EXISTS "${source}/${path}" AND NOT target MATCHES "^\\.\\./|\\.md$")
      continue()
    endif()
    mortise_installed_place(place "${prefix}" "${path}")
    string(REGEX REPLACE "[.+*?^$|]" "\\\\\\0" pattern "${target}")
    set(pattern "\\]\\(${pattern}(#[^)]*)?\\)")
    if(place)
      file(RELATIVE_PATH way "/share/doc/mortise/${folder}" "/${place}")
      if(NOT way STREQUAL target)
        string(REPLACE "](${target})" "](${way})" text "${text}")
        string(REPLACE "](${target}#" "](${way}#" text "${text}")
      endif()
    else()
      string(REGEX REPLACE "!?\\[(([^][]|\\[[^][]*\\])*)${pattern}"
             "\\1 (`${path}` in Mortise's source)" text "${text}")
      foreach(same "`${path}`" "${path}")
        string(REPLACE "${same} (`${path}` in" "`${path}` (in" text "${text}")
      endforeach()
    endif()
  endforeach()
  set(text "${text}" PARENT_SCOPE)
endfunction()

# Puts the note under the title in `text`, if the page needs it.
function(mortise_note_checkout folder)
  set(names)
  foreach(name ./dev .ci/ build/release bench/ c_api/ cmake/ conformance/ examples/ frontends/
               host/ plugins/ scripts/ sdk/ tests/ "pip install .")
    string(REPLACE "." "\\." pattern "${name}")
    if(text MATCHES "[\n `=\"](\\./|\\$PWD/)?${pattern}")
      list(APPEND names "`${name}`")
    endif()
  endforeach()
  if(NOT names)
    return()
  endif()
  list(JOIN names ", " names)
  file(RELATIVE_PATH way "/${folder}" /docs/installing.md)
  string(FIND "${text}" "\n" end)
  string(SUBSTRING "${text}" 0 ${end} title)
  string(SUBSTRING "${text}" ${end} -1 rest)
  set(text "${title}\n\n> On this page, these are in a checkout of Mortise's source: ${names}.
> [An installed package has its own places](${way}#a-checkout-and-a-package) for some.${rest}"
      PARENT_SCOPE)
endfunction()

function(mortise_fit_manual source)
  get_filename_component(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  file(GLOB_RECURSE pages RELATIVE "${source}" "${source}/docs/*.md")
  foreach(page README.md CHANGELOG.md ${pages})
    cmake_path(GET page PARENT_PATH folder)
    file(READ "${source}/${page}" text)
    mortise_note_checkout("${folder}")
    mortise_rewrite_links("${source}" "${prefix}" "${folder}")
    file(WRITE "${prefix}/share/doc/mortise/${page}" "${text}")
  endforeach()
endfunction()
