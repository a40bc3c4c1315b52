#include "base/os/posix.h"

#include "base/path.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_SECONDS 0.2

uint64_t os_process_id(void) {
    return (uint64_t)getpid();
}

static bool is_program(const char *path) {
    return os_stat(path).kind == OS_FILE && access(path, X_OK) == 0;
}

char *os_find_program(struct arena *a, const char *program, const char *search_path) {
    if (strchr(program, '/'))
        return is_program(program) ? str_dup(a, program) : NULL;
    struct strlist dirs = str_split(a, search_path ? search_path : "/usr/bin:/bin", ":");
    for (size_t i = 0; i < dirs.count; i++) {
        char *path = path_join(a, dirs.items[i], program);
        if (is_program(path))
            return path;
    }
    return NULL;
}

static bool is_changed_from(const struct strlist *changes, size_t first, const char *entry) {
    size_t length = strcspn(entry, "=");
    for (size_t i = first; i < changes->count; i++)
        if (strcspn(changes->items[i], "=") == length && !strncmp(changes->items[i], entry, length))
            return true;
    return false;
}

static struct strlist child_environment(struct arena *a, const struct strlist *changes) {
    struct strlist env = {0};
    for (char **entry = environ; *entry; entry++)
        if (!is_changed_from(changes, 0, *entry))
            strlist_add(a, &env, *entry);
    for (size_t i = 0; i < changes->count; i++)
        if (strchr(changes->items[i], '=') && !is_changed_from(changes, i + 1, changes->items[i]))
            strlist_add(a, &env, changes->items[i]);
    return env;
}

static const char *locate(struct arena *a, const char *program, const struct strlist *env) {
    const char *search_path = NULL;
    if (strchr(program, '/'))
        return program;
    for (size_t i = 0; i < env->count && !search_path; i++)
        search_path = str_after(env->items[i], "PATH=");
    return os_find_program(a, program, search_path);
}

/* Each is a read end and a write end, or -1. `failure` carries `errno` if the start fails. */
struct pipes {
    int out[2], err[2], failure[2];
};

static void close_end(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void close_ends(struct pipes *pipes, int end) {
    close_end(&pipes->out[end]);
    close_end(&pipes->err[end]);
    close_end(&pipes->failure[end]);
}

static bool open_pipes(struct pipes *pipes, enum os_output output) {
    return !pipe2(pipes->failure, O_CLOEXEC) &&
           (output > OS_OUTPUT_MERGE || !pipe2(pipes->out, O_CLOEXEC)) &&
           (output != OS_OUTPUT_CAPTURE || !pipe2(pipes->err, O_CLOEXEC));
}

static _Noreturn void become_child(const struct os_command *command, const char *path,
                                   const struct strlist *env, const struct pipes *pipes) {
    if (command->output != OS_OUTPUT_INHERIT) {
        int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
        if (nothing >= 0)
            dup2(nothing, STDIN_FILENO);
        dup2(pipes->out[1] >= 0 ? pipes->out[1] : STDERR_FILENO, STDOUT_FILENO);
        dup2(pipes->err[1] >= 0 ? pipes->err[1] : STDOUT_FILENO, STDERR_FILENO);
    }
    if (!command->cwd || chdir(command->cwd) == 0)
        execve(path, (char *const *)command->argv.items, (char *const *)env->items);
    int code = errno;
    _exit(write(pipes->failure[1], &code, sizeof code) < 0 ? 126 : 127);
}

/* Hands over the whole lines from `start` on; gives the start of the unfinished one. */
static size_t deliver_lines(const struct os_command *command, struct strbuf *out, size_t start) {
    for (char *end; start < out->size && (end = memchr(out->data + start, '\n', out->size - start));
         start = (size_t)(end + 1 - out->data)) {
        *end = '\0';
        command->on_line(command->context, out->data + start);
        *end = '\n';
    }
    return start;
}

static void read_ready(struct arena *a, struct pollfd *stream, struct strbuf *into) {
    char chunk[64 * 1024];
    if (stream->fd < 0 || !stream->revents)
        return;
    ssize_t count = read(stream->fd, chunk, sizeof chunk);
    if (count > 0)
        strbuf_add_bytes(a, into, chunk, (size_t)count);
    else if (count == 0 || errno != EINTR)
        stream->fd = -1;
}

static bool has_exited(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static void collect_output(struct arena *a, const struct os_command *command, pid_t pid,
                           const struct pipes *pipes, struct os_result *result) {
    struct pollfd streams[] = {{pipes->out[0], POLLIN}, {pipes->err[0], POLLIN}};
    double started = os_seconds(), last_tick = started;
    size_t line_start = 0;
    while ((streams[0].fd >= 0 || streams[1].fd >= 0) && !result->timed_out) {
        /* A daemon that the child left behind may hold the pipes for ever. */
        bool was_gone = has_exited(pid);
        if (poll(streams, 2, (int)(TICK_SECONDS * 1000)) == 0 && was_gone)
            break;
        read_ready(a, &streams[0], &result->out);
        read_ready(a, &streams[1], &result->err);
        if (command->on_line)
            line_start = deliver_lines(command, &result->out, line_start);
        double now = os_seconds();
        if (command->on_tick && now - last_tick >= TICK_SECONDS) {
            command->on_tick(command->context);
            last_tick = now;
        }
        result->timed_out = command->timeout_seconds && now - started > command->timeout_seconds;
    }
    if (result->timed_out)
        kill(-pid, SIGKILL);
    if (command->on_line && line_start < result->out.size)
        command->on_line(command->context, result->out.data + line_start);
}

static double in_seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void reap(pid_t pid, struct os_result *result) {
    int status = W_EXITCODE(127, 0);
    struct rusage usage = {0};
    while (wait4(pid, &status, 0, &usage) < 0 && errno == EINTR)
        continue;
    posix_forget_child(pid);
    result->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    result->killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && !result->timed_out;
    result->peak_memory = (uint64_t)usage.ru_maxrss * 1024;
    result->cpu_seconds = in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime);
}

struct error *os_run(struct arena *a, const struct os_command *command, struct os_result *result) {
    *result = (struct os_result){0};
    const char *program = command->argv.items[0];
    struct strlist env = child_environment(a, &command->env);
    const char *path = locate(a, program, &env);
    if (!path)
        return error_new(a, "cannot run `%s`: it is not on `PATH`", program);
    struct pipes pipes = {{-1, -1}, {-1, -1}, {-1, -1}};
    double started = os_seconds();
    pid_t pid = open_pipes(&pipes, command->output) ? posix_fork_child() : -1;
    if (pid == 0)
        become_child(command, path, &env, &pipes);
    int code = pid < 0 ? errno : 0;
    close_ends(&pipes, 1);
    if (pid > 0) {
        if (read(pipes.failure[0], &code, sizeof code) != sizeof code)
            collect_output(a, command, pid, &pipes, result);
        reap(pid, result);
    }
    close_ends(&pipes, 0);
    result->wall_seconds = os_seconds() - started;
    errno = code;
    return code ? posix_error(a, "run", program) : NULL;
}

struct error *os_become(struct arena *a, const struct strlist *argv) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(argv->items[0], (char *const *)argv->items);
    return posix_error(a, "run", argv->items[0]);
}
