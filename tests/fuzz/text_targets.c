/* The readers of text. Where a writer exists too, what it writes must read back the same. */
#include "targets.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "compile/arch_filter.h"
#include "compile/assembler_reads.h"
#include "compile/command_line.h"
#include "compile/complaints.h"
#include "compile/device_source.h"
#include "compile/excerpts.h"
#include "compile/landmarks.h"
#include "compile/line_set.h"
#include "compile/msvc/msvc.h"
#include "compile/narrow/listing.h"
#include "compile/narrow/narrow.h"
#include "compile/preprocess/agreement.h"
#include "compile/preprocess/macros.h"
#include "compile/remote/parcel.h"
#include "compile/same_program.h"
#include "driver/cmake/edges.h"
#include "engine/memo.h"
#include "format/toml_merge.h"
#include "project/file_rules.h"
#include "project/headers.h"
#include "project/lock.h"
#include "project/matrix_settings.h"
#include "project/mentions.h"
#include "project/requirement.h"
#include "project/spdx.h"
#include "toolchain/arch.h"
#include "toolchain/cuda.h"
#include "wheel/wheel.h"

#include <string.h>

static bool same_words(const struct strlist *left, const struct strlist *right) {
    for (size_t i = 0; i < left->count && i < right->count; i++)
        if (!str_eq(left->items[i], right->items[i]))
            return false;
    return left->count == right->count;
}

void fuzz_toml_merge(struct arena *a, const struct fuzz_input *input) {
    const char *merged = NULL, *more = "[tool.added]\nkey = 1\n";
    struct toml_value *before, *after;
    if (failed(toml_merge(a, input->text, (const char *const[]){"tool.gone", NULL}, more, &merged)))
        return;
    PROMISE(succeeded(toml_parse(a, "", input->text, strlen(input->text), TOML_1_1, &before)));
    PROMISE(succeeded(toml_parse(a, "", merged, strlen(merged), TOML_1_1, &after)));
    for (size_t i = 0; i < before->table.count; i++)
        PROMISE(toml_get(after, before->table.items[i].key) ||
                str_eq(before->table.items[i].key, "tool"));
}

void fuzz_toml(struct arena *a, const struct fuzz_input *input) {
    struct toml_value *root = NULL;
    bool is_1_0 = !toml_parse(a, "input", input->bytes, input->size, TOML_1_0, &root);
    bool is_1_1 = !toml_parse(a, "input", input->bytes, input->size, TOML_1_1, &root);
    PROMISE(is_1_1 || !is_1_0);
    /* `needs-files` would search the disk. */
    if (!is_1_1 || strstr(input->text, "needs-files"))
        return;
    struct settings loaded, resolved;
    struct facts facts = {0};
    strlist_add(a, &facts.vendors, "cuda");
    if (settings_load(a, input->scratch, toml_find(root, "tool.warpwheel"), NULL, &loaded))
        return;
    settings_resolve(a, &loaded, &facts, &resolved);
    matrix_settings_read(a, &loaded, &(struct matrix_settings){0});
}

static void read_record(struct arena *a, const char *text) {
    struct record record, again;
    struct strbuf written = {0};
    if (record_parse(a, text, strlen(text), &record))
        return;
    for (size_t i = 0; i < record.count; i++) {
        record_compare(a, &record.items[i], &(struct digest){{0}});
        record_add_row(a, &written, record.items[i].path, NULL, 0);
    }
    PROMISE(!record_parse(a, strbuf_text(&written), written.size, &again));
    PROMISE(again.count == record.count);
    for (size_t i = 0; i < record.count; i++)
        PROMISE(str_eq(again.items[i].path, record.items[i].path));
}

static void read_headers(struct arena *a, const char *text) {
    struct headers headers = headers_parse(a, text);
    struct headers again = headers_parse(a, headers_text(a, &headers));
    PROMISE(again.count == headers.count && str_eq(again.body, headers.body));
    for (size_t i = 0; i < headers.count; i++)
        PROMISE(str_eq(again.items[i].name, headers.items[i].name));

    struct strlist tags = headers_get_all(a, &headers, "Tag");
    wheel_name_set_tags(a, &(struct wheel_name){"demo", "1.0"}, &tags);
    const char *licence = headers_get(&headers, "License-Expression");
    if (licence)
        spdx_normalize(a, licence, &licence);
}

/* RECORD, METADATA and WHEEL. */
void fuzz_dist_info(struct arena *a, const struct fuzz_input *input) {
    read_record(a, input->text);
    read_headers(a, input->text);
}

void fuzz_requirement(struct arena *a, const struct fuzz_input *input) {
    const char *version = version_normalize(a, input->text);
    PROMISE(!version || str_eq(version_normalize(a, version), version));

    struct requirement read, again;
    if (requirement_parse(a, input->text, &read))
        return;
    const char *written = requirement_text(a, &read);
    PROMISE(!requirement_parse(a, written, &again));
    struct map environment = marker_environment(a, "3.12.1");
    PROMISE(marker_holds(a, read.marker, &environment) ==
            marker_holds(a, again.marker, &environment));
    PROMISE(specifiers_allow(a, &read.specifiers, "2.11.0+cu130") ==
            specifiers_allow(a, &again.specifiers, "2.11.0+cu130"));
    specifiers_allow_release(a, &read.specifiers, "12.8.1");
}

void fuzz_arch(struct arena *a, const struct fuzz_input *input) {
    const char *lower = str_lower(a, input->text);
    if (strstr(lower, "native") || strstr(lower, "auto")) /* they start `nvidia-smi` */
        return;
    struct cuda cuda = {.version = {13}};
    cuda.targets = str_split(a, "75 80 86 89 90 90a 100 100a 100f 103 110 120 120f 121", " ");
    struct arch_list list, again;
    arch_parse(a, input->text, NULL, true, &list);
    if (arch_parse(a, input->text, &cuda, false, &list))
        return;
    PROMISE(!arch_parse(a, arch_list_cmake(a, &list), &cuda, true, &again));
    PROMISE(str_eq(arch_list_text(a, &again), arch_list_text(a, &list)));
}

void fuzz_assembly(struct arena *a, const struct fuzz_input *input) {
    (void)assembler_may_read_files(input->text);
    PROMISE(assembler_may_read_files(str_printf(a, "%s;asm(\".incbin\");", input->text)));
}

/* Whatever the flags, the compiler stays first, and a second pass leaves out nothing more. */
void fuzz_arch_filter(struct arena *a, const struct fuzz_input *input) {
    struct strlist argv = str_split(a, input->text, " ");
    struct arch_changes first = {0}, second = {0};
    if (!argv.count || strstr(input->text, "opt")) /* which could name a file of this machine */
        return;
    struct strlist once = arch_filter_command(a, "86-real;gfx942", &argv, &first);
    PROMISE(once.count && str_eq(once.items[0], argv.items[0]));
    arch_filter_command(a, "86-real;gfx942", &once, &second);
    PROMISE(!second.left_out.count);
}

/* Whatever comes before it, an edge is read whole. */
void fuzz_cmake_edges(struct arena *a, const struct fuzz_input *input) {
    const char *last = "build a$ b | c: RULE d$:e | f || g\n  NAME = h$$\n";
    struct cmake_edges edges = cmake_edges_parse(a, str_printf(a, "%s\n%s", input->text, last));
    PROMISE(edges.count > 0);
    const struct cmake_edge *edge = &edges.items[edges.count - 1];
    PROMISE(str_eq(strlist_join(a, &edge->outputs, ","), "a b,c"));
    PROMISE(str_eq(strlist_join(a, &edge->inputs, ","), "d:e,f"));
    PROMISE(str_eq(map_get(&edge->variables, "NAME"), "h$"));
    struct cmake_edges rest = cmake_edges_parse(a, cmake_edges_without_compiles(a, input->text));
    for (size_t i = 0; i < rest.count; i++)
        PROMISE(!cmake_edge_compiles(&rest.items[i]));
}

/* An entry of either format keeps its name once it is written in pip's. */
void fuzz_lock(struct arena *a, const struct fuzz_input *input) {
    const char *names[] = {"constraints.txt", "pylock.toml"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct lock lock, again;
        if (failed(lock_parse(a, path_join(a, input->scratch, names[i]), input->bytes, input->size,
                              &lock)) ||
            !lock.packages.count)
            continue;
        const struct locked_package *first = &lock.packages.items[0];
        const char *line = locked_line(a, first, true);
        if (succeeded(lock_parse(a, names[0], line, strlen(line), &again)))
            PROMISE(again.packages.count &&
                    str_eq(again.packages.items[0].requirement.name, first->requirement.name));
    }
}

void fuzz_memo(struct arena *a, const struct fuzz_input *input) {
    struct memo memo = {0}, again = {0};
    if (!memo_decode(a, str_dup(a, input->text), strlen(input->text), &memo))
        return;
    struct strbuf text = memo_encode(a, &memo);
    PROMISE(memo_decode(a, text.data, text.size, &again));
    struct digest first = memo_digest(a, &memo), second = memo_digest(a, &again);
    PROMISE(digest_eq(&first, &second) && str_eq(memo.answer, again.answer));
}

/* A checksum guards the stored form, so the input is the parts: a name and a text in turn. */
void fuzz_reply(struct arena *a, const struct fuzz_input *input) {
    struct strlist lines = str_lines(a, input->text);
    struct cache_entry entry = {0};
    struct reply reply, again;
    const struct digest seal = {{1}};
    const char *path = str_printf(a, "%s/reply", input->scratch);
    for (size_t i = 0; i + 1 < lines.count; i += 2)
        cache_entry_add(a, &entry, lines.items[i], lines.items[i + 1], strlen(lines.items[i + 1]));
    if (!reply_from_entry(a, &entry, &reply))
        return;
    reply.result.cpu_seconds = reply.result.wall_seconds = 0; /* the largest do not round-trip */
    PROMISE(succeeded(reply_write(a, &reply, &seal, path)));
    PROMISE(failed(reply_read(a, path, &(struct digest){{2}}, &again)));
    PROMISE(succeeded(reply_read(a, path, &seal, &again)));
    PROMISE(again.result.status == reply.result.status &&
            again.outputs.count == reply.outputs.count);
}

void fuzz_depfile(struct arena *a, const struct fuzz_input *input) {
    struct strlist files = depfile_parse(a, input->text);
    for (size_t i = 0; i < files.count; i++)
        if (str_ends(files.items[i], "\\")) /* which Make's syntax cannot express */
            return;
    struct depfile_request request = {0};
    strlist_add(a, &request.targets, "out.o");
    struct strlist again = depfile_parse(a, depfile_text(a, &request, &files));
    PROMISE(same_words(&again, &files));
}

void fuzz_excerpts(struct arena *a, const struct fuzz_input *input) {
    struct session session = {.dir = input->scratch};
    const char *dir = session_scratch(a, &session);
    PROMISE(!fs_write_unflushed(a, path_join(a, dir, "excerpts"), input->bytes, input->size));
    struct excerpts excerpts = excerpts_load(a, &session);
    size_t size = 0;
    for (size_t i = 0; i < excerpts.known.count; i++) {
        const char *state = excerpts.known.items[i].value;
        size += strlen(state) + strlen(state + strlen(state) + 1);
    }
    PROMISE(size <= input->size);
    PROMISE(!fs_remove_tree(a, dir));
}

static void read_and_write_notes(struct arena *a, const struct fuzz_input *input) {
    struct include_notes notes = include_notes_read(a, input->text, "a.cpp", input->scratch);
    struct strlist files = {0};
    strlist_add(a, &files, "a.cpp");
    strlist_extend(a, &files, &notes.files);
    for (size_t i = 0; i < files.count; i++)
        if (str_ends(files.items[i], "\r")) /* which would become part of the line's end */
            return;
    struct strbuf written = {0};
    include_notes_write(a, &files, &written);
    struct include_notes again =
        include_notes_read(a, strbuf_text(&written), "a.cpp", input->scratch);
    PROMISE(same_words(&again.files, &notes.files) && !*again.rest);
}

/* What `cl -showIncludes` prints in place of a depfile. A note in another language is only known by
 * its naming a file that exists. */
void fuzz_include_notes(struct arena *a, const struct fuzz_input *input) {
    const char *header = path_join(a, input->scratch, "a.h");
    PROMISE(!fs_write(a, header, "", 0));
    read_and_write_notes(a, input);
    os_remove(header);
}

static void read_compile(struct arena *a, const struct strlist *argv) {
    struct command_line line;
    command_line_read(a, command_family(argv->items[0]), argv, &line);
    PROMISE(line.obstacle || (line.source && line.output));
    command_line_add_flags(a, &line, ALL_FLAGS, &(struct strlist){0});
    command_line_has_debug_info(&line);
}

void fuzz_command_line(struct arena *a, const struct fuzz_input *input) {
    struct strlist argv = {0}, again = {0};
    if (!shell_split(a, input->text, &argv) || !argv.count)
        return;
    PROMISE(shell_split(a, shell_join(a, &argv), &again) && same_words(&again, &argv));
    read_compile(a, &argv);
}

/* A command line or a response file, as Windows quotes them. */
void fuzz_windows_line(struct arena *a, const struct fuzz_input *input) {
    bool is_utf16 = str_starts(input->text, "\xff\xfe");
    const char *text =
        is_utf16 ? windows_text_from_utf16(a, input->bytes, input->size) : input->text;
    struct strlist argv = windows_split(a, str_after_bom(text));
    const char *joined = windows_join(a, &argv);
    struct strlist from_file = windows_split(a, joined);
    struct strlist from_process = windows_split_command_line(a, joined);
    PROMISE(same_words(&from_file, &argv) && same_words(&from_process, &argv));
    if (argv.count)
        read_compile(a, &argv);
}

/* No text before an address keeps its password from being hidden. */
void fuzz_secrets(struct arena *a, const struct fuzz_input *input) {
    str_without_secrets(a, input->text);
    const char *text = str_printf(a, "%s https://me:word@host/", input->text);
    PROMISE(str_ends(str_without_secrets(a, text), " https://****@host/"));
}

/* The last line that matches decides, whatever comes before it. */
void fuzz_gitignore(struct arena *a, const struct fuzz_input *input) {
    struct strlist lines = str_lines(a, input->text);
    bool ignored = false;
    PROMISE(gitignore_decides(&lines, "a/b.pem", false, &ignored) || !ignored);
    strlist_add(a, &lines, "*.pem");
    PROMISE(gitignore_decides(&lines, "a/b.pem", false, &ignored) && ignored);
}

void fuzz_mentions(struct arena *a, const struct fuzz_input *input) {
    const char *text = str_printf(a, "%s\n#include \"last.h\"", input->text);
    struct strlist words = mentions_in(a, "a.cu", text);
    PROMISE(strlist_has(&words, "last.h"));
    mentions_in(a, "CMakeLists.txt", input->text);
    PROMISE(mentions_height(a, "setup.py", str_printf(a, "%s\n'../../a.c'", input->text)) >= 2);
}

/* Preprocessed C++, which also stands for what cicc emitted. A variable's value always counts. */
void fuzz_same_program(struct arena *a, const struct fuzz_input *input) {
    struct strbuf first = {0}, second = {0};
    strbuf_addf(a, &first, "# 1 \"own.cu\"\nint own = 1;\n%s", input->text);
    strbuf_addf(a, &second, "# 1 \"own.cu\"\nint own = 2;\n%s", input->text);
    struct device_program program;
    if (device_source_read(a, input->text, &first, "/", &(struct path_map){0}, &program))
        PROMISE(device_lines_remain(a, strbuf_text(&program.line_hashes), &first));
    device_lines_remain(a, input->text, &first);
    same_program_doubt(a, &first, &first, emitted_lines_read(a, input->text));
    PROMISE(same_program_doubt(a, &first, &second, ""));
}

/* PTX, and after a NUL the preprocessed text that it came from, in which no line has moved. */
void fuzz_ptx_lines(struct arena *a, const struct fuzz_input *input) {
    size_t size = strlen(input->text), rest = size < input->size ? input->size - size - 1 : 0;
    const char *source = str_slice(a, input->bytes + input->size - rest, rest);
    const struct path_map names = {0};
    struct strbuf landmarks = {0};
    struct ptx_lines lines;
    struct tokens text;
    if (!ptx_lines_read(a, input->text, &lines))
        return;
    PROMISE(str_eq(ptx_lines_move(a, &lines, lines.places.items).data, input->text));
    if (!tokens_read(a, source, rest, &text) ||
        !landmarks_take(a, &lines, &text, &names, &landmarks))
        return;
    const struct place *found = landmarks_find(a, &lines, &text, &names, &landmarks);
    PROMISE(found && str_eq(ptx_lines_move(a, &lines, found).data, input->text));
}

/* A compiler's assembly never differs from itself. */
void fuzz_listing(struct arena *a, const struct fuzz_input *input) {
    struct strlist differences = {0};
    listings_compare(a, input->text, input->text, &differences);
    PROMISE(!differences.count);
    listings_compare(a, input->text, input->text + strlen(input->text) / 2, &differences);
}

/* Preprocessed C++. Whatever comes before it, a declaration of the program's own must be written.
 * Text that enters no header loses no token, except with an empty namespace or linkage block. */
void fuzz_complaints(struct arena *a, const struct fuzz_input *input) {
    struct complaints all = complaints_read(a, input->text);
    for (size_t i = 0; i < all.count; i++)
        PROMISE(all.items[i].offset < strlen(input->text) && all.items[i].file);
}

static const char *answer_yes(void *context, const struct pp_question *question) {
    (void)context;
    return question->setting ? "define __AVX__ 1\n" : "1";
}

void fuzz_preprocess(struct arena *a, const struct fuzz_input *input) {
    struct pp_dialect dialect = {14, "#define __GNUC__ 14\n", "", .ask = answer_yes};
    struct pp_request request = {&dialect, path_join(a, input->scratch, "main.cpp"),
                                 .inputs = &(struct memo){0}, .inputs_arena = a};
    struct strbuf text = {0};
    VEC_ADD(a, &dialect.folders)->path = input->scratch;
    PROMISE(succeeded(fs_write_unflushed(a, request.source, input->bytes, input->size)));
    if (!preprocess(a, &request, &text))
        PROMISE(strlen(text.data) == text.size &&
                !preprocessed_difference(a, text.data, text.data));
}

/* What is read without damage can be written, and read again. */
void fuzz_recorded_macros(struct arena *a, const struct fuzz_input *input) {
    struct preprocessor *p = ARENA_NEW(a, struct preprocessor);
    struct pp_reader reader = {input->bytes, input->bytes + input->size};
    struct strbuf written = {""};
    p->arena = a;
    pp_macros_take(p, &reader);
    if (reader.is_damaged)
        return;
    for (size_t i = 0; i < p->macros.count; i++) {
        const struct map_entry *entry = &p->macros.items[i];
        pp_macro_put(a, &written, entry->key, entry->key_size, entry->value);
    }
    reader = (struct pp_reader){written.data, written.data + written.size};
    pp_macros_take(p, &reader);
    PROMISE(!reader.is_damaged);
}

void fuzz_narrow(struct arena *a, const struct fuzz_input *input) {
    const char *own = "inline void own_and_unused() {}";
    /* The input may leave a literal or a declaration open. The blank line and the semicolon end
     * them, unless it is a raw string. */
    bool may_swallow_own = strstr(input->text, "R\"") != NULL;
    const char *text = str_printf(a, "%s\n\n# 1 \"own.cpp\"\n;\n%s\n", input->text, own);
    bool enters_headers = *input->text && strchr(input->text + 1, '#');
    bool may_shrink = enters_headers || strstr(text, "namespace") || strstr(text, "extern");
    for (enum level level = LEVEL_TIGHT; level < LEVEL_UNTOUCHED; level++) {
        struct narrowed narrowed;
        /* Only the bare input lets the sanitizers see a text that ends in mid-token. */
        narrow_text(a, input->text, strlen(input->text), level, STUBS_HOST, &narrowed);
        if (!narrow_text(a, text, strlen(text), level, STUBS_IDLE, &narrowed))
            continue;
        PROMISE(may_swallow_own || strstr(narrowed.text.data, own));
        PROMISE(may_shrink || narrowed.tokens_after == narrowed.tokens_before);
    }
}
