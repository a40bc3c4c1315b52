/* What the zip reader and writer share: the records' layout, and the rules for names. */
#ifndef WARPWHEEL_FORMAT_ZIP_RECORDS_H
#define WARPWHEEL_FORMAT_ZIP_RECORDS_H

#include "base/error.h"
#include "base/map.h"

enum {
    LOCAL_SIGNATURE = 0x04034b50,
    CENTRAL_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    END64_SIGNATURE = 0x06064b50,
    LOCATOR_SIGNATURE = 0x07064b50,
};
enum { LOCAL_SIZE = 30, CENTRAL_SIZE = 46, END_SIZE = 22, END64_SIZE = 56, LOCATOR_SIZE = 20 };
enum { FLAG_ENCRYPTED = 1, FLAG_DATA_DESCRIPTOR = 1 << 3, FLAG_UTF8 = 1 << 11 };
enum { EXTRA_ZIP64 = 0x0001, EXTRA_UNICODE_PATH = 0x7075 };
enum { HOST_UNIX = 3, HOST_MACOS = 19 };
enum { MODE_TYPE = 0170000, MODE_FILE = 0100000, MODE_LINK = 0120000, MODE_EXECUTABLE = 0111 };

/* In a field of that width: "the value is in the zip64 record". */
#define IN_ZIP64_32 0xFFFFFFFFU
#define IN_ZIP64_16 0xFFFFU

/* The paths that an archive's members take up once unpacked. Empty when zeroed. */
struct zip_names {
    struct map taken;
};
/* Fails on a name that is over a limit, leaves the folder or collides with an earlier one. */
struct error *zip_names_claim(struct arena *a, struct zip_names *names, const char *name);
/* UTF-8 without control characters. */
bool zip_name_is_plain(const char *name);

#endif
