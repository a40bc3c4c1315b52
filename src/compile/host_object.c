#include "compile/host_object.h"

#include "base/report.h"
#include "base/run.h"
#include "base/version.h"
#include "compile/cicc.h"
#include "compile/markers.h"
#include "engine/cache.h"
#include "engine/path_map.h"
#include "format/elf_object.h"

#include <string.h>

#define GPU_SECTION ".nv_fatbin"
/* How each line of GPU code starts in fatbinary's C, and how many bytes a full one has. */
#define GPU_LINE "\".quad "
enum { GPU_LINE_BYTES = 32 };

static bool is_unusual(const char *word) {
    for (const char *const *start = ARGV("-flto", "-emit-llvm", "-include", "-imacros"); *start;
         start++)
        if (str_starts(word, *start))
            return true;
    return false;
}

/* Debug information has the size of the GPU code, and link-time optimisation its bytes. A header
 * that is forced in is no part of the key. The recipe has what a wrapper adds. */
static bool is_plain_compile(const struct plan *plan, const struct plan_step *step) {
    const struct strbuf *recipe = &plan->code_recipe;
    bool is_plain = !plan->has_debug_info;
    for (size_t at = 0; at < recipe->size; at += strlen(recipe->data + at) + 1)
        is_plain &= !is_unusual(recipe->data + at);
    for (size_t i = 0; i < step->argv.count; i++)
        is_plain &= !is_unusual(step->argv.items[i]);
    return is_plain;
}

/* What the host's compiler sees of nvcc's files. */
struct view {
    struct arena *arena;
    const struct job *job;
    struct hasher code, places;
    struct map hidden; /* the names in line markers */
};

static void add_marker(struct view *view, const char *line, size_t size) {
    struct marker marker;
    if (!marker_read(line, &marker)) {
        hasher_add(&view->places, line, size);
        return;
    }
    struct arena *a = view->arena;
    const struct job *job = view->job;
    const char *rest = marker.quoted + marker.quoted_size;
    struct map_entry *name = map_insert(a, &view->hidden, marker.quoted, marker.quoted_size);
    if (!name->value)
        name->value = (void *)path_map_hide(
            a, &job->session->paths,
            str_replace(a, marker_path(a, &marker), job->scratch.path, SCRATCH_PLACEHOLDER));
    hasher_add(&view->places, line, (size_t)(marker.quoted - line));
    hasher_add_field(&view->places, name->value);
    hasher_add(&view->places, rest, (size_t)(line + size - rest));
}

/* cudafe++ puts the body of each device function under `#if 0`. It writes no raw string and no
 * comment in which such a line could stand. */
static void add_source(struct view *view, const char *line) {
    bool is_skipped = false;
    for (size_t size; *line; line += size) {
        size = strcspn(line, "\n");
        size += line[size] == '\n';
        bool is_directive = *line == '#';
        is_skipped &= !(is_directive && (line[1] == 'e' || line[1] == 'i'));
        if (!is_skipped && is_directive && line[1] == ' ') {
            add_marker(view, line, size);
            continue;
        }
        hasher_add(&view->places, "\n", 1);
        if (!is_skipped)
            hasher_add(&view->code, line, size);
        is_skipped |= is_directive && str_starts(line, "#if 0\n");
    }
}

/* fatbinary writes the GPU code as assembly, and declares an array of its size. */
static void add_wrapping(struct view *view, const char *line) {
    for (size_t size; *line; line += size) {
        size = strcspn(line, "\n");
        size += line[size] == '\n';
        if (!str_starts(line, GPU_LINE) &&
            !str_starts(line, "extern const unsigned long long fatbinData["))
            hasher_add(&view->code, line, size);
    }
}

/* Of all the step's inputs with that ending. False if one is no text. */
static bool add_files(struct view *view, const struct plan_step *step, const char *ending,
                      void (*add)(struct view *view, const char *text)) {
    bool has_one = false;
    for (size_t i = 0; i < step->inputs.count; i++) {
        const char *path = job_path(view->arena, view->job, step->inputs.items[i]);
        char *text;
        size_t size;
        if (!str_ends(path, ending))
            continue;
        if (failed(fs_read(view->arena, path, &text, &size)) || strlen(text) != size)
            return false;
        add(view, text);
        hasher_add_field(&view->code, ending);
        has_one = true;
    }
    return has_one;
}

static bool find_key(struct view *view, size_t index, struct digest *key) {
    const struct job *job = view->job;
    const struct plan_step *step = &job->plan.steps.items[index];
    hasher_start(&view->code);
    hasher_start(&view->places);
    hasher_add(&view->code, job->plan.code_recipe.data, job->plan.code_recipe.size);
    if (!add_files(view, step, ".cudafe1.cpp", add_source))
        return false;
    struct hasher text = view->code;
    if (!add_files(view, step, ".stub.c", add_source) ||
        !add_files(view, step, ".fatbin.c", add_wrapping))
        return false;
    struct digest places = hasher_finish(&view->places);
    hasher_add(&view->code, &places, sizeof places);
    hasher_add_field(&view->code, str_printf(view->arena, "host 1 " WARPWHEEL_VERSION " %d %s",
                                             job->level, strbuf_text(&job->plan.tools)));
    *key = hasher_finish(&view->code);
    struct digest digest = hasher_finish(&text);
    job->tasks[index].host_text = digest_hex(&job->tasks[index].arena, &digest);
    return true;
}

bool host_object_key(const struct job *job, size_t index, struct digest *key) {
    const struct plan_step *step = &job->plan.steps.items[index];
    if (step->kind != STEP_HOST || !job->plan.module_id_file || job->writes_assembly ||
        job->reads_more || !cicc_file(&step->inputs, ".fatbin") ||
        !is_plain_compile(&job->plan, step))
        return false;
    struct arena scratch = {0};
    bool is_known = find_key(&(struct view){&scratch, job}, index, key);
    arena_free(&scratch);
    return is_known;
}

/* The assembly has it in words of eight bytes. */
static bool read_gpu_code(struct arena *a, const struct job *job, size_t index,
                          struct strbuf *out) {
    const char *file = cicc_file(&job->plan.steps.items[index].inputs, ".fatbin");
    return succeeded(fs_read(a, job_path(a, job, file), &out->data, &out->size)) &&
           out->size % sizeof(uint64_t) == 0;
}

bool host_object_restore(struct arena *a, const struct job *job, size_t index,
                         const struct digest *key) {
    struct task *task = &job->tasks[index];
    struct cache_entry entry = {0};
    struct strbuf gpu_code = {0}, object;
    if (job->session->no_cache || job->session->verify || !cache_get(a, key, &entry) ||
        entry.count != 2 || !read_gpu_code(a, job, index, &gpu_code))
        return false;
    struct strbuf kept = {(char *)entry.items[1].data, entry.items[1].size};
    if (failed(elf_object_with_section(a, &kept, GPU_SECTION, &gpu_code, &object)) ||
        failed(
            fs_write_unflushed(a, job_path(a, job, OBJECT_PLACEHOLDER), object.data, object.size)))
        return false;
    task->messages =
        str_dup(&task->arena, path_map_reveal(a, &job->session->paths, entry.items[0].data));
    report_detail("the host's code of `%s` is as before", job->line->source);
    return true;
}

/* Whether the object is laid out as `elf_object_with_section` has it, with that GPU code. */
static bool is_made_with(struct arena *a, const struct strbuf *object, const struct strbuf *from,
                         const struct strbuf *gpu_code) {
    struct strbuf again;
    return succeeded(elf_object_with_section(a, from, GPU_SECTION, gpu_code, &again)) &&
           again.size == object->size && memcmp(again.data, object->data, object->size) == 0;
}

/* Only if putting the GPU code back gives the very object that the compiler wrote. */
void host_object_keep(struct arena *a, const struct job *job, size_t index,
                      const struct digest *key) {
    const struct path_map *paths = &job->session->paths;
    struct strbuf object = {0}, gpu_code = {0}, kept;
    if (job->session->no_cache || !read_gpu_code(a, job, index, &gpu_code) ||
        failed(fs_read(a, job_path(a, job, OBJECT_PLACEHOLDER), &object.data, &object.size)) ||
        failed(elf_object_with_section(a, &object, GPU_SECTION, &(struct strbuf){0}, &kept)) ||
        !is_made_with(a, &object, &kept, &gpu_code) || path_map_occurs(paths, kept.data, kept.size))
        return;
    struct cache_entry entry = {0};
    const char *messages = path_map_hide(a, paths, job->tasks[index].messages);
    cache_entry_add(a, &entry, "messages", messages, strlen(messages));
    cache_entry_add(a, &entry, "object", kept.data, kept.size);
    cache_put(key, &entry);
}

static const char *wrapping_path(struct arena *a, const struct job *job, size_t index) {
    return job_path(a, job, cicc_file(&job->plan.steps.items[index].inputs, ".fatbin.c"));
}

static const char *whole_path(struct arena *a, const char *path) {
    return str_printf(a, "%s.whole", path);
}

/* Leaves the first line of GPU code. Empty unless that code is all for `GPU_SECTION`. */
static struct strbuf shortened(struct arena *a, const char *text) {
    struct strbuf out = {0};
    const char *first = strstr(text, "\n" GPU_LINE),
               *second = first ? strchr(first + 1, '\n') : NULL, *end = second;
    while (end && str_starts(end + 1, GPU_LINE))
        end = strchr(end + 1, '\n');
    if (!end || !bytes_find(text, (size_t)(first - text), ".section " GPU_SECTION ","))
        return out;
    strbuf_add_bytes(a, &out, text, (size_t)(second - text));
    strbuf_add(a, &out, end);
    return out;
}

/* Clang's own assembler has another layout. */
bool host_object_leave_out_gpu_code(const struct job *job, size_t index) {
    if (job->plan.has_clang || job->session->verify)
        return false;
    struct arena scratch = {0}, *a = &scratch;
    const char *path = wrapping_path(a, job, index), *whole = fs_try_read(a, path);
    struct strbuf text = shortened(a, whole ? whole : "");
    const char *short_path = str_printf(a, "%s.short", path);
    bool is_left_out = text.size &&
                       succeeded(fs_write_unflushed(a, short_path, text.data, text.size)) &&
                       succeeded(os_rename(a, path, whole_path(a, path))) &&
                       succeeded(os_rename(a, short_path, path));
    arena_free(a);
    return is_left_out;
}

static bool fill_object(struct arena *a, const struct job *job, size_t index) {
    const char *path = job_path(a, job, OBJECT_PLACEHOLDER);
    struct strbuf object = {0}, gpu_code = {0}, whole;
    return read_gpu_code(a, job, index, &gpu_code) && gpu_code.size >= GPU_LINE_BYTES &&
           succeeded(fs_read(a, path, &object.data, &object.size)) &&
           is_made_with(a, &object, &object, &(struct strbuf){gpu_code.data, GPU_LINE_BYTES}) &&
           succeeded(elf_object_with_section(a, &object, GPU_SECTION, &gpu_code, &whole)) &&
           succeeded(fs_write_unflushed(a, path, whole.data, whole.size));
}

struct error *host_object_put_in_gpu_code(const struct job *job, size_t index, bool *is_done) {
    struct task *task = &job->tasks[index];
    struct arena scratch = {0};
    const char *path = wrapping_path(&task->arena, job, index);
    TRY(os_rename(&task->arena, whole_path(&task->arena, path), path));
    *is_done = task->status || fill_object(&scratch, job, index);
    arena_free(&scratch);
    return NULL;
}
