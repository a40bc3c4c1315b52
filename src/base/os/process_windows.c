#include "base/os/win32.h"

#include "base/os/shared.h"
#include "base/os/trace.h"
#include "base/path.h"
#include "base/windows_words.h"

#include <inttypes.h>
#include <psapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* From a command to the four texts that `CreateProcessW` takes. */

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

/* Windows wants the environment block sorted. */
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

static struct error *win32_prepare_launch(struct arena *a, const struct os_command *command,
                                          struct win32_launch *out) {
    struct strlist env = shared_environment_with(a, os_environment(a), &command->env), words = {0},
                   rest = {0};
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

/* Each child runs in a job object, which the system ends, with all descendants, if we die. */

enum { PIPE_BYTES = 64 * 1024, STREAM_COUNT = 3, TIMED_OUT_STATUS = 128 + 9 };

#define OUT_OF_MEMORY_STATUS 0xC0000017u
#define OUT_OF_COMMIT_STATUS 0xC000012Du

/* Our end of a pipe. Only a named pipe can be read without blocking. */
struct reader {
    HANDLE pipe; /* NULL once it has ended */
    OVERLAPPED request;
    struct strbuf *into;
    char chunk[PIPE_BYTES];
};

struct child {
    HANDLE job, process;
    HANDLE streams[STREAM_COUNT]; /* its own, which it inherits; any may be NULL */
    struct reader readers[2];
};

uint64_t os_process_id(void) {
    return GetCurrentProcessId();
}

static void close_handle(HANDLE *handle) {
    if (*handle)
        CloseHandle(*handle);
    *handle = NULL;
}

static HANDLE open_inheritable(const wchar_t *path, DWORD access) {
    SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
    HANDLE handle =
        CreateFileW(path, access | FILE_READ_ATTRIBUTES, FILE_SHARE_READ | FILE_SHARE_WRITE,
                    &inherited, OPEN_EXISTING, 0, NULL);
    return handle == INVALID_HANDLE_VALUE ? NULL : handle;
}

static HANDLE copy_inheritable(HANDLE handle) {
    HANDLE self = GetCurrentProcess(), copy = NULL;
    return handle && handle != INVALID_HANDLE_VALUE &&
                   DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS)
               ? copy
               : NULL;
}

/* Gives the child's end, or NULL. */
static HANDLE open_pipe(struct arena *a, struct reader *reader, struct strbuf *into) {
    const wchar_t *name =
        win32_wide(a, str_printf(a, "\\\\.\\pipe\\warpwheel-%016" PRIx64, os_random()));
    HANDLE pipe = CreateNamedPipeW(
        name, PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
        PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, PIPE_BYTES, PIPE_BYTES, 0, NULL);
    if (pipe == INVALID_HANDLE_VALUE)
        return NULL;
    reader->pipe = pipe;
    reader->into = into;
    reader->request.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL);
    return reader->request.hEvent ? open_inheritable(name, GENERIC_WRITE) : NULL;
}

static bool open_streams(struct arena *a, enum os_output output, struct child *child,
                         struct os_result *result) {
    HANDLE *streams = child->streams;
    streams[0] = output == OS_OUTPUT_INHERIT ? copy_inheritable(GetStdHandle(STD_INPUT_HANDLE))
                                             : open_inheritable(L"NUL", GENERIC_READ);
    if (output == OS_OUTPUT_INHERIT) {
        streams[1] = copy_inheritable(GetStdHandle(STD_OUTPUT_HANDLE));
        streams[2] = copy_inheritable(GetStdHandle(STD_ERROR_HANDLE));
        return true;
    }
    streams[1] = open_pipe(a, &child->readers[0], &result->out);
    if (streams[1])
        streams[2] = output == OS_OUTPUT_MERGE ? copy_inheritable(streams[1])
                                               : open_pipe(a, &child->readers[1], &result->err);
    return streams[2] != NULL;
}

/* The child inherits its three streams and nothing else: not the pipes of another thread's child,
 * which it would keep open. */
static bool create_suspended(struct arena *a, const struct win32_launch *launch,
                             const struct child *child, PROCESS_INFORMATION *created) {
    HANDLE inherited[STREAM_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (child->streams[i])
            inherited[count++] = child->streams[i];
    STARTUPINFOEXW startup = {0};
    startup.StartupInfo.cb = sizeof startup;
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdInput = child->streams[0];
    startup.StartupInfo.hStdOutput = child->streams[1];
    startup.StartupInfo.hStdError = child->streams[2];
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    startup.lpAttributeList = arena_alloc(a, size);
    if (!InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size))
        return false;
    DWORD flags = CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
    /* With no console to share, the child would open a window of its own. */
    if (!GetConsoleOutputCP())
        flags |= CREATE_NO_WINDOW;
    bool is_created =
        (!count ||
         UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                   inherited, count * sizeof *inherited, NULL, NULL)) &&
        CreateProcessW(launch->program, launch->line, NULL, NULL, count > 0, flags,
                       launch->environment, launch->cwd, &startup.StartupInfo, created);
    DeleteProcThreadAttributeList(startup.lpAttributeList);
    return is_created;
}

static bool limit_job(HANDLE job, DWORD flags) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    return SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

static bool start(struct arena *a, const struct win32_launch *launch, struct child *child) {
    PROCESS_INFORMATION created;
    child->job = CreateJobObjectW(NULL, NULL);
    if (!child->job || !limit_job(child->job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE) ||
        !create_suspended(a, launch, child, &created))
        return false;
    child->process = created.hProcess;
    /* Some sandboxes refuse; the child then still gets the console's Ctrl-C. */
    AssignProcessToJobObject(child->job, child->process);
    win32_watch_job(child->job);
    ResumeThread(created.hThread);
    CloseHandle(created.hThread);
    return true;
}

static void request_chunk(struct reader *reader) {
    if (reader->pipe &&
        !ReadFile(reader->pipe, reader->chunk, sizeof reader->chunk, NULL, &reader->request) &&
        GetLastError() != ERROR_IO_PENDING)
        close_handle(&reader->pipe);
}

/* False if the request is still open. */
static bool take_chunk(struct arena *a, struct reader *reader, bool waits) {
    DWORD count = 0;
    if (GetOverlappedResult(reader->pipe, &reader->request, &count, waits))
        strbuf_add_bytes(a, reader->into, reader->chunk, count);
    else if (GetLastError() == ERROR_IO_INCOMPLETE)
        return false;
    else
        close_handle(&reader->pipe);
    return true;
}

/* False if a tick passed in silence. */
static bool read_ready(struct arena *a, struct reader *readers) {
    HANDLE events[2];
    DWORD count = 0;
    for (size_t i = 0; i < 2; i++)
        if (readers[i].pipe)
            events[count++] = readers[i].request.hEvent;
    if (WaitForMultipleObjects(count, events, FALSE, (DWORD)(TICK_SECONDS * 1000)) >= count)
        return false;
    for (size_t i = 0; i < 2; i++)
        if (readers[i].pipe && take_chunk(a, &readers[i], false))
            request_chunk(&readers[i]);
    return true;
}

static void collect_output(struct arena *a, const struct os_command *command, struct child *child,
                           struct os_result *result) {
    struct reader *readers = child->readers;
    struct watch watch = watch_begin(command, result);
    request_chunk(&readers[0]);
    request_chunk(&readers[1]);
    while ((readers[0].pipe || readers[1].pipe) && !result->timed_out) {
        /* A daemon that the child left behind may hold the pipes for ever. */
        bool was_gone = WaitForSingleObject(child->process, 0) == WAIT_OBJECT_0;
        if (!read_ready(a, readers) && was_gone)
            break;
        watch_update(&watch);
    }
    if (result->timed_out) {
        TerminateJobObject(child->job, TIMED_OUT_STATUS);
        TerminateProcess(child->process, TIMED_OUT_STATUS);
    }
    /* An open request would write into the chunk after it is gone. */
    for (size_t i = 0; i < 2; i++)
        if (readers[i].pipe) {
            CancelIo(readers[i].pipe);
            take_chunk(a, &readers[i], true);
        }
    watch_end(&watch);
}

static uint64_t larger(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

/* The job object's figures cover the descendants. Without a job object, the child's own are used.
 */
static void measure(const struct child *child, struct os_result *result) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job_memory = {0};
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION job_time = {0};
    PROCESS_MEMORY_COUNTERS memory = {0};
    FILETIME unused, kernel = {0}, user = {0};
    QueryInformationJobObject(child->job, JobObjectExtendedLimitInformation, &job_memory,
                              sizeof job_memory, NULL);
    QueryInformationJobObject(child->job, JobObjectBasicAccountingInformation, &job_time,
                              sizeof job_time, NULL);
    GetProcessMemoryInfo(child->process, &memory, sizeof memory);
    GetProcessTimes(child->process, &unused, &unused, &kernel, &user);
    result->peak_memory = larger(job_memory.PeakProcessMemoryUsed, memory.PeakWorkingSetSize);
    uint64_t ticks =
        larger((uint64_t)(job_time.TotalUserTime.QuadPart + job_time.TotalKernelTime.QuadPart),
               win32_ticks(kernel) + win32_ticks(user));
    result->cpu_seconds = (double)ticks / 1e7;
}

static void reap(const struct child *child, struct os_result *result) {
    DWORD status = 127;
    WaitForSingleObject(child->process, INFINITE);
    win32_forget_job(child->job);
    GetExitCodeProcess(child->process, &status);
    result->status = (int)status;
    result->killed = status == OUT_OF_MEMORY_STATUS || status == OUT_OF_COMMIT_STATUS;
    measure(child, result);
    /* Servers that the child started, such as mspdbsrv and sccache, serve other compiles too. */
    limit_job(child->job, 0);
}

static struct error *run_child(struct arena *a, struct arena *scratch,
                               const struct os_command *command, struct os_result *result) {
    struct win32_launch launch;
    TRY(error_copy(a, win32_prepare_launch(scratch, command, &launch)));
    struct child *child = ARENA_NEW(scratch, struct child);
    struct error *err =
        open_streams(scratch, command->output, child, result) && start(scratch, &launch, child)
            ? NULL
            : win32_error(a, "run", command->argv.items[0]);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        close_handle(&child->streams[i]);
    if (!err) {
        collect_output(a, command, child, result);
        reap(child, result);
    }
    for (size_t i = 0; i < ARRAY_LEN(child->readers); i++) {
        close_handle(&child->readers[i].pipe);
        close_handle(&child->readers[i].request.hEvent);
    }
    close_handle(&child->process);
    close_handle(&child->job);
    return err;
}

struct error *os_run(struct arena *a, const struct os_command *command, struct os_result *result) {
    struct arena scratch = {0};
    double started = os_seconds();
    *result = (struct os_result){0};
    struct error *err = run_child(a, &scratch, command, result);
    result->wall_seconds = os_seconds() - started;
    arena_free(&scratch);
    return err;
}

struct error *os_become(struct arena *a, const struct strlist *argv) {
    struct os_result result;
    fflush(NULL);
    TRY(os_run(a, &(struct os_command){.argv = *argv, .output = OS_OUTPUT_INHERIT}, &result));
    exit(result.status);
}

struct error *os_trace(struct arena *a, const struct strlist *argv, const struct os_tracer *tracer,
                       int *status) {
    (void)tracer;
    *status = 127;
    return os_become(a, argv);
}
