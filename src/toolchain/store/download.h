/* Downloads through the `curl` program, which brings the user's proxies and certificates. */
#ifndef WARPWHEEL_TOOLCHAIN_STORE_DOWNLOAD_H
#define WARPWHEEL_TOOLCHAIN_STORE_DOWNLOAD_H

#include "base/error.h"
#include "base/str.h"

struct download {
    const char *url;
    const char *path;   /* what is there already is taken as the file's beginning */
    const char *sha256; /* hex; NULL if the source publishes none */
    uint64_t size;      /* 0 if unknown */
    /* Where the verified archive is unpacked, without its top folder. */
    const char *unpack_dir;
    bool headers_only;
};

struct downloads {
    VEC_FIELDS(struct download);
};

/* Fetches, verifies and unpacks several archives at once. A file that was cut short stays for the
 * next run to resume; one that is wrong is removed. */
struct error *download_and_unpack(struct arena *a, const struct downloads *downloads);

/* These two give up within seconds on a server that does not answer. A file that the server does
 * not have is no error: `text` is NULL, or `exists` is false. */
struct error *download_text(struct arena *a, const char *url, const char **text);
struct error *download_size(struct arena *a, const char *url, bool *exists, uint64_t *size);

/* The address without any user name and password, for messages. */
const char *url_for_display(struct arena *a, const char *url);

#endif
