/* Inline assembly can read files, with `.incbin` and `.include`, and no list of headers has them.
 */
#ifndef WARPWHEEL_COMPILE_ASSEMBLER_READS_H
#define WARPWHEEL_COMPILE_ASSEMBLER_READS_H

#include <stdbool.h>

/* For preprocessed text. True also where the assembly could put such a directive together. */
bool assembler_may_read_files(const char *text);

#endif
