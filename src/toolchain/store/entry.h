/* How the store lies on disk. Under `WARPWHEEL_HOME/toolkits`:
 *
 *     cuda-12.9.1-nvidia/         an entry, which its record file describes
 *     linux-sbsa/cuda-.../        an entry for another platform
 *     .work/KEY.lock, .work/KEY/  an install's lock, and its downloads and staging folders */
#ifndef WARPWHEEL_TOOLCHAIN_STORE_ENTRY_H
#define WARPWHEEL_TOOLCHAIN_STORE_ENTRY_H

#include "base/os/file.h"
#include "toolchain/store/store.h"

const char *toolkit_kind_name(enum toolkit_kind kind);
bool toolkit_kind_named(const char *name, enum toolkit_kind *out);
/* "cuda@12.9", "libtorch@2.11+cpu"; `variant` may be NULL. */
const char *toolkit_name(struct arena *a, enum toolkit_kind kind, const char *version,
                         const char *variant);
const char *toolkits_dir(struct arena *a);
const char *toolkit_entry_dir(struct arena *a, const struct toolkit *toolkit);

/* False if `dir` holds no entry that this version understands. */
bool toolkit_read(struct arena *a, const char *dir, struct toolkit *out);
/* `root` is relative to `dir`. */
struct error *toolkit_write(struct arena *a, const struct toolkit *toolkit, const char *dir,
                            const char *root);

/* Waits until nobody else changes this entry, and gives the folder to work in. Closing `lock`
 * lets go. */
struct error *toolkit_lock(struct arena *a, const struct toolkit *toolkit, struct os_file *lock,
                           const char **work_dir);

#endif
