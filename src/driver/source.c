#include "driver/source.h"

#include "base/path.h"
#include "format/extract.h"

static struct error *unpack(struct arena *a, const struct build_request *request,
                            struct build_source *source) {
    if (request->sdist || request->goal == GOAL_INPLACE)
        return error_usage(a, "`%s` needs a project's folder, and `%s` is a file",
                           request->sdist ? "--sdist" : "--inplace", request->source);
    TRY(scratch_dir_begin(a, NULL, &source->scratch));
    source->dir = path_join(a, source->scratch.path, "source");
    struct error *err = extract_archive(a, request->source, source->dir,
                                        &(struct extract_options){.strip_top = true});
    return error_hint(a, error_wrap(a, err, "cannot unpack `%s`", request->source),
                      "name a project's folder, or an sdist (`.tar.gz` or `.zip`)");
}

struct error *build_source_open(struct arena *a, const struct build_request *request,
                                struct build_source *out) {
    const char *path = fs_absolute(a, request->source);
    if (str_eq(path_base(path), "pyproject.toml") && fs_is_file(path))
        path = path_dir(a, path);
    *out = (struct build_source){.dir = path, .archive = fs_is_dir(path) ? NULL : path};
    if (!fs_exists(path))
        return error_hint(a, error_usage(a, "`%s` does not exist", request->source),
                          "name a project's folder or an sdist");
    const char *out_dir = request->out_dir;
    if (!out_dir)
        out_dir = out->archive ? "dist" : path_join(a, path, "dist");
    out->out_dir = fs_absolute(a, out_dir);
    if (fs_exists(out->out_dir) && !fs_is_dir(out->out_dir) && request->goal != GOAL_INPLACE)
        return error_hint(a, error_usage(a, "`%s` is not a folder", out->out_dir),
                          "choose another with `--out-dir`");
    return out->archive ? unpack(a, request, out) : NULL;
}

void build_source_close(struct build_source *source) {
    scratch_dir_end(&source->scratch);
}
