#include "compile/step_cache.h"

#include "base/path.h"
#include "base/run.h"
#include "base/version.h"
#include "engine/cache.h"

#include <string.h>

static const struct pass *pass_that_wrote(const struct job *job, const char *file) {
    for (size_t i = 0; i < job->plan.steps.count; i++)
        if (job->plan.steps.items[i].kind == STEP_PREPROCESS &&
            str_eq(job->plan.steps.items[i].output, file))
            return &job->tasks[i].pass;
    return NULL;
}

/* NVIDIA's tools escape other characters in ways of their own, so such a folder is not hidden. */
static bool is_plain(const char *path) {
    for (; *path; path++)
        if (*path < ' ' || *path > '~' || strchr("\"\\?'", *path))
            return false;
    return true;
}

static bool can_hide_folders(const struct job *job) {
    for (size_t i = 0; i < job->session->paths.count; i++)
        if (!is_plain(job->session->paths.items[i].path))
            return false;
    return true;
}

/* nvcc names its files after the list of architectures, so only their extensions count. */
static void add_words(struct arena *a, const struct job *job, const struct plan_step *step,
                      struct hasher *hasher) {
    for (size_t i = 0; i < step->argv.count; i++) {
        const char *word = step->argv.items[i], *file = strstr(word, SCRATCH_PLACEHOLDER);
        if (file)
            word = str_printf(a, "%.*s*%s", (int)(file - word), word, path_extension(file));
        hasher_add_field(hasher, path_map_hide(a, &job->session->paths, word));
    }
}

struct digest step_cache_command_key(struct arena *a, const struct job *job,
                                     const struct plan_step *step) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, "step 5 " WARPWHEEL_VERSION);
    hasher_add_field(&hasher, strbuf_text(&step->identity));
    hasher_add(&hasher, strbuf_text(&job->plan.surroundings), job->plan.surroundings.size + 1);
    for (size_t i = 0; !can_hide_folders(job) && i < job->session->paths.count; i++)
        hasher_add_field(&hasher, job->session->paths.items[i].path);
    add_words(a, job, step, &hasher);
    return hasher_finish(&hasher);
}

bool step_cache_key(struct arena *a, const struct job *job, const struct plan_step *step,
                    struct digest *key) {
    if (job->session->no_cache || job->plan.is_for_windows ||
        (step->kind != STEP_SPLIT && step->kind != STEP_DEVICE && step->kind != STEP_ASSEMBLE))
        return false;
    struct digest command = step_cache_command_key(a, job, step);
    struct hasher hasher;
    bool is_readable = true;
    hasher_start(&hasher);
    hasher_add(&hasher, &command, sizeof command);
    for (size_t i = 0; i < step->inputs.count; i++) {
        const struct pass *pass = pass_that_wrote(job, step->inputs.items[i]);
        struct digest digest = pass ? pass->digest : (struct digest){0};
        if (!pass)
            is_readable &=
                succeeded(hash_file(a, job_path(a, job, step->inputs.items[i]), &digest));
        hasher_add(&hasher, &digest, sizeof digest);
    }
    *key = hasher_finish(&hasher);
    return is_readable;
}

static bool is_source(const char *output) {
    return str_in(path_extension(output), ARGV(".c", ".cpp", ".gpu"));
}

/* Stands for the path of the very file that it is in. */
#define OWN_PATH "\x02"

typedef const char *rename_fn(struct arena *a, const struct job *job, const char *own_path,
                              const char *name);

static const char *hide(struct arena *a, const struct job *job, const char *own_path,
                        const char *name) {
    name = str_replace(a, name, own_path, OWN_PATH);
    return can_hide_folders(job) ? path_map_hide(a, &job->session->paths, name) : name;
}

static const char *reveal(struct arena *a, const struct job *job, const char *own_path,
                          const char *name) {
    return str_replace(a, path_map_reveal(a, &job->session->paths, name), OWN_PATH, own_path);
}

/* Only in line markers: a path in a string of the program's must stay the path that it is. */
static struct strbuf rename_in_markers(struct arena *a, const struct job *job, const char *output,
                                       const char *text, rename_fn *rename_one) {
    const char *own_path = job_path(a, job, output);
    struct strbuf out = {0};
    struct map names = {0};
    const char *done = text;
    for (const char *line = text; line; line = strstr(line, "\n#")) {
        line += *line == '\n';
        const char *number =
            str_starts(line, "#line ") ? line + strlen("#line ") : str_after(line, "# ");
        const char *name = number ? number + strspn(number, "0123456789") : "";
        if (name == number || !str_starts(name, " \""))
            continue;
        size_t size = strcspn(name, "\n");
        struct map_entry *entry = map_insert(a, &names, name, size);
        if (!entry->value)
            entry->value = (void *)rename_one(a, job, own_path, str_slice(a, name, size));
        strbuf_add_bytes(a, &out, done, (size_t)(name - done));
        strbuf_add(a, &out, entry->value);
        done = name + size;
    }
    strbuf_add(a, &out, done);
    return out;
}

static bool write_outputs(struct arena *a, const struct job *job, const struct plan_step *step,
                          const struct cache_entry *entry) {
    size_t part = 1;
    for (size_t i = 0; i < step->outputs.count; i++) {
        const char *output = step->outputs.items[i];
        if (!plan_needs_output(step, output))
            continue;
        if (part == entry->count)
            return false;
        struct strbuf bytes = {(char *)entry->items[part].data, entry->items[part].size};
        part++;
        if (is_source(output))
            bytes = rename_in_markers(a, job, output, bytes.data, reveal);
        if (failed(fs_write_unflushed(a, job_path(a, job, output), bytes.data, bytes.size)))
            return false;
    }
    return true;
}

const char *step_cache_restore(struct arena *a, const struct job *job, const struct plan_step *step,
                               const struct digest *key) {
    struct arena scratch = {0};
    struct cache_entry entry = {0};
    const char *messages = NULL;
    if (cache_get(&scratch, key, &entry) && entry.count &&
        write_outputs(&scratch, job, step, &entry))
        messages = str_dup(a, path_map_reveal(&scratch, &job->session->paths, entry.items[0].data));
    arena_free(&scratch);
    return messages;
}

bool step_cache_key_lacks(const struct job *job, const struct plan_step *step,
                          const struct strbuf *bytes) {
    for (size_t i = 0; i < step->argv.count; i++) {
        const char *file = strstr(step->argv.items[i], SCRATCH_PLACEHOLDER);
        if (file && bytes_find(bytes->data, bytes->size, path_base(file)))
            return true;
    }
    return bytes_find(bytes->data, bytes->size, job->scratch.path) ||
           (can_hide_folders(job) &&
            path_map_occurs(&job->session->paths, bytes->data, bytes->size));
}

static bool read_outputs(struct arena *a, const struct job *job, const struct plan_step *step,
                         struct cache_entry *entry) {
    for (size_t i = 0; i < step->outputs.count; i++) {
        const char *output = step->outputs.items[i];
        struct strbuf bytes = {0};
        if (!plan_needs_output(step, output))
            continue;
        if (failed(fs_read(a, job_path(a, job, output), &bytes.data, &bytes.size)) ||
            (is_source(output) && strlen(bytes.data) != bytes.size))
            return false;
        if (is_source(output))
            bytes = rename_in_markers(a, job, output, bytes.data, hide);
        if (step_cache_key_lacks(job, step, &bytes))
            return false;
        cache_entry_add(a, entry, "output", bytes.data, bytes.size);
    }
    return true;
}

void step_cache_keep(const struct job *job, const struct plan_step *step, const struct digest *key,
                     const char *messages) {
    struct arena scratch = {0};
    struct cache_entry entry = {0};
    messages = path_map_hide(&scratch, &job->session->paths, messages);
    cache_entry_add(&scratch, &entry, "messages", messages, strlen(messages));
    if (read_outputs(&scratch, job, step, &entry))
        cache_put(key, &entry);
    arena_free(&scratch);
}
