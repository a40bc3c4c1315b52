# What differs between the systems and their compilers. It sets:
#   other_systems     matches the files of the OS layer that this system leaves out
#   libraries         those to look for, by the name that follows `-l`
#   system_libraries  those that the compiler finds by itself
set(libraries archive lzma deflate z zstd jansson)
set(stack_bytes 8388608) # what Linux gives, and the parsers' depth limits assume

if(WIN32)
  set(other_systems "/base/os/[^/]*_(posix|linux|macos)\\.c$")
  set(system_libraries advapi32 bcrypt ntdll psapi)
  add_compile_definitions(LIBARCHIVE_STATIC)
elseif(APPLE)
  set(other_systems "/base/os/[^/]*_(windows|linux)\\.c$")
  list(APPEND libraries crypto)
  set(system_libraries c++abi iconv)
else()
  set(other_systems "/base/os/[^/]*_(windows|macos)\\.c$")
  list(APPEND libraries crypto)
  find_package(Threads REQUIRED)
  # The first is only for its demangler, and comes only as an archive.
  set(system_libraries supc++ Threads::Threads ${CMAKE_DL_LIBS} m)
endif()

if(MINGW)
  list(PREPEND system_libraries supc++)
  # Its own printf, since the system's old one lacks `%zu`.
  add_compile_definitions(__USE_MINGW_ANSI_STDIO=1)
  add_link_options(-static -Wl,--stack,${stack_bytes},--no-insert-timestamp $<$<CONFIG:Release>:-s>)
endif()

if(MSVC) # clang-cl too
  set(CMAKE_MSVC_RUNTIME_LIBRARY "MultiThreaded$<$<CONFIG:Debug>:Debug>")
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  add_compile_options(/utf-8 /W3 $<$<C_COMPILER_ID:MSVC>:/experimental:c11atomics>)
  add_link_options(/STACK:${stack_bytes})
  set(warnings_as_errors /WX)
  # vcpkg's names for them.
  set(deflate_aliases deflatestatic)
  set(z_aliases zlib zs)
  set(zstd_aliases zstd_static)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                      -Wvla -Wno-missing-field-initializers -Wno-overlength-strings
                      "-ffile-prefix-map=${CMAKE_SOURCE_DIR}/=")
  set(warnings_as_errors -Werror)
endif()
