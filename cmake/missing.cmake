# Stops with the one command that installs the libraries that were not found.

# NAME APT DNF, by the name that follows `-l`.
set(library_packages
    "archive libarchive-dev libarchive-devel"
    "crypto libssl-dev openssl-devel"
    "deflate libdeflate-dev libdeflate-devel"
    "jansson libjansson-dev jansson-devel"
    "lzma liblzma-dev xz-devel"
    "z zlib1g-dev zlib-devel"
    "zstd libzstd-dev libzstd-devel")

function(report_missing_libraries)
  if(NOT ARGN)
    return()
  endif()
  foreach(row IN LISTS library_packages)
    string(REPLACE " " ";" row "${row}")
    list(POP_FRONT row name apt dnf)
    if(name IN_LIST ARGN)
      string(APPEND for_apt " ${apt}")
      string(APPEND for_dnf " ${dnf}")
    endif()
  endforeach()
  if(CMAKE_CROSSCOMPILING)
    set(advice "Build them for ${CMAKE_SYSTEM_NAME}, and name their folder in CMAKE_FIND_ROOT_PATH.")
  elseif(EXISTS /etc/debian_version)
    set(advice "Install them with:\n  sudo apt-get install${for_apt}")
  elseif(EXISTS /etc/redhat-release)
    set(advice "Install them with:\n  sudo dnf install${for_dnf}")
  else()
    set(advice "Install them with their headers. Debian's packages are:\n ${for_apt}")
  endif()
  list(JOIN ARGN ", lib" names)
  message(FATAL_ERROR "warpwheel needs libraries that were not found: lib${names}.\n${advice}")
endfunction()
