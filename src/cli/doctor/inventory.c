/* Lists what is installed, and records the errors that a build would meet while choosing. */
#include "cli/doctor/exam.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "toolchain/arch.h"
#include "toolchain/compiler.h"
#include "toolchain/cuda.h"
#include "toolchain/probe.h"
#include "toolchain/python.h"
#include "toolchain/search.h"
#include "toolchain/torch.h"
#include "toolchain/vendors.h"

#include <string.h>

static void add_finding(struct exam *e, struct doctor_finding finding) {
    for (size_t i = 0; i < e->out->findings.count; i++)
        if (str_eq(e->out->findings.items[i].message, finding.message))
            return;
    *VEC_ADD(e->a, &e->out->findings) = finding;
}

void exam_problem(struct exam *e, const char *code, const char *message, const char *fix) {
    add_finding(e, (struct doctor_finding){true, code, message, fix});
}

void exam_remark(struct exam *e, const char *code, const char *message, const char *fix) {
    add_finding(e, (struct doctor_finding){false, code, message, fix});
}

static const char *hint_of(const struct error *err, const char *otherwise) {
    for (; err; err = err->cause)
        if (err->hint)
            return err->hint;
    return otherwise;
}

static void record(struct exam *e, bool is_problem, const char *code, const struct error *err,
                   const char *fix) {
    add_finding(
        e, (struct doctor_finding){is_problem, code, error_text(e->a, err), hint_of(err, fix)});
}

static struct doctor_item *add_item(struct exam *e, enum doctor_topic topic, const char *name,
                                    const char *version, const char *path) {
    struct doctor_item *item = VEC_ADD(e->a, &e->out->topics[topic]);
    *item = (struct doctor_item){.name = name, .version = version, .path = path};
    return item;
}

static void mark_used(struct exam *e, struct doctor_item *item, const char *origin) {
    item->used = true;
    item->reason = str_printf(e->a, "from %s", origin);
}

static void list_gpus(struct exam *e) {
    struct error *err = gpus_nvidia(e->a, &e->gpus);
    if (err)
        record(e, true, "driver-broken", err,
               "reboot if the driver was just updated; in a container, start it with `--gpus all`");
    for (size_t i = 0; i < e->gpus.count; i++) {
        const struct nvidia_gpu *gpu = &e->gpus.items[i];
        add_item(e, TOPIC_GPUS, gpu->name, NULL, NULL)->details =
            str_printf(e->a, "compute capability %u.%u, driver %s", gpu->arch / 10, gpu->arch % 10,
                       gpu->driver);
    }
    struct strlist amd = gpus_amd(e->a);
    for (size_t i = 0; i < amd.count; i++)
        add_item(e, TOPIC_GPUS, "AMD GPU", NULL, NULL)->details = amd.items[i];
}

static struct doctor_item *add_torch(struct exam *e, const struct torch *torch) {
    static const char *const layouts[] = {
        [TORCH_WHEEL] = "wheel", [TORCH_CONDA] = "conda", [TORCH_LIBTORCH] = "libtorch"};
    const char *gpu = "CPU only";
    if (torch->cuda.parts)
        gpu = str_printf(e->a, "CUDA %s", release_text(e->a, torch->cuda));
    if (torch->hip.parts)
        gpu = str_printf(e->a, "ROCm %s", release_minor_text(e->a, torch->hip));
    struct doctor_item *item = add_item(e, TOPIC_TORCH, "torch", torch->version_text, torch->root);
    item->details =
        str_printf(e->a, "%s, %s string ABI, C++%u, %s layout", gpu,
                   torch->cxx11_abi ? "C++11" : "old", torch->cxx_standard, layouts[torch->layout]);
    return item;
}

static struct doctor_item *add_python(struct exam *e, const struct python *python) {
    struct doctor_item *item = add_item(e, TOPIC_PYTHON, "Python",
                                        release_text(e->a, python->version), python->executable);
    item->details = str_printf(e->a, "%s-%s%s", python->python_tag, python->abi_tag,
                               python->free_threaded ? ", free-threaded" : "");
    return item;
}

static void list_chosen_python(struct exam *e) {
    struct error *err = sdk_python(e->sdk, &e->python);
    if (err) {
        record(e, e->sdk->asked.python != NULL, "no-python", err, NULL);
        return;
    }
    mark_used(e, add_python(e, e->python), e->python->origin);
    if (!sdk_has_torch(e->sdk))
        return;
    err = sdk_torch(e->sdk, &e->torch);
    if (err)
        record(e, true, "torch-broken", err, "run `pip install --force-reinstall torch`");
    else
        mark_used(e, add_torch(e, e->torch), "the Python that is used");
    e->sdk->match_torch = !err;
}

static struct strlist other_python_programs(struct arena *a) {
    enum { OLDEST_MINOR = 9, NEWEST_MINOR = 20 };
    struct strlist programs = programs_on_path(a, "python3");
    if (fs_is_file(python_in_prefix(a, ".venv")))
        strlist_add(a, &programs, python_in_prefix(a, ".venv"));
    for (unsigned minor = NEWEST_MINOR; minor >= OLDEST_MINOR; minor--)
        for (const char *const *ending = ARGV("", "t"); *ending; ending++)
            STRLIST_ADD(a, &programs,
                        python_locate(a, str_printf(a, "python3.%u%s", minor, *ending)));
    return programs;
}

static const char *environment_key(struct arena *a, const struct python *python) {
    const char *prefix = os_real_path(a, python->prefix);
    return str_printf(a, "%s %s", python->abi_tag, prefix ? prefix : python->prefix);
}

static void list_other_pythons(struct exam *e) {
    struct arena *a = e->a;
    struct strlist programs = other_python_programs(a), seen = {0};
    if (e->python)
        strlist_add(a, &seen, environment_key(a, e->python));
    for (size_t i = 0; i < programs.count; i++) {
        struct python python;
        if (python_open(a, programs.items[i], &python) ||
            strlist_has(&seen, environment_key(a, &python)))
            continue;
        strlist_add(a, &seen, environment_key(a, &python));
        add_python(e, &python);
        struct torch torch;
        const char *file = python_find(a, &python, "torch/version.py", NULL);
        if (file && !torch_open(a, path_dir(a, file), &torch))
            add_torch(e, &torch)->reason =
                str_printf(a, "to use it, pass `--python %s`", shell_quote(a, python.executable));
    }
}

static void list_libtorch(struct exam *e) {
    struct torch torch;
    if (!os_env("LIBTORCH"))
        return;
    struct error *err = torch_open(e->a, os_env("LIBTORCH"), &torch);
    if (err)
        record(e, true, "torch-broken", error_wrap(e->a, err, "`LIBTORCH` is wrong"),
               "correct `LIBTORCH`, or unset it");
    else
        add_torch(e, &torch)->reason = "from `LIBTORCH`, for Cargo and `warpwheel flags`";
}

static void add_toolkit(struct exam *e, const struct cuda *cuda) {
    struct arena *a = e->a;
    struct doctor_item *item =
        add_item(e, TOPIC_CUDA, "CUDA", release_text(a, cuda->version), cuda->root);
    item->details = str_printf(a, "%s layout, gcc up to %u, clang up to %u",
                               cuda_layout_name(cuda->layout), cuda->max_gcc, cuda->max_clang);
    if (os_is_windows())
        item->details = str_printf(a, "%s layout, MSVC up to %u.%u", cuda_layout_name(cuda->layout),
                                   cuda->max_msvc / 100, cuda->max_msvc % 100);
    item->used = e->cuda && str_eq(e->cuda->nvcc, cuda->nvcc);
    const char *why = cuda_misfit(e->sdk, cuda);
    if (!why && !item->used)
        why = e->cuda ? "another comes first, or is closer to torch's"
                      : "a problem below is in the way";
    if (!why)
        why = e->torch && e->torch->cuda.parts ? "it suits torch" : "the first that will do";
    item->reason = str_printf(a, "from %s; %s", item->used ? e->cuda->origin : cuda->origin, why);
}

static void list_toolkits(struct exam *e) {
    struct arena *a = e->a;
    struct cuda_survey survey;
    cuda_survey(e->sdk, &survey);
    struct error *err = sdk_installed_cuda(e->sdk, &e->cuda);
    bool has_listed_choice = false;
    for (size_t i = 0; i < survey.count; i++) {
        const struct cuda_candidate *candidate = &survey.items[i];
        if (candidate->fault) {
            add_item(e, TOPIC_CUDA, "CUDA", NULL, candidate->path)->reason =
                str_printf(a, "from %s; it does not work", candidate->origin);
            record(e, true, "cuda-broken", cuda_candidate_error(a, candidate),
                   "reinstall that toolkit, or remove it");
            continue;
        }
        add_toolkit(e, &candidate->cuda);
        has_listed_choice |= e->cuda && str_eq(e->cuda->nvcc, candidate->cuda.nvcc);
    }
    if (e->cuda && !has_listed_choice)
        add_toolkit(e, e->cuda);
    bool is_absent = survey.count == 0 && !e->sdk->asked.cuda;
    /* A variable's fault has been recorded with its toolkit, and is not recorded twice. */
    if (err)
        record(e, !is_absent, is_absent ? "no-cuda" : "cuda-mismatch", err, NULL);
}

static void add_compiler(struct exam *e, const struct compiler *compiler, const char *role) {
    struct arena *a = e->a;
    const char *reason = role ? str_printf(a, "for %s, from %s", role, compiler->origin) : NULL;
    for (size_t i = 0; i < e->out->topics[TOPIC_COMPILERS].count; i++) {
        struct doctor_item *item = &e->out->topics[TOPIC_COMPILERS].items[i];
        if (!str_eq(os_real_path(a, item->path), os_real_path(a, compiler->path)))
            continue;
        if (role)
            item->reason = str_printf(a, "%s; also for %s", item->reason, role);
        return;
    }
    struct doctor_item *item = add_item(e, TOPIC_COMPILERS, compiler_family_name(compiler->family),
                                        release_text(a, compiler->version), compiler->path);
    item->used = role != NULL;
    item->reason = reason;
}

static void list_compilers(struct exam *e) {
    const struct compiler *c = NULL, *host = NULL;
    struct error *err = sdk_cxx_compiler(e->sdk, &e->cxx);
    if (err)
        record(e, os_env("CXX") != NULL, "no-compiler", err, NULL);
    else
        add_compiler(e, e->cxx, "C++");
    err = e->cuda && e->cxx ? sdk_cuda_host_compiler(e->sdk, &host) : NULL;
    if (err)
        record(e, true, "host-compiler", err, "correct that variable, or unset it");
    else if (host)
        add_compiler(e, host, "nvcc");
    err = sdk_c_compiler(e->sdk, &c);
    if (!err)
        add_compiler(e, c, "C");
    else if (os_env("CC"))
        record(e, true, "no-compiler", err, NULL);

    struct strlist others = compiler_candidates(e->a);
    for (size_t i = 0; i < others.count; i++) {
        struct compiler other;
        if (!compiler_open(e->a, others.items[i], LANGUAGE_CXX, &other))
            add_compiler(e, &other, NULL);
    }
}

static void list_architectures(struct exam *e, bool has_rocm) {
    struct error *err = e->cuda ? sdk_cuda_archs(e->sdk, &e->archs) : NULL;
    if (err)
        record(e, true, "bad-architectures", err, NULL);
    else if (e->archs)
        mark_used(e, add_item(e, TOPIC_ARCHITECTURES, arch_list_torch(e->a, e->archs), NULL, NULL),
                  e->archs->origin);
    const struct strlist *targets = NULL;
    err = has_rocm ? sdk_hip_archs(e->sdk, &targets) : NULL;
    if (err)
        record(e, true, "bad-architectures", err, NULL);
    else if (targets)
        add_item(e, TOPIC_ARCHITECTURES, strlist_join(e->a, targets, ";"), NULL, NULL)->used = true;
}

/* These are absent from most machines, which is worth a word only if the user points at one. */
static bool list_other_sdks(struct exam *e) {
    struct arena *a = e->a;
    const struct rocm *rocm = NULL;
    const struct metal *metal;
    const struct ascend *ascend;
    struct error *err = sdk_rocm(e->sdk, &rocm);
    if (!err)
        mark_used(e,
                  add_item(e, TOPIC_OTHER_SDKS, "ROCm", release_text(a, rocm->version), rocm->root),
                  rocm->origin);
    else if (err->kind == ERROR_USAGE || (e->torch && e->torch->hip.parts))
        record(e, true, "rocm", err, NULL);
    if (!sdk_metal(e->sdk, &metal))
        mark_used(
            e, add_item(e, TOPIC_OTHER_SDKS, "Metal", release_text(a, metal->version), metal->root),
            "`xcrun`");
    err = sdk_ascend(e->sdk, &ascend);
    if (!err)
        mark_used(
            e,
            add_item(e, TOPIC_OTHER_SDKS, "Ascend", release_text(a, ascend->version), ascend->root),
            ascend->origin);
    else if (err->kind == ERROR_USAGE)
        record(e, true, "ascend", err, NULL);
    return rocm != NULL;
}

static void list_tools(struct exam *e) {
    static const struct {
        const char *name, *needed_for, *fix;
    } tools[] = {
        {"ninja", "every build", "run `pip install ninja`"},
        {"cmake", "CMake steps and `cmake:NAME`", "run `pip install cmake`"},
        {"patchelf", "bundling libraries into a wheel", "run `pip install patchelf`"},
        {"pkg-config", "`pkg:NAME`", "run `apt install pkg-config`"},
        {"curl", "downloading toolkits", "run `apt install curl`"},
    };
    for (size_t i = 0; i < ARRAY_LEN(tools); i++) {
        if (os_is_windows() && str_eq(tools[i].name, "patchelf"))
            continue;
        const char *path = sdk_tool(e->sdk, tools[i].name), *text = NULL;
        if (!path || probe_argv(e->a, ARGV(path, "--version"), &text)) {
            exam_remark(e, "no-tool",
                        str_printf(e->a, "`%s` %s; it is needed for %s", tools[i].name,
                                   path ? "does not run" : "is not installed", tools[i].needed_for),
                        tools[i].fix);
            continue;
        }
        struct release version;
        release_parse(text + strcspn(text, "0123456789"), &version);
        add_item(e, TOPIC_TOOLS, tools[i].name, release_text(e->a, version), path)->used = true;
    }
}

static void list_variables(struct exam *e) {
    const char **name = variable_names(e->a, VAR_CHOICE | VAR_ARCHS | VAR_COUNT).items;
    for (; *name; name++)
        if (os_env(*name))
            add_item(e, TOPIC_VARIABLES, *name, NULL, NULL)->details = os_env(*name);
}

void doctor_examine(struct sdk *sdk, struct diagnosis *out) {
    *out = (struct diagnosis){0};
    struct exam e = {.sdk = sdk, .a = sdk->arena, .out = out};
    sdk_found(sdk)->silent = true;
    list_gpus(&e);
    list_chosen_python(&e);
    list_other_pythons(&e);
    list_libtorch(&e);
    list_toolkits(&e);
    list_compilers(&e);
    list_architectures(&e, list_other_sdks(&e));
    list_tools(&e);
    list_variables(&e);
    exam_find_clashes(&e);
}
