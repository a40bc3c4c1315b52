/* Build scripts ask git for versions and file lists, and some fetch their submodules. */
#include "driver/pep517/job.h"

#include "base/fs.h"
#include "base/path.h"
#include "project/checkout.h"

/* A linked work tree has its own of the first, and shares the second with the main one. */
static const char *const own_files[] = {"HEAD", "index", "sharedindex.*", NULL};
static const char *const common_files[] = {"packed-refs", "shallow", "refs",
                                           "reftable",    "info",    NULL};

static struct error *copy_tree(struct arena *a, const char *from, const char *to) {
    struct strlist files = {0};
    TRY(fs_walk(a, from, NULL, NULL, &files));
    for (size_t i = 0; i < files.count; i++)
        TRY(fs_copy(a, path_join(a, from, files.items[i]), path_join(a, to, files.items[i])));
    return fs_make_dirs(a, to);
}

static struct error *copy_matches(struct arena *a, const char *from, const char *to,
                                  const char *const *patterns) {
    for (; *patterns; patterns++) {
        struct strlist names = fs_glob(a, from, *patterns);
        for (size_t i = 0; i < names.count; i++) {
            const char *source = path_join(a, from, names.items[i]);
            const char *target = path_join(a, to, names.items[i]);
            TRY(fs_is_dir(source) ? copy_tree(a, source, target)
                                  : fs_copy_unflushed(a, source, target));
        }
    }
    return NULL;
}

/* Less the settings that would point git away from the copy. */
static struct error *copy_config(struct arena *a, const char *from, const char *to) {
    const char *text = fs_try_read(a, path_join(a, from, "config"));
    struct strlist lines = str_lines(a, text ? text : "");
    struct strbuf kept = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *setting = str_lower(a, str_replace(a, str_trim(a, lines.items[i]), " ", ""));
        if (!str_starts(setting, "worktree=") && !str_starts(setting, "bare="))
            strbuf_addf(a, &kept, "%s\n", lines.items[i]);
    }
    return fs_write_text(a, path_join(a, to, "config"), strbuf_text(&kept));
}

struct error *foreign_copy_git(struct arena *a, const char *from, const char *to) {
    struct git_dirs dirs;
    if (!repository_git_dirs(a, from, &dirs))
        return NULL;
    TRY(copy_matches(a, dirs.own, to, own_files));
    TRY(copy_matches(a, dirs.common, to, common_files));
    TRY(copy_config(a, dirs.common, to));
    return fs_write_text(a, path_join(a, to, "objects/info/alternates"),
                         str_printf(a, "%s/objects\n", dirs.common));
}
