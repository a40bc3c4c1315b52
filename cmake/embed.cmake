# Writes the table that src/base/embedded.h declares.
#   cmake -DLIST=FILE -DOUTPUT=FILE.c -P embed.cmake
# Each line of LIST is `NAME|PATH`.
file(STRINGS "${LIST}" entries ENCODING UTF-8)
set(arrays "")
set(rows "")
set(index 0)
foreach(entry IN LISTS entries)
  string(REGEX MATCH "^([^|]*)\\|(.*)$" _ "${entry}")
  set(name "${CMAKE_MATCH_1}")
  set(path "${CMAKE_MATCH_2}")
  if(name STREQUAL previous)
    message(FATAL_ERROR "two embedded files are named ${name}")
  endif()
  set(previous "${name}")

  file(READ "${path}" hex HEX)
  # Numbers, since MSVC limits the length of a string.
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char file_${index}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)file_${index}, sizeof file_${index} - 1},\n")
  math(EXPR index "${index} + 1")
endforeach()

file(WRITE "${OUTPUT}"
     "#include \"base/embedded.h\"\n\n${arrays}\n"
     "const struct embedded_file embedded_files[] = {\n${rows}    {NULL, NULL, 0},\n};\n")
