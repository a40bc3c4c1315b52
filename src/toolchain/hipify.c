#include "toolchain/hipify.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/probe.h"
#include "toolchain/python.h"
#include "toolchain/torch.h"

static json_t *absolute_paths(struct arena *a, const char *dir, const struct strlist *paths) {
    json_t *array = json_array();
    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(array,
                              json_string(fs_absolute(a, path_join(a, dir, paths->items[i]))));
    return array;
}

static const char *job_text(struct arena *a, const struct hipify_job *job, const char *torch_root) {
    json_t *json =
        json_pack("{s:s, s:s, s:s, s:o, s:o}", "torch", torch_root, "project",
                  fs_absolute(a, job->project_dir), "out", fs_absolute(a, job->out_dir), "sources",
                  absolute_paths(a, job->project_dir, &job->sources), "include_dirs",
                  absolute_paths(a, job->project_dir, &job->include_dirs));
    const char *text = json_dump_text(a, json, JSON_COMPACT);
    json_decref(json);
    return text;
}

static struct error *apply(struct arena *a, const char *answer, struct hipify_job *job,
                           struct probe *probe) {
    json_t *json = json_loads(answer, 0, NULL);
    struct strlist sources = json_strings(a, json_object_get(json, "sources"));
    struct strlist include_dirs = json_strings(a, json_object_get(json, "include_dirs"));
    probe->watched = json_strings(a, json_object_get(json, "watched"));
    probe->made = json_strings(a, json_object_get(json, "made"));
    json_decref(json);
    if (sources.count != job->sources.count || include_dirs.count != job->include_dirs.count)
        return error_new(a, "hipify did not account for every source");
    job->sources = sources;
    job->include_dirs = include_dirs;
    return NULL;
}

struct error *hipify_run(struct sdk *sdk, struct hipify_job *job) {
    struct arena *a = sdk->arena;
    const struct python *python;
    const struct torch *torch;
    TRY(sdk_python(sdk, &python));
    TRY(sdk_torch(sdk, &torch));
    const char *module = path_join(a, torch->root, "utils/hipify/hipify_python.py");
    if (!fs_is_file(module))
        return error_hint(a, error_new(a, "the torch in `%s` has no hipify", torch->root),
                          "build against a ROCm torch from pip, or write `.hip` sources");
    const char *text = job_text(a, job, torch->root), *script = embedded_text("hipify_sources.py");
    if (!text)
        return error_new(a, "hipify needs paths that are valid UTF-8");

    struct probe probe = {0};
    STRLIST_ADD(a, &probe.key, script, text);
    const char *answer = probe_recall(a, &probe);
    if (answer)
        return apply(a, answer, job, &probe);

    double start = os_seconds();
    /* `-B`, because torch's folder is not ours to write bytecode into. */
    TRY(error_wrap(a,
                   run_argv(a, ARGV(python->executable, "-I", "-B", "-c", script, text), &answer),
                   "torch's hipify failed"));
    answer = str_last_line(a, answer);
    TRY(apply(a, answer, job, &probe));
    strlist_add(a, &probe.watched, module);
    probe_store(a, &probe, answer);
    report_status("Hipified", "%zu source%s in %s", job->sources.count,
                  str_plural(job->sources.count), str_from_seconds(a, os_seconds() - start));
    return NULL;
}
