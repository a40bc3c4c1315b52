/* The user's store of fetched toolkits. An entry is whole or absent, whatever is interrupted and
 * however many installs run at once. */
#ifndef WARPWHEEL_TOOLCHAIN_STORE_STORE_H
#define WARPWHEEL_TOOLCHAIN_STORE_STORE_H

#include "base/error.h"
#include "base/str.h"

enum toolkit_kind { TOOLKIT_CUDA, TOOLKIT_LIBTORCH, TOOLKIT_MANYLINUX, TOOLKIT_KIND_COUNT };

/* From gcc 13 on, libstdc++'s headers leave the start of `std::cout` to a library as new. */
enum { MANYLINUX_OLDEST_GCC = 9, MANYLINUX_NEWEST_GCC = 12 };

struct toolkit {
    enum toolkit_kind kind;
    const char *name;     /* "cuda@12.9.1", "libtorch@2.11.0+cpu" */
    const char *version;  /* "12.9.1"; only "12.9" from a source that does not name the release */
    const char *variant;  /* of libtorch: "cpu", "cu130"; of manylinux: "gcc12"; else NULL */
    const char *platform; /* as NVIDIA spells it: "linux-x86_64" */
    const char *source;   /* "nvidia", "conda-forge", "pypi" or "pytorch" */
    /* Has `include` and `lib`, whatever the source; for CUDA also `bin/nvcc`. */
    const char *root;
    const char *dir; /* the entry's folder: `root`, or one above it */
    struct strlist components;
};

struct toolkit_list {
    VEC_FIELDS(struct toolkit);
};

/* The entries for this machine's platform, the highest version first. Reads a few small files. */
struct toolkit_list toolkits_installed(struct arena *a, enum toolkit_kind kind);

struct toolkit_request {
    enum toolkit_kind kind;
    const char *version; /* "13", "12.9" or "13.0.2": the highest release that begins so */
    const char *variant; /* of libtorch; NULL takes any that is installed, and fetches "cpu" */
    /* Of CUDA, beyond the compiler and the runtime: "cublas", "nvrtc" ...; "torch" stands for the
     * headers that torch's own include. */
    struct strlist components;
    const char *platform; /* NULL for this machine's */
    const char *source;   /* NULL for the first that answers */
    const char *dir;      /* only the entry in this folder will do; may be NULL */
    const char *mirror;   /* for `source`, in place of its variable; may be NULL */
    const char *reason;   /* said before fetching: "torch 2.11.0 was built with it"; may be NULL */
    bool offline;         /* what is missing is an error; so it is under `WARPWHEEL_OFFLINE` */
};

/* Every entry, of all kinds and platforms. */
struct toolkit_list toolkits_everywhere(struct arena *a);

/* Reads `cuda@12.9` or `libtorch@2.11+cpu`. The version may be left out. */
struct error *toolkit_parse(struct arena *a, const char *text, struct toolkit_request *request);
/* Checks the names in a request and puts them in the store's own spelling. */
struct error *toolkit_request_check(struct arena *a, struct toolkit_request *request);
/* Whether the entry is the one that a checked request names, whatever its components. */
bool toolkit_matches(const struct toolkit *toolkit, const struct toolkit_request *request);

/* The best entry that satisfies the request, or NULL. Never fetches. */
const struct toolkit *toolkit_find(struct arena *a, const struct toolkit_request *request);
/* The same, but says so and fetches when there is none. An entry that only lacks components
 * gains them and keeps its root. */
struct error *toolkit_ensure(struct arena *a, const struct toolkit_request *request,
                             struct toolkit *out);
struct error *toolkit_remove(struct arena *a, const struct toolkit *toolkit);
/* The path of a manylinux toolchain's "gcc", "g++" or "ar". */
const char *manylinux_tool(struct arena *a, const struct toolkit *toolkit, const char *name);
/* Whether `WARPWHEEL_OFFLINE` is on. */
bool toolkit_fetch_forbidden(void);

#endif
