# What is installed beside the program, gathered in `share/`, and the program of the manylinux wheel.
set(share ${CMAKE_BINARY_DIR}/share)

get_target_property(linked core LINK_LIBRARIES)
list(FILTER linked INCLUDE REGEX "\\.a$")
foreach(name libsupc++.a libc.a)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${name} OUTPUT_VARIABLE path
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(IS_ABSOLUTE "${path}")
    list(APPEND linked ${path})
  endif()
endforeach()
set(share_files ${share}/licenses/warpwheel/NOTICES.md)
add_custom_command(
  OUTPUT ${share_files}
  COMMAND ${CMAKE_COMMAND} "-DARCHIVES=${linked}" -DOUT=${share}/licenses/warpwheel -P
          ${CMAKE_SOURCE_DIR}/cmake/notices.cmake
  DEPENDS cmake/notices.cmake packaging/NOTICES.md LICENSE
  VERBATIM)

function(generate what path)
  get_filename_component(folder ${share}/${path} DIRECTORY)
  add_custom_command(
    OUTPUT ${share}/${path}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND warpwheel generate ${what} > ${share}/${path}
    DEPENDS warpwheel
    VERBATIM)
  set(share_files ${share_files} ${share}/${path} PARENT_SCOPE)
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
  generate(bash bash-completion/completions/warpwheel)
  generate(zsh zsh/site-functions/_warpwheel)
  generate(fish fish/vendor_completions.d/warpwheel.fish)
  generate(man man/man1/warpwheel.1)
  generate(schema warpwheel/schema.json)
endif()
add_custom_target(share_files ALL DEPENDS ${share_files})

install(TARGETS warpwheel)
install(DIRECTORY ${share} DESTINATION .)

# With the C library linked in, it starts on any Linux, whichever glibc built it.
add_executable(warpwheel-portable EXCLUDE_FROM_ALL src/cli/main.c)
target_link_libraries(warpwheel-portable PRIVATE core -static-pie -s)
