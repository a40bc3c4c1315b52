# The parts of its libraries that warpwheel uses, for mingw-w64. setup/cross-libraries.sh unpacks
# Debian's source packages into SOURCES. Their own build systems would spend minutes probing a
# system whose answers are known.
cmake_minimum_required(VERSION 3.18)
project(windows_libraries C)
add_compile_options(-w $<IF:$<CONFIG:Debug>,-g0,-O2>)
add_compile_definitions($<$<CONFIG:Debug>:ZSTD_NO_INLINE>) # or it takes minutes to compile
add_compile_definitions(NDEBUG)

# library(NAME FILES patterns... HEADERS paths... [INCLUDES folders...] [HAS features...]
#         [DEFINES macros...]), with paths below SOURCES/NAME.
function(library name)
  cmake_parse_arguments(PARSE_ARGV 1 the "" "" "FILES;HEADERS;INCLUDES;HAS;DEFINES")
  foreach(paths the_FILES the_HEADERS the_INCLUDES)
    list(TRANSFORM ${paths} PREPEND ${SOURCES}/${name}/)
  endforeach()
  list(TRANSFORM the_HAS REPLACE "(.+)" "HAVE_\\1=1")
  file(GLOB files ${the_FILES})
  add_library(${name} STATIC ${files})
  target_include_directories(${name} PUBLIC ${the_INCLUDES} ${CMAKE_BINARY_DIR})
  target_compile_definitions(${name} PRIVATE ${the_HAS} ${the_DEFINES})
  install(TARGETS ${name} DESTINATION lib)
  install(FILES ${the_HEADERS} DESTINATION include)
endfunction()

library(deflate FILES lib/*.c lib/x86/*.c HEADERS libdeflate.h INCLUDES .)

library(zstd
  FILES lib/common/*.c lib/decompress/*.c lib/compress/*.c
  HEADERS lib/zstd.h lib/zstd_errors.h
  DEFINES ZSTD_DISABLE_ASM)

set(json_inline inline)
foreach(feature long_long localeconv atomic_builtins sync_builtins)
  set(json_have_${feature} 1)
endforeach()
configure_file(${SOURCES}/jansson/src/jansson_config.h.in jansson_config.h)
install(FILES ${CMAKE_BINARY_DIR}/jansson_config.h DESTINATION include)
file(GENERATE OUTPUT jansson_private_config.h CONTENT "#define INITIAL_HASHTABLE_ORDER 3\n")
library(jansson FILES src/*.c HEADERS src/jansson.h HAS STDINT_H UNISTD_H ATOMIC_BUILTINS
  DEFINES __USE_MINGW_ANSI_STDIO=1)

# Only the decoders.
list(APPEND lzma_parts
  check/check check/crc*_fast check/crc*_table check/sha256 common/common common/*_decoder
  common/block_util common/filter_common common/index_hash common/stream_flags_common
  common/vli_size lz/lz_decoder lzma/lzma*_decoder simple/simple_coder simple/simple_decoder
  simple/x86)
list(TRANSFORM lzma_parts REPLACE "(.+)" "src/liblzma/\\1.c")
set(lzma_folders api check common delta lz lzma rangecoder simple ../common)
list(TRANSFORM lzma_folders PREPEND src/liblzma/)
library(lzma FILES ${lzma_parts} INCLUDES ${lzma_folders}
  HAS STDBOOL_H STDINT_H INTTYPES_H LIMITS_H STRING_H CHECK_CRC32 CHECK_CRC64 CHECK_SHA256
      DECODERS DECODER_LZMA1 DECODER_LZMA2 DECODER_X86)

# Only the reader of tar files, and its gzip and xz filters.
set(archive_parts
  acl check_magic cmdline entry entry_sparse entry_xattr options random read read_set_options
  read_support_filter_gzip read_support_filter_program read_support_filter_xz
  read_support_format_tar string string_sprintf time util virtual windows)
list(TRANSFORM archive_parts REPLACE "(.+)" "libarchive/archive_\\1.c")
library(archive
  FILES ${archive_parts} libarchive/filter_fork_windows.c
  HEADERS libarchive/archive.h libarchive/archive_entry.h
  INCLUDES libarchive
  HAS CTYPE_H ERRNO_H FCNTL_H INTTYPES_H IO_H LIMITS_H LOCALE_H SIGNAL_H STDARG_H STDINT_H
      STDLIB_H STRING_H SYS_STAT_H SYS_TYPES_H TIME_H WCHAR_H WINCRYPT_H
      MEMMOVE SETLOCALE WCRTOMB WCSCPY WCSLEN WMEMCMP WMEMCPY WMEMMOVE
      DECL_INT32_MAX DECL_INT32_MIN DECL_INT64_MAX DECL_INT64_MIN DECL_INTMAX_MAX DECL_INTMAX_MIN
      DECL_SIZE_MAX DECL_SSIZE_MAX DECL_UINT32_MAX DECL_UINT64_MAX DECL_UINTMAX_MAX EILSEQ
      LIBLZMA LIBZ LZMA_H ZLIB_H
  DEFINES [[PLATFORM_CONFIG_H=<stdint.h>]] __LIBARCHIVE_CONFIG_H_INCLUDED LIBARCHIVE_STATIC
          LZMA_API_STATIC gid_t=short uid_t=short id_t=short)
target_link_libraries(archive PRIVATE lzma)

library(cmocka FILES src/cmocka.c HEADERS include/cmocka.h INCLUDES include
  HAS INTTYPES_H IO_H MALLOC_H SIGNAL_H STRINGS_H GCC_THREAD_LOCAL_STORAGE SNPRINTF VSNPRINTF
  DEFINES __USE_MINGW_ANSI_STDIO=1)
