#include "driver/wrappers/standing.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/cc.h"
#include "compile/launcher/launcher.h"
#include "compile/remote/remote.h"
#include "driver/wrappers/wrap.h"
#include "toolchain/arch.h"
#include "toolchain/cuda.h"
#include "toolchain/python.h"
#include "toolchain/search.h"
#include "toolchain/torch.h"
#include "toolchain/vendors.h"

#include <string.h>

/* With a variable's name after it, holds the value that a wrapper's path has replaced. */
#define OUTER_PREFIX "WARPWHEEL_OUTER_"

static const char *const list_variables[] = {"PATH", "LIBRARY_PATH", NULL};

static const char *name_of(struct arena *a, const char *setting) {
    return str_slice(a, setting, strcspn(setting, "="));
}

/* NULL for a bare name, which removes the variable. */
static const char *value_of(const char *setting) {
    return strchr(setting, '=') ? strchr(setting, '=') + 1 : NULL;
}

void standing_leave(struct arena *a) {
    const char *dir = str_dup(a, os_env(STANDING_VARIABLE));
    if (!dir)
        return;
    for (const char *const *name = list_variables; *name; name++)
        variable_drop_dirs(a, *name, dir);
    struct strlist settings = os_environment(a);
    for (size_t i = 0; i < settings.count; i++) {
        const char *name = name_of(a, settings.items[i]), *value = value_of(settings.items[i]);
        if (!value || !path_below(value, dir))
            continue;
        const char *outer = str_printf(a, OUTER_PREFIX "%s", name);
        os_set_env(name, str_dup(a, os_env(outer)));
        os_set_env(outer, NULL);
    }
}

void standing_leave_for_cmake(struct arena *a) {
    /* Outside `run` the variable is unset, and the compiler runs by itself. */
    static const char launcher[] = "/bin/sh;-c;exec ${" STANDING_VARIABLE ":+\"$" STANDING_VARIABLE
                                   "/" LAUNCH_SCRIPT "\"} \"$@\";sh";
    const char *dir = str_dup(a, os_env(STANDING_VARIABLE));
    const char *session = str_dup(a, os_env(SESSION_VARIABLE));
    if (!dir || os_is_windows())
        return;
    standing_leave(a);
    os_set_env(STANDING_VARIABLE, dir);
    os_set_env(SESSION_VARIABLE, session);
    for (const char *const *language = ARGV("C", "CXX", "CUDA", "HIP"); *language; language++)
        os_set_env(str_printf(a, "CMAKE_%s_COMPILER_LAUNCHER", *language), launcher);
}

/* The target. The command may compile anything or nothing, so only what was asked for by a flag is
 * required, or fetched. */

static bool names_vendor(struct arena *a, const char *archs, enum vendor vendor) {
    struct strlist items = arch_items(a, archs ? archs : "");
    for (size_t i = 0; i < items.count; i++)
        if (!str_in(items.items[i], ARGV("script", "native")) &&
            arch_vendor(a, items.items[i]) == vendor)
            return true;
    return false;
}

static bool asks_for_cuda(const struct target *target) {
    return target->asked.cuda || names_vendor(target->arena, target->asked.arch, VENDOR_CUDA);
}

/* A toolkit that does not suit torch may still be what the command uses. */
static bool finds_cuda(struct target *target, const struct torch *torch) {
    const struct cuda *cuda;
    target->match_torch = torch && torch->cuda.parts;
    if (asks_for_cuda(target) || succeeded(target_installed_cuda(target, &cuda)))
        return true;
    if (target->match_torch)
        report_note("no CUDA toolkit here suits torch %s; `--cuda %s` fetches one",
                    torch->version_text, release_minor_text(target->arena, torch->cuda));
    target->match_torch = false;
    return succeeded(target_installed_cuda(target, &cuda));
}

static void choose_vendor(struct target *target, const struct torch *torch) {
    const struct rocm *rocm;
    bool asks_for_rocm = names_vendor(target->arena, target->asked.arch, VENDOR_ROCM);
    bool prefers_rocm = asks_for_rocm || (torch && torch->hip.parts && !target->asked.cuda);
    target->enabled[VENDOR_CUDA] = !prefers_rocm && finds_cuda(target, torch);
    target->enabled[VENDOR_ROCM] =
        asks_for_rocm || (!target->enabled[VENDOR_CUDA] && succeeded(target_rocm(target, &rocm)));
}

static struct error *resolve_target(struct target *target, bool needs_python, bool with_vendor) {
    const struct torch *torch = NULL;
    struct strlist uses = {0};
    target_found(target)->silent = !report_is_verbose();
    struct error *err = target_python(target, &target->python);
    if (err && needs_python)
        return err;
    target->without_python = failed(err);
    target->python = err ? NULL : target->python;
    if (err || !target_has_torch(target) || failed(target_torch(target, &torch)))
        torch = NULL;
    target->vendors_chosen = true;
    if (with_vendor)
        choose_vendor(target, torch);
    if (target->match_torch)
        strlist_add(target->arena, &uses, "torch");
    return target_resolve(target, &uses, true);
}

/* Writing the wrappers and the session. */

struct standing {
    const char *python; /* or NULL for the active one */
    bool is_python_asked;
    unsigned remote_slots;
    struct target target;
    struct wrappers wrappers;
};

/* make and torch put a compiler's path into a command line unquoted. */
static const char *parent_dir(struct arena *a) {
    const char *usual = path_join(a, fs_absolute(a, dirs_home(a)), "wrappers");
    bool is_plain = os_is_windows() || !strpbrk(usual, " \t\n\"'`$&;:,|<>()#*?[\\");
    const char *other = is_plain ? NULL : os_private_dir(a, "warpwheel-wrappers");
    return other ? other : usual;
}

/* Each list of architectures has a file, and all but this list's become new. */
static struct error *stamp_archs(struct arena *a, const char *named, struct strlist *env) {
    const char *dir = path_join(a, parent_dir(a), "architectures");
    struct digest digest = hash_bytes(named ? named : "", named ? strlen(named) : 0);
    const char *own = str_slice(a, digest_hex(a, &digest), 16);
    struct strlist names = fs_glob(a, dir, "*");
    for (size_t i = 0; i < names.count; i++)
        if (!str_eq(names.items[i], own))
            TRY(fs_write_unflushed(a, path_join(a, dir, names.items[i]), "", 0));
    strlist_addf(a, env, ARCH_STAMP_VARIABLE "=%s/%s", dir, own);
    return fs_write_if_changed(a, path_join(a, dir, own), "", 0);
}

static struct error *write_files(struct arena *a, const struct build_request *request,
                                 struct standing *s) {
    struct session session = request_session(request);
    session.budget.jobs = request->jobs ? request->jobs : os_cpu_count();
    TRY(target_named_archs(&s->target, s->target.archs, &session.named_archs));
    s->wrappers = (struct wrappers){&s->target, .jobs = session.budget.jobs + s->remote_slots,
                                    .is_standing = true,
                                    .keeps_archs = !request->arch || !session.named_archs};
    const char *dir = s->wrappers.dir =
        str_printf(a, "%s/%.16s", parent_dir(a), wrappers_identity(a, &s->wrappers));
    struct os_file lock = {0};
    struct error *err = fs_make_dirs(a, dir);
    /* The ranks of a training job all come here at once, and need no word of waiting. */
    if (!err && !(err = os_open(a, path_join(a, dir, "lock"), OS_UPDATE, &lock)))
        err = os_lock(a, &lock);
    if (!err)
        err = wrappers_write(a, &s->wrappers);
    if (!err)
        err = session_stand(a, &session, dir, !request->arch, &s->wrappers.env);
    os_close(&lock);
    return err ? err : stamp_archs(a, session.named_archs, &s->wrappers.env);
}

static struct error *prepare(struct arena *a, const struct build_request *request, bool with_vendor,
                             struct standing *s) {
    s->target = (struct target){
        .arena = a,
        .asked = {.python = s->python, .cuda = request->cuda, .arch = request->arch},
        .offline = request->offline};
    TRY(resolve_target(&s->target, s->is_python_asked, with_vendor));
    return write_files(a, request, s);
}

static void apply(struct arena *a, const struct wrappers *w, const struct strlist *settings) {
    for (size_t i = 0; i < settings->count; i++) {
        const char *name = name_of(a, settings->items[i]), *value = value_of(settings->items[i]);
        if (w->keeps_archs && variable_has_role(name, VAR_ARCHS))
            continue;
        bool replaces = value && path_below(value, w->dir) && !str_in(name, list_variables);
        if (replaces && os_env(name) && !path_below(os_env(name), w->dir))
            os_set_env(str_printf(a, OUTER_PREFIX "%s", name), str_dup(a, os_env(name)));
        os_set_env(name, value);
    }
}

/* `--python` acts as if its environment were active. torch's `load` needs a Ninja, which may be
 * beside Python or beside us. */
static void set_path(struct arena *a, const struct standing *s) {
    const struct target *target = &s->target;
    struct strlist dirs = s->wrappers.program_dirs, present = path_list_split(a, os_env("PATH"));
    const char *scripts = target->python ? path_dir(a, target->python->executable) : NULL;
    if (scripts && s->is_python_asked && !str_in(scripts, ARGV("/usr/bin", "/bin")))
        strlist_add(a, &dirs, scripts);
    strlist_extend_unique(a, &dirs, &present);
    const char *ninja = fs_which(a, "ninja") ? NULL : target_tool(s->wrappers.target, "ninja");
    if (ninja)
        strlist_add_unique(a, &dirs, path_dir(a, ninja));
    os_set_env("PATH", path_list_join(a, &dirs));
}

static struct error *choose_launcher(struct arena *a, const struct build_request *request) {
    struct session session = {0};
    TRY(launcher_choose(a, &session, request->launcher, NULL));
    if (session.launcher)
        os_set_env(LAUNCHER_VARIABLE, session.launcher);
    return NULL;
}

/* Each `cc` finds the cluster by these variables. `MAX_JOBS` counts its slots too, so another
 * warpwheel is told the local jobs apart. */
static struct error *choose_remote(struct arena *a, const struct build_request *request,
                                   struct standing *s) {
    struct session session = request_session(request);
    if (!request->remote)
        return NULL;
    session.remote_request.python_dir = s->python ? path_dir(a, s->python) : NULL;
    TRY(remote_join(a, &session));
    s->remote_slots = remote_slots(&session);
    os_set_env(REMOTE_VARIABLE, request->remote);
    if (request->remote_jobs)
        os_set_env(REMOTE_JOBS_VARIABLE, str_printf(a, "%u", request->remote_jobs));
    if (s->remote_slots)
        os_set_env("WARPWHEEL_JOBS",
                   str_printf(a, "%u", request->jobs ? request->jobs : os_cpu_count()));
    return NULL;
}

struct error *standing_enter(struct arena *a, const struct build_request *request,
                             const char *python) {
    struct standing *s = ARENA_NEW(a, struct standing);
    s->python = request->python ? request->python : python;
    s->is_python_asked = request->python != NULL;
    standing_leave(a);
    TRY(choose_launcher(a, request));
    TRY(choose_remote(a, request, s));
    struct error *err = prepare(a, request, true, s);
    if (err && (request->cuda || request->arch || failed(prepare(a, request, false, s))))
        return err;
    if (err)
        report_warning("only the host's compilers go through warpwheel, and not those for GPUs: %s",
                       error_text(a, err));
    /* The real toolkit comes first, so that it is what `standing_leave` leaves. */
    struct strlist real = {0};
    TRY(target_export(&s->target, NULL, &real));
    apply(a, &s->wrappers, &real);
    apply(a, &s->wrappers, &s->wrappers.env);
    os_set_env(STANDING_VARIABLE, s->wrappers.dir);
    set_path(a, s);
    return NULL;
}
