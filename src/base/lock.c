#include "base/lock.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"

struct error *lock_take(struct arena *a, const char *path, const char *subject,
                        struct os_file *lock) {
    TRY(fs_make_dirs(a, path_dir(a, path)));
    TRY(os_open(a, path, OS_UPDATE, lock));
    if (os_try_lock(lock))
        return NULL;
    report_status("Waiting", "for another warpwheel that is working on %s", subject);
    return os_lock(a, lock);
}
