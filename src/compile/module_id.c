#include "compile/module_id.h"

#include "compile/cicc.h"
#include "format/elf_object.h"

#include <string.h>

struct error *module_id_write(struct arena *a, const struct job *job) {
    const struct plan *plan = &job->plan;
    if (!plan->module_id_file)
        return NULL;
    return fs_write_unflushed(a, job_path(a, job, plan->module_id_file), plan->module_id,
                              strlen(plan->module_id));
}

static const char *all_texts(struct arena *a, const struct job *job) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, job->plan.code_recipe.data, job->plan.code_recipe.size);
    for (size_t i = 0; i < job->plan.steps.count; i++)
        hasher_add(&hasher, &job->tasks[i].pass.digest, sizeof(struct digest));
    struct digest digest = hasher_finish(&hasher);
    return digest_hex(a, &digest);
}

static const char *namespace_name(struct arena *a, const char *id, const char *digest) {
    return str_printf(a, "_GLOBAL__N_%s_%.16s", id, digest);
}

void module_id_rename_on_host(struct arena *a, const struct job *job, const struct plan_step *step,
                              struct strlist *words) {
    const char *file = cicc_file(&step->inputs, ".module_id");
    const char *id = file ? fs_try_read(a, job_path(a, job, file)) : NULL;
    const char *host_text = job->tasks[job->plan.steps.count - 1].host_text;
    if (id)
        strlist_addf(a, words, "-D_GLOBAL__N_%s=%s", id,
                     namespace_name(a, id, host_text ? host_text : all_texts(a, job)));
}

struct error *module_id_rename_symbols(struct arena *a, const struct job *job, size_t index) {
    const char *path = job_path(a, job, OBJECT_PLACEHOLDER), *id = job->plan.module_id;
    const char *compiled = namespace_name(a, id, job->tasks[index].host_text);
    struct strbuf object = {0};
    TRY(fs_read(a, path, &object.data, &object.size));
    if (!bytes_find(object.data, object.size, compiled))
        return NULL;
    TRY(error_wrap(
        a, elf_object_rename(a, &object, compiled, namespace_name(a, id, all_texts(a, job))),
        "cannot read the object of `%s`", job->line->source));
    return fs_write_unflushed(a, path, object.data, object.size);
}
