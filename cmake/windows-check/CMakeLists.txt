# Compiles and links what a Windows build has, with mingw-w64 and with warnings as errors. This
# machine's libraries stand in for those of Windows, so it is quick, and its program cannot run.
cmake_minimum_required(VERSION 3.18)
project(windows_check C)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
get_filename_component(root ../.. ABSOLUTE)
include(../systems.cmake)
add_compile_options(${warnings_as_errors})

# Only these headers are copied, so that no header of Linux can be found.
foreach(header archive archive_entry cmocka jansson jansson_config libdeflate zstd zstd_errors)
  configure_file(/usr/include/${header}.h include/${header}.h COPYONLY)
endforeach()
include_directories(SYSTEM ${CMAKE_BINARY_DIR}/include)
include_directories(${root}/src)

# A linker script defines the libraries' functions, so that one which the OS layer lacks shows.
set(script "")
foreach(library ${libraries})
  execute_process(COMMAND cc -print-file-name=lib${library}.a
                  COMMAND xargs nm --extern-only --defined-only OUTPUT_VARIABLE symbols ERROR_QUIET)
  string(REGEX MATCHALL " T [A-Za-z0-9_]+" functions "${symbols}")
  list(TRANSFORM functions REPLACE " T (.+)" "PROVIDE(\\1 = main)")
  string(APPEND script "${functions};\n")
endforeach()
file(GENERATE OUTPUT libraries.ld CONTENT "${script}")

# One embedded file is enough to define their table.
file(GENERATE OUTPUT embedded.list CONTENT "LICENSE|${root}/LICENSE\n")
add_custom_command(
  OUTPUT embedded_files.c
  COMMAND ${CMAKE_COMMAND} -DLIST=embedded.list -DOUTPUT=embedded_files.c -P ${root}/cmake/embed.cmake
  DEPENDS ${root}/cmake/embed.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/src/*.c)
list(FILTER sources EXCLUDE REGEX ${other_systems})
add_executable(cannot_run ${sources} embedded_files.c)
target_link_libraries(cannot_run ${CMAKE_BINARY_DIR}/libraries.ld ${system_libraries})

file(GLOB unit_tests CONFIGURE_DEPENDS ${root}/tests/*/test_*.c)
add_library(unit_tests OBJECT ${unit_tests})
target_include_directories(unit_tests PRIVATE ${root}/tests/support)
