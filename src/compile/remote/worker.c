#include "compile/remote/worker.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/remote/parcel.h"
#include "engine/memo.h"
#include "toolchain/loaded.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static struct error *check_tool(struct arena *a, const char *path, const char *wanted,
                                const char *library_path) {
    const char *state = file_state(a, NULL, path);
    struct strlist words = str_split(a, wanted, " ");
    if (!state || !words.count || !str_eq(state, words.items[0]))
        return error_new(a, state ? "its `%s` differs from ours" : "it lacks `%s`", path);
    struct strlist loaded = str_split(a, loaded_libraries(a, path, library_path, WATCH_FILE), " ");
    for (const char **word = words.items + 1; *word; word++)
        if (!strlist_has(&loaded, *word))
            return error_new(a, "its `%.*s`, which `%s` loads, differs from ours",
                             (int)strcspn(*word, ":"), *word, path);
    return NULL;
}

static struct error *check_tools(struct arena *a, const struct parcel *parcel) {
    /* Their digests are kept on the node, since the user's own cache may be out of its reach. */
    const char *cache = parcel->tools.count ? os_private_dir(a, "warpwheel-node") : NULL;
    if (cache)
        os_set_env("WARPWHEEL_CACHE_DIR", cache);
    const char *library_path = NULL;
    for (size_t i = 0; i < parcel->env.count && !library_path; i++)
        library_path = str_after(parcel->env.items[i], "LD_LIBRARY_PATH=");
    for (size_t i = 0; i < parcel->tools.count; i++)
        TRY(check_tool(a, parcel->tools.items[i], parcel->tool_states.items[i], library_path));
    return NULL;
}

/* The search path holds only the step's own programs, so no other can take part. */
static struct error *lay_out(struct arena *a, const struct parcel *parcel, const char *root,
                             struct os_command *command) {
    const char *bin = path_join(a, root, "warpwheel-programs");
    *command = (struct os_command){.cwd = str_printf(a, "%s%s", root, parcel->cwd),
                                   .output = OS_OUTPUT_MERGE};
    strlist_extend(a, &command->env, &parcel->env);
    strlist_addf(a, &command->env, "PATH=%s", bin);
    strlist_addf(a, &command->env, "TMPDIR=%s", root);
    TRY(fs_make_dirs(a, command->cwd));
    TRY(fs_make_dirs(a, bin));
    for (size_t i = 0; i < parcel->programs.count; i++) {
        const char *program = parcel->programs.items[i],
                   *link = path_join(a, bin, path_base(program));
        if (!fs_exists(link))
            TRY(os_make_link(a, program, link));
    }
    for (const struct cache_part *input = parcel->inputs.items;
         input < parcel->inputs.items + parcel->inputs.count; input++)
        TRY(fs_write_unflushed(a, str_printf(a, "%s%s", root, input->name), input->data,
                               input->size));
    return NULL;
}

static struct error *run_words(struct arena *a, struct os_command command,
                               const struct strlist *words, const char *root,
                               struct os_result *result) {
    for (size_t i = 0; i < words->count; i++)
        strlist_add(a, &command.argv, str_replace(a, words->items[i], PARCEL_ROOT, root));
    return os_run(a, &command, result);
}

static void fail_step(struct arena *a, struct reply *reply, const char *why) {
    reply->result = (struct os_result){.status = 1};
    strbuf_add(a, &reply->result.out, why);
}

/* In place, since a copy of a large text takes longer than the search. */
static void remove_from_text(struct strbuf *text, const char *unwanted) {
    char *to = strstr(text->data, unwanted);
    if (!to)
        return;
    for (const char *from = to, *end = text->data + text->size; from < end;) {
        from += strlen(unwanted);
        const char *next = strstr(from, unwanted);
        size_t size = (size_t)((next ? next : end) - from);
        memmove(to, from, size);
        to += size;
        from += size;
    }
    *to = '\0';
    text->size = (size_t)(to - text->data);
}

/* Generated sources and PTX name files by their absolute paths, which become the sender's again. */
static struct error *read_output(struct arena *a, const char *root, const char *path,
                                 struct strbuf *bytes, bool *names_root) {
    TRY(fs_read(a, path, &bytes->data, &bytes->size));
    if (strlen(bytes->data) == bytes->size)
        remove_from_text(bytes, root);
    *names_root |= bytes_find(bytes->data, bytes->size, path_base(root)) != NULL;
    return NULL;
}

/* A run on the sender's machine ends with the same work, so it counts as the step's. */
static struct error *summarize(struct arena *a, struct cicc_files files, const char *root,
                               struct os_result *result, bool *names_root) {
    double started = os_seconds();
    clock_t ticks = clock();
    struct arena scratch = {0};
    struct strbuf source = {0};
    files.source = str_printf(a, "%s%s", root, files.source);
    files.input = files.input ? str_printf(a, "%s%s", root, files.input) : NULL;
    struct error *err =
        files.input ? read_output(&scratch, root, files.source, &source, names_root) : NULL;
    err = error_copy(a, err ? err : cicc_write_summary(&scratch, &files, source.data));
    arena_free(&scratch);
    result->wall_seconds += os_seconds() - started;
    result->cpu_seconds += (double)(clock() - ticks) / CLOCKS_PER_SEC;
    return err;
}

static struct error *collect(struct arena *a, const struct parcel *parcel, const char *root,
                             struct reply *reply) {
    bool names_root = false;
    if (parcel->cicc.source && fs_exists(str_printf(a, "%s%s", root, parcel->cicc.source)))
        TRY(summarize(a, parcel->cicc, root, &reply->result, &names_root));
    for (size_t i = 0; i < parcel->outputs.count; i++) {
        const char *name = parcel->outputs.items[i], *path = str_printf(a, "%s%s", root, name);
        struct strbuf bytes = {0};
        if (!fs_exists(path))
            continue;
        TRY(read_output(a, root, path, &bytes, &names_root));
        cache_entry_add(a, &reply->outputs, name, bytes.data, bytes.size);
    }
    if (names_root)
        fail_step(a, reply, "its output names the folder that it ran in");
    return NULL;
}

static struct error *run_parcel(struct arena *a, const struct parcel *parcel, const char *root,
                                struct reply *reply) {
    struct os_command command;
    struct os_result check = {0};
    TRY(lay_out(a, parcel, root, &command));
    if (parcel->check.count) {
        struct os_command quiet = command;
        quiet.output = OS_OUTPUT_CAPTURE;
        TRY(run_words(a, quiet, &parcel->check, root, &check));
        if (check.status ||
            !str_eq(text_digest(a, strbuf_text(&check.out)), parcel->check_digest)) {
            fail_step(a, reply, "the source means something else with its headers inlined");
            return NULL;
        }
    }
    TRY(run_words(a, command, &parcel->argv, root, &reply->result));
    const char *messages = str_replace(a, strbuf_text(&reply->result.out), root, "");
    reply->result.out = (struct strbuf){0};
    strbuf_add(a, &reply->result.out, messages);
    return reply->result.status ? NULL : collect(a, parcel, root, reply);
}

static const char *node_name(struct arena *a) {
    const char *name = os_env("SLURMD_NODENAME");
    name = name ? name : fs_try_read(a, "/proc/sys/kernel/hostname");
    return name ? str_trim(a, name) : "a server";
}

static const char *sender_mark(struct arena *a, const char *parcel) {
    return str_printf(a, "%s.sender", parcel);
}

struct error *worker_mark_sender(struct arena *a, const char *parcel) {
    return fs_write_unflushed(a, sender_mark(a, parcel), "", 0);
}

static struct error *work(struct arena *a, const char *parcel_path, const char *reply_path) {
    struct parcel parcel;
    struct digest seal;
    struct reply reply = {node_name(a)};
    struct scratch_dir root = {0};
    if (fs_exists(sender_mark(a, parcel_path)))
        return error_new(a, "no server took the step");
    TRY(parcel_read(a, parcel_path, &parcel, &seal));
    TRY(check_tools(a, &parcel));
    /* A working folder has no links in its name. */
    TRY(scratch_dir_begin(a, os_real_path(a, os_temp_dir()), &root));
    struct error *err = run_parcel(a, &parcel, root.path, &reply);
    scratch_dir_end(&root);
    return err ? err : reply_write(a, &reply, &seal, reply_path);
}

/* What sccache asks of a gcc, to learn which files make up its toolchain. Each answer is a file
 * beside the worker, named after the question. */

static const char *answer_path(struct arena *a, const char *worker, const char *question) {
    return path_join(a, path_dir(a, worker), question);
}

struct error *worker_name_toolchain(struct arena *a, const char *path,
                                    const struct step_tools *tools) {
    static const char *const helpers[WORKER_MOST_PROGRAMS] = {"as", "objcopy", "cc1", "cc1plus"};
    for (size_t i = 0; i < tools->programs.count && i < ARRAY_LEN(helpers); i++)
        TRY(fs_write_text(a, answer_path(a, path, str_printf(a, "-print-prog-name=%s", helpers[i])),
                          tools->programs.items[i]));
    return tools->data
               ? fs_write_text(a, answer_path(a, path, "-print-file-name=specs"), tools->data)
               : NULL;
}

static struct error *obey(struct arena *a, const struct strlist *words) {
    const char *parcel = NULL, *reply = NULL, *answer = NULL;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i], *before = words->items[i - 1];
        if (str_eq(word, "-E"))
            answer = "compiler_id=gcc";
        else if (str_starts(word, "-print-"))
            answer = fs_try_read(a, answer_path(a, words->items[0], word));
        else if (str_eq(before, "-o"))
            reply = word;
        else if (*word != '-' && !str_eq(before, "-x"))
            parcel = word;
    }
    if (answer)
        return puts(answer) < 0 ? error_new(a, "cannot write to standard output") : NULL;
    return parcel && reply ? work(a, parcel, reply)
                           : error_new(a, "usage: " WORKER_NAME " -c PARCEL -o REPLY");
}

int worker_main(struct arena *a, const struct strlist *words) {
    struct error *err = obey(a, words);
    if (err)
        fprintf(stderr, "%s\n", error_text(a, err));
    return err != NULL;
}
