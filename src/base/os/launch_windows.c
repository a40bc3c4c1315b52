/* From a command to the four texts that `CreateProcessW` takes. */
#include "base/os/win32.h"

#include "base/os/shared.h"
#include "base/path.h"
#include "base/windows_words.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { LONGEST_LINE = 32766 };

static char *with_suffix(struct arena *a, const char *path) {
    static const char *const suffixes[] = {"", ".exe", ".com", ".bat", ".cmd"};
    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        char *candidate = str_printf(a, "%s%s", path, suffixes[i]);
        struct os_stat stat = os_stat(candidate);
        if (stat.kind == OS_FILE && stat.executable)
            return path_from_native(a, candidate);
    }
    return NULL;
}

static bool has_folder(const char *program) {
    return path_base(program) != program;
}

/* Unlike cmd.exe, this never looks in the current folder, which may be a stranger's project. */
char *os_find_program(struct arena *a, const char *program, const char *search_path) {
    if (has_folder(program))
        return with_suffix(a, program);
    struct strlist dirs = path_list_split(a, search_path);
    char *path = NULL;
    for (size_t i = 0; !path && i < dirs.count; i++)
        path = with_suffix(a, path_join(a, dirs.items[i], program));
    return path;
}

static struct error *locate(struct arena *a, const struct os_command *command,
                            const struct strlist *env, const char **path) {
    const char *program = command->argv.items[0];
    bool is_named = has_folder(program);
    *path =
        os_find_program(a, is_named && command->cwd ? path_join(a, command->cwd, program) : program,
                        shared_variable(env, "PATH"));
    if (*path)
        return NULL;
    return error_new(a, "cannot run `%s`: %s", program,
                     !is_named                            ? "it is not on `PATH`"
                     : os_stat(program).kind == OS_ABSENT ? "no such file or directory"
                                                          : "it is not a Windows program");
}

static int compare_names(const void *left, const void *right) {
    const wchar_t *x = *(const wchar_t *const *)left, *y = *(const wchar_t *const *)right;
    return CompareStringOrdinal(x, (int)wcscspn(x, L"="), y, (int)wcscspn(y, L"="), TRUE) -
           CSTR_EQUAL;
}

/* The system wants it sorted. */
static wchar_t *environment_block(struct arena *a, const struct strlist *env) {
    wchar_t **entries = arena_array(a, env->count + 1, sizeof *entries);
    size_t count = 2;
    for (size_t i = 0; i < env->count; i++) {
        entries[i] = win32_wide(a, env->items[i]);
        count += wcslen(entries[i]) + 1;
    }
    qsort(entries, env->count, sizeof *entries, compare_names);
    wchar_t *block = arena_array(a, count, sizeof *block), *end = block;
    for (size_t i = 0; i < env->count; i++) {
        size_t length = wcslen(entries[i]) + 1;
        memcpy(end, entries[i], length * sizeof *end);
        end += length;
    }
    return block;
}

static const char *command_interpreter(struct arena *a) {
    wchar_t dir[MAX_PATH + 1] = L"";
    GetSystemDirectoryW(dir, MAX_PATH);
    return path_join(a, win32_narrow(a, dir), "cmd.exe");
}

struct error *win32_prepare_launch(struct arena *a, const struct os_command *command,
                                   struct win32_launch *out) {
    struct strlist env = shared_environment_with(a, &command->env), words = {0}, rest = {0};
    const char *program = command->argv.items[0], *path = NULL;
    TRY(locate(a, command, &env, &path));
    strlist_add_array(a, &rest, command->argv.items + 1);
    const char *arguments =
        command->is_verbatim ? strlist_join(a, &rest, " ") : windows_join(a, &rest);
    if (str_eq_nocase(path_extension(path), ".bat") ||
        str_eq_nocase(path_extension(path), ".cmd")) {
        strlist_add(a, &words, os_absolute_path(a, path));
        strlist_extend(a, &words, &rest);
        arguments = windows_batch_arguments(a, &words);
        path = command_interpreter(a);
    }
    if (!arguments)
        return error_new(a, "cannot run `%s`: a batch file cannot take a line break", program);
    out->program = win32_plain_path(a, path);
    out->line =
        win32_wide(a, str_printf(a, "%s%s%s", windows_quote(a, win32_narrow(a, out->program)),
                                 *arguments ? " " : "", arguments));
    if (wcslen(out->line) > LONGEST_LINE)
        return error_new(a, "cannot run `%s`: its arguments are longer than Windows allows",
                         program);
    out->environment = environment_block(a, &env);
    out->cwd = command->cwd ? win32_plain_path(a, command->cwd) : NULL;
    return NULL;
}
