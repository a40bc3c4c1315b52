#include "base/os/posix.h"

#include "base/os/ancestry.h"
#include "base/os/shared.h"

#include <libproc.h>
#include <string.h>
#include <sys/sysctl.h>
#include <unistd.h>

/* The kernel gives the count of arguments, the program's path, NULs up to an alignment, and then
 * the arguments and the environment, each ended by a NUL. */
static void read_start(struct arena *a, uint64_t id, struct strlist *argv, struct strlist *env) {
    int name[] = {CTL_KERN, KERN_PROCARGS2, (int)id}, count = 0;
    size_t size = (size_t)sysconf(_SC_ARG_MAX);
    char *bytes = arena_alloc(a, size + 1);
    if (sysctl(name, ARRAY_LEN(name), bytes, &size, NULL, 0) != 0 || size < sizeof count)
        return;
    memcpy(&count, bytes, sizeof count);
    const char *at = bytes + sizeof count, *end = bytes + size;
    for (at += strlen(at); at < end && !*at;)
        at++;
    for (; at < end && (count > 0 || *at); at += strlen(at) + 1)
        strlist_add(a, count-- > 0 ? argv : env, at);
}

bool os_parent_of(struct arena *a, uint64_t id, struct os_ancestor *out) {
    struct proc_bsdinfo child;
    struct proc_vnodepathinfo folders;
    struct strlist env = {0};
    if (proc_pidinfo((int)id, PROC_PIDTBSDINFO, 0, &child, sizeof child) != sizeof child ||
        proc_pidinfo((int)child.pbi_ppid, PROC_PIDVNODEPATHINFO, 0, &folders, sizeof folders) !=
            sizeof folders)
        return false;
    *out = (struct os_ancestor){.id = child.pbi_ppid, .cwd = str_dup(a, folders.pvi_cdir.vip_path)};
    read_start(a, out->id, &out->argv, &env);
    return out->argv.count > 0;
}

const char *os_ancestor_variable(struct arena *a, const struct os_ancestor *process,
                                 const char *name) {
    struct arena scratch = {0};
    struct strlist argv = {0}, env = {0};
    read_start(&scratch, process->id, &argv, &env);
    const char *value = str_dup(a, shared_variable(&env, name));
    arena_free(&scratch);
    return value;
}
