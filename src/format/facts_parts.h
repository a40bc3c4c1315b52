/* The steps of `binary_read`; internal to this folder. They allocate freely in a scratch arena,
 * out of which the result is copied. */
#ifndef WARPWHEEL_FORMAT_FACTS_PARTS_H
#define WARPWHEEL_FORMAT_FACTS_PARTS_H

#include "format/facts.h"

/* These fill in what the format records, and give the symbols undivided. */
struct error *facts_from_elf(struct arena *a, struct source *source, unsigned flags,
                             struct binary_facts *out, struct symbol_list *symbols);
struct error *facts_from_pe(struct arena *a, struct source *source, unsigned flags,
                            struct binary_facts *out, struct symbol_list *symbols);

/* Works out the CUDA version and the ABIs. */
void facts_infer(struct arena *a, struct source *source, const struct symbol_list *symbols,
                 struct binary_facts *facts);

#endif
