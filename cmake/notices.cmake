# Gathers the notices of the libraries that are linked in, from the Debian packages that own them.
#   cmake -DARCHIVES=LIST -DOUT=FOLDER -P notices.cmake
file(REMOVE_RECURSE "${OUT}")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/../LICENSE" DESTINATION "${OUT}")
file(READ "${CMAKE_CURRENT_LIST_DIR}/../packaging/NOTICES.md" notices)

foreach(archive IN LISTS ARCHIVES)
  get_filename_component(name "${archive}" NAME)
  get_filename_component(archive "${archive}" REALPATH)
  # One that was built from a source package has its notice beside it, after its name and version.
  if(EXISTS "${archive}.notice")
    file(STRINGS "${archive}.notice" package LIMIT_COUNT 1)
    string(APPEND notices "| `${name}` | ${package} | `${name}.txt` |\n")
    configure_file("${archive}.notice" "${OUT}/${name}.txt" COPYONLY)
    continue()
  endif()
  execute_process(COMMAND dpkg-query --search "${archive}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX REPLACE ": .*" "" owner "${owner}")
  string(REGEX REPLACE ":.*" "" package "${owner}")
  if(NOT owner OR NOT EXISTS "/usr/share/doc/${package}/copyright")
    string(APPEND notices "| `${name}` | | not found where this was built |\n")
    continue()
  endif()
  execute_process(COMMAND dpkg-query --show "--showformat=\${Version}" "${owner}"
                  OUTPUT_VARIABLE version)
  string(APPEND notices "| `${name}` | ${package} ${version} | `${package}.txt` |\n")
  file(READ "/usr/share/doc/${package}/copyright" text)
  file(WRITE "${OUT}/${package}.txt" "${text}")
endforeach()

# Those files only refer to the long licences.
foreach(licence Apache-2.0 GPL-3 LGPL-2.1)
  if(EXISTS "/usr/share/common-licenses/${licence}")
    configure_file("/usr/share/common-licenses/${licence}" "${OUT}/${licence}.txt" COPYONLY)
  endif()
endforeach()
file(WRITE "${OUT}/NOTICES.md" "${notices}")
