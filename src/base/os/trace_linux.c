/* Tracing by ptrace. A seccomp filter would stop a process less often, but it cannot be taken off a
 * server that the program leaves running. */
#include "base/os/posix.h"

#include "base/os/trace.h"
#include "base/path.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#endif

/* From Linux 5.3 on, and missing from older headers. The numbers are those of every processor. */
enum { GET_SYSCALL_INFO = 0x420e, SYSCALL_ENTRY = 1 };
enum { CALL_IO_URING_SETUP = 425, CALL_OPENAT2 = 437, CALL_FACCESSAT2 = 439 };
struct syscall_info {
    uint8_t stage;
    uint32_t architecture;
    uint64_t instruction, stack, number, arguments[6];
};

enum { NONE = -1, PAGE = 4096 };

/* The calls that take a path, with the places of their arguments. */
static const struct path_call {
    uint64_t number;
    enum os_access access;
    int folder, path, flags;
} path_calls[] = {
    {SYS_openat, OS_ACCESS_READ, 0, 1, 2},         {CALL_OPENAT2, OS_ACCESS_READ, 0, 1, NONE},
    {SYS_newfstatat, OS_ACCESS_READ, 0, 1, NONE},  {SYS_statx, OS_ACCESS_READ, 0, 1, NONE},
    {SYS_faccessat, OS_ACCESS_READ, 0, 1, NONE},   {CALL_FACCESSAT2, OS_ACCESS_READ, 0, 1, NONE},
    {SYS_readlinkat, OS_ACCESS_READ, 0, 1, NONE},  {SYS_execve, OS_ACCESS_READ, NONE, 0, NONE},
    {SYS_chdir, OS_ACCESS_READ, NONE, 0, NONE},    {SYS_renameat, OS_ACCESS_WRITE, 2, 3, NONE},
    {SYS_renameat2, OS_ACCESS_WRITE, 2, 3, NONE},  {SYS_linkat, OS_ACCESS_WRITE, 2, 3, NONE},
    {SYS_symlinkat, OS_ACCESS_WRITE, 1, 2, NONE},  {SYS_utimensat, OS_ACCESS_WRITE, 0, 1, NONE},
    {SYS_fchmodat, OS_ACCESS_WRITE, 0, 1, NONE},   {SYS_linkat, OS_ACCESS_READ, 0, 1, NONE},
#if defined(SYS_open)
    {SYS_open, OS_ACCESS_READ, NONE, 0, 1},        {SYS_stat, OS_ACCESS_READ, NONE, 0, NONE},
    {SYS_lstat, OS_ACCESS_READ, NONE, 0, NONE},    {SYS_access, OS_ACCESS_READ, NONE, 0, NONE},
    {SYS_readlink, OS_ACCESS_READ, NONE, 0, NONE}, {SYS_creat, OS_ACCESS_WRITE, NONE, 0, NONE},
    {SYS_rename, OS_ACCESS_WRITE, NONE, 1, NONE},  {SYS_link, OS_ACCESS_WRITE, NONE, 1, NONE},
    {SYS_symlink, OS_ACCESS_WRITE, NONE, 1, NONE}, {SYS_chmod, OS_ACCESS_WRITE, NONE, 0, NONE},
#endif
};

/* A thread. Its first stop may come before its parent has told of it, and it then waits. */
struct task {
    pid_t id;
    void *tag;
    bool is_waiting;
};

struct trace {
    struct arena *a;
    const struct os_tracer *tracer;
    pid_t first;
    VEC(struct task) tasks;
};

static long request(int what, pid_t id, uintptr_t address, uintptr_t data) {
    return syscall(SYS_ptrace, what, id, address, data);
}

static struct task *find_task(struct trace *trace, pid_t id) {
    for (size_t i = 0; i < trace->tasks.count; i++)
        if (trace->tasks.items[i].id == id)
            return &trace->tasks.items[i];
    return NULL;
}

static void forget_task(struct trace *trace, struct task *task) {
    *task = trace->tasks.items[--trace->tasks.count];
}

static void resume(const struct task *task, int signal) {
    request(task->tag ? PTRACE_SYSCALL : PTRACE_CONT, task->id, 0, (uintptr_t)signal);
}

static void tell(const struct trace *trace, const struct task *task, enum os_access access,
                 const char *path) {
    trace->tracer->on_access(trace->tracer->context, task->tag, path ? access : OS_ACCESS_UNKNOWN,
                             path);
}

static char *link_of(struct arena *a, pid_t id, const char *name) {
    return os_read_link(a, str_printf(a, "/proc/%d/%s", id, name));
}

static char *path_of_descriptor(struct arena *a, pid_t id, int descriptor) {
    return link_of(a, id, descriptor == AT_FDCWD ? "cwd" : str_printf(a, "fd/%d", descriptor));
}

/* Gives what could be read before the mapping ended, which may be nothing. */
static char *read_memory(struct arena *a, pid_t id, uint64_t address, size_t size) {
    char *bytes = arena_array(a, size + 1, 1);
    int memory = open(str_printf(a, "/proc/%d/mem", id), O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return NULL;
    ssize_t count = pread(memory, bytes, size, (off_t)address);
    bytes[count > 0 ? count : 0] = '\0';
    close(memory);
    return bytes;
}

/* False if the program would lose its rights by being traced. */
static bool take_path(struct arena *a, const struct trace *trace, const struct task *task,
                      const struct path_call *call, const uint64_t *arguments) {
    const char *path = read_memory(a, task->id, arguments[call->path], PAGE);
    if (path && !*path)
        return true;
    if (path && !path_is_absolute(path)) {
        int folder = call->folder == NONE ? AT_FDCWD : (int)arguments[call->folder];
        const char *dir = path_of_descriptor(a, task->id, folder);
        path = dir ? path_join(a, dir, path) : NULL;
    }
    uint64_t flags = call->flags == NONE ? O_RDONLY : arguments[call->flags];
    if ((flags & O_ACCMODE) != O_RDONLY)
        tell(trace, task, OS_ACCESS_WRITE, path);
    if ((flags & O_ACCMODE) != O_WRONLY)
        tell(trace, task, call->access, path);
    struct stat info;
    return call->number != SYS_execve || !path || stat(path, &info) != 0 ||
           !(info.st_mode & (S_ISUID | S_ISGID));
}

/* A server may read anything on the task's behalf. The system's own, for names and logs, do not. */
static bool is_for_server(struct arena *a, pid_t id, uint64_t address) {
    struct sockaddr_un local = {AF_INET};
    const char *bytes = read_memory(a, id, address, sizeof local);
    if (bytes)
        memcpy(&local, bytes, sizeof local);
    if (local.sun_family != AF_UNIX)
        return local.sun_family == AF_INET || local.sun_family == AF_INET6;
    static const char *const harmless[] = {"/**/nscd/socket", "/run/systemd/**", "/var/lib/sss/**",
                                           "/dev/log", NULL};
    return !path_matches_any(harmless, bytes + offsetof(struct sockaddr_un, sun_path));
}

/* False if following the task any further is of no use, or would be in its way. */
static bool take_call(struct arena *a, const struct trace *trace, const struct task *task) {
    struct syscall_info info = {0};
    if (request(GET_SYSCALL_INFO, task->id, sizeof info, (uintptr_t)&info) < 0)
        return errno == ESRCH;
    if (info.stage != SYSCALL_ENTRY)
        return true;
    if (info.architecture != OWN_ARCHITECTURE || info.number == SYS_ptrace ||
        info.number == CALL_IO_URING_SETUP)
        return false;
    if (info.number == SYS_connect)
        return !is_for_server(a, task->id, info.arguments[1]);
    if (info.number == SYS_getdents64)
        tell(trace, task, OS_ACCESS_LIST, path_of_descriptor(a, task->id, (int)info.arguments[0]));
    for (size_t i = 0; i < ARRAY_LEN(path_calls); i++)
        if (path_calls[i].number == info.number &&
            !take_path(a, trace, task, &path_calls[i], info.arguments))
            return false;
    return true;
}

static const char *last_word_of(struct arena *a, pid_t id) {
    struct strbuf words = {0};
    char chunk[PAGE];
    int file = open(str_printf(a, "/proc/%d/cmdline", id), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return "";
    for (ssize_t count; (count = read(file, chunk, sizeof chunk)) > 0;)
        strbuf_add_bytes(a, &words, chunk, (size_t)count);
    close(file);
    const char *end = words.size ? memrchr(words.data, '\0', words.size - 1) : NULL;
    return end ? end + 1 : "";
}

/* False if the task is to be left alone. The kernel opens a script's interpreter by itself. */
static bool take_start(struct arena *a, const struct trace *trace, struct task *task) {
    const char *program = link_of(a, task->id, "exe"), *cwd = link_of(a, task->id, "cwd");
    if (task->id != trace->first) {
        struct os_start start = {program ? program : "", last_word_of(a, task->id), cwd ? cwd : ""};
        task->tag = trace->tracer->on_start(trace->tracer->context, task->tag, &start);
    }
    if (task->tag)
        tell(trace, task, OS_ACCESS_READ, program);
    return task->tag || task->id == trace->first;
}

static void take_child(struct trace *trace, struct task parent) {
    unsigned long id = 0;
    if (request(PTRACE_GETEVENTMSG, parent.id, 0, (uintptr_t)&id) == 0) {
        struct task child = {(pid_t)id, parent.tag}, *known = find_task(trace, child.id);
        if (known && known->is_waiting)
            resume(&child, 0);
        *(known ? known : VEC_ADD(trace->a, &trace->tasks)) = child;
    }
    resume(&parent, 0);
}

static void take_stop(struct arena *a, struct trace *trace, struct task *task, int status) {
    enum { SYSCALL_STOP = SIGTRAP | 0x80, EVENT_STOP = 128 };
    int signal = WSTOPSIG(status), event = status >> 16;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) {
        take_child(trace, *task);
    } else if (event == EVENT_STOP && signal != SIGTRAP) {
        request(PTRACE_LISTEN, task->id, 0, 0); /* It stays stopped, as it would without us. */
    } else if (signal == SYSCALL_STOP ? take_call(a, trace, task)
                                      : event != PTRACE_EVENT_EXEC || take_start(a, trace, task)) {
        resume(task, event || signal == SYSCALL_STOP ? 0 : signal);
    } else {
        if (task->tag)
            tell(trace, task, OS_ACCESS_UNKNOWN, NULL);
        request(PTRACE_DETACH, task->id, 0, 0);
        forget_task(trace, task);
    }
}

/* What the first process leaves running is set free when we exit. */
static int follow(struct trace *trace) {
    for (;;) {
        int status;
        pid_t id = waitpid(-1, &status, __WALL);
        if (id < 0 && errno != EINTR)
            return 127;
        if (id < 0)
            continue;
        if (id == trace->first && !WIFSTOPPED(status))
            return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        struct task *task = find_task(trace, id);
        struct arena scratch = {0};
        if (task && WIFSTOPPED(status))
            take_stop(&scratch, trace, task, status);
        else if (task)
            forget_task(trace, task);
        else if (WIFSTOPPED(status))
            *VEC_ADD(trace->a, &trace->tasks) = (struct task){id, .is_waiting = true};
        arena_free(&scratch);
    }
}

/* LeakSanitizer traces its own process, and fails it if it cannot. */
static void become_traced(struct arena *a, const struct strlist *argv, const int gate[2]) {
    char byte;
    const char *own = os_env("LSAN_OPTIONS");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    close(gate[1]);
    os_set_env("LSAN_OPTIONS", str_printf(a, "%s detect_leaks=0", own ? own : ""));
    if (read(gate[0], &byte, 1) == 1) {
        const char *why = str_printf(a, "%s\n", error_text(a, os_become(a, argv)));
        _exit(write(STDERR_FILENO, why, strlen(why)) < 0 ? 126 : 127);
    }
    _exit(0);
}

struct error *os_trace(struct arena *a, const struct strlist *argv, const struct os_tracer *tracer,
                       int *status) {
    int gate[2];
    pid_t first = posix_open_pipe(gate) ? fork() : -1;
    if (first < 0)
        return posix_error(a, "run", argv->items[0]);
    if (first == 0)
        become_traced(a, argv, gate);
    bool is_traced = request(PTRACE_SEIZE, first, 0,
                             PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                                 PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE) == 0 &&
                     write(gate[1], "", 1) == 1;
    close(gate[0]);
    close(gate[1]);
    if (!is_traced) {
        waitpid(first, NULL, 0);
        return os_become(a, argv);
    }
    struct trace trace = {a, tracer, first};
    *VEC_ADD(a, &trace.tasks) = (struct task){first, tracer->first_tag};
    *status = follow(&trace);
    return NULL;
}
