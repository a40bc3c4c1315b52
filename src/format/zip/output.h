/* Lays out an archive's records around members' compressed bytes. One thread at a time. */
#ifndef WARPWHEEL_FORMAT_ZIP_OUTPUT_H
#define WARPWHEEL_FORMAT_ZIP_OUTPUT_H

#include "base/fs.h"
#include "format/zip.h"

struct zip_output {
    struct arena memory;
    struct outfile file;
    uint16_t dos_time, dos_date;
    uint64_t flushed;      /* bytes in the file */
    struct strbuf pending; /* bytes that follow them */
    struct strbuf directory;
    uint64_t count;
    struct zip_entry entry; /* the member being written */
};

struct error *zip_output_begin(struct arena *a, struct zip_output *out, const char *path);
/* Takes `name`, `size`, `method` and `executable`; for a copy, `compressed_size` too. */
void zip_output_start_member(struct zip_output *out, const struct zip_entry *entry);
struct error *zip_output_data(struct arena *a, struct zip_output *out, const void *data,
                              size_t size);
struct error *zip_output_end_member(struct arena *a, struct zip_output *out, uint32_t crc);
struct error *zip_output_commit(struct arena *a, struct zip_output *out);
/* Releases everything, and removes the file unless it was committed. */
void zip_output_discard(struct zip_output *out);

#endif
