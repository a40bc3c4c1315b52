/* Taking turns at something that is kept between runs. */
#ifndef WARPWHEEL_BASE_LOCK_H
#define WARPWHEEL_BASE_LOCK_H

#include "base/os/file.h"

/* Locks the file at `path`, making it and its folders. If another process has it, says that it
 * waits for the work on `subject`. Close `lock` to let go, also after an error. */
struct error *lock_take(struct arena *a, const char *path, const char *subject,
                        struct os_file *lock);

#endif
