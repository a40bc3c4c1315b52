#include "base/dirs.h"

#include "base/fs.h"
#include "base/path.h"

static const char *chosen_dir(struct arena *a, const char *variable, const char *default_parent) {
    const char *chosen = os_env(variable);
    return fs_absolute(a, chosen ? chosen : path_join(a, default_parent, "warpwheel"));
}

const char *dirs_cache(struct arena *a) {
    return chosen_dir(a, "WARPWHEEL_CACHE_DIR", os_user_cache_dir(a));
}

const char *dirs_home(struct arena *a) {
    return chosen_dir(a, "WARPWHEEL_HOME", os_user_data_dir(a));
}
