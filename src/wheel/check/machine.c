/* `--gpu`, `--driver` and `--glibc`: will it run on that machine? */
#include "wheel/check/checker.h"
#include "wheel/inspect/reach.h"
#include "wheel/policy.h"

#include <stdlib.h>
#include <string.h>

static const char *gpu_text(struct arena *a, const struct gpu *gpu) {
    const struct gpu_model *model = gpu_model_of(gpu);
    return model ? str_printf(a, "%s (%s)", gpu_name(a, gpu), model->examples) : gpu_name(a, gpu);
}

static const char *add_architecture(struct arena *a, const struct gpu *gpu) {
    return str_printf(a, "add `%s` to the architectures, and build again", gpu_name(a, gpu));
}

/* The rule that people trip over most. */
static const char *suffix_remark(struct arena *a, const struct binary_facts *facts,
                                 const struct gpu *gpu) {
    struct gpu_target_uses uses = {0};
    binary_add_targets(a, facts, &uses);
    for (size_t i = 0; i < uses.count; i++) {
        struct gpu_target plain = uses.items[i].target;
        char suffix = plain.suffix;
        plain.suffix = 0;
        if (suffix && gpu_target_fit(&plain, gpu))
            return suffix == 'a' ? "; an `a` target runs on its own GPU and on no later one"
                                 : "; an `f` target runs only within its family";
    }
    return "";
}

static void report_binary(struct checker *c, const struct surveyed_binary *binary,
                          const struct gpu_reach *reach) {
    struct arena *a = c->a;
    const struct gpu *gpu = &reach->gpu;
    struct gpu_verdict verdict = reach_of_binary(a, binary, gpu);
    size_t total = verdict.native + verdict.jit + verdict.missing + verdict.specialised;
    const char *fix = add_architecture(a, gpu), *name = gpu_text(a, gpu);
    bool runs = verdict.native || verdict.jit;
    if (!reach_loads(reach, binary))
        return;
    if (!runs && (reach->fit == FIT_NONE || verdict.missing))
        found(c, reach->fit == FIT_NONE ? CODE_GPU_UNSUPPORTED : CODE_GPU_PARTIAL, binary->name,
              fix, "it will not run on %s: it has only %s%s", name,
              binary_targets_text(a, &binary->facts), suffix_remark(a, &binary->facts, gpu));
    else if (verdict.missing)
        found(c, CODE_GPU_PARTIAL, binary->name, fix,
              "the kernels of %zu of its %zu source files will not run on %s", verdict.missing,
              total, name);
    else if (verdict.jit)
        found(c, CODE_GPU_JIT, binary->name, fix,
              "on %s the driver must compile its PTX, which delays the first launch", name);
    if (reach->fit != FIT_NONE && verdict.specialised && !binary_picks_kernels(binary))
        found(c, CODE_GPU_SPECIALISED, binary->name,
              "make sure that its host code chooses those kernels by GPU",
              "%zu of its %zu source files have only `a` or `f` code for other GPUs than %s",
              verdict.specialised, total, gpu_name(a, gpu));
}

static void check_driver(struct checker *c, struct driver_need need, const char *where) {
    if (driver_meets(c->options->driver, need))
        return;
    const char *other_way = strstr(need.reason, "PTX")    ? ", or add machine code for that GPU"
                            : strstr(need.reason, "zstd") ? ", or use `--compress-mode=speed`"
                            : strstr(need.reason, "CUDA") ? ", or build with an older CUDA major"
                                                          : "";
    found(c, CODE_DRIVER_TOO_OLD, NULL, str_printf(c->a, "update the driver%s", other_way),
          "it will not run%s with driver %s: %s needs %s or newer", where, c->options->driver,
          need.reason, need.version);
}

static struct check_verdict verdict_of(struct checker *c, const struct gpu_reach *reach) {
    static const char *const texts[] = {[FIT_NONE] = "will not run",
                                        [FIT_PARTLY] = "runs only in part",
                                        [FIT_JIT] = "runs by JIT",
                                        [FIT_NATIVE] = "runs natively"};
    struct driver_need need = reach->verdict.driver;
    enum gpu_fit fit = driver_meets(c->options->driver, need) ? reach->fit : FIT_NONE;
    return (struct check_verdict){
        .gpu = gpu_name(c->a, &reach->gpu),
        .runs = gpu_fit_name(fit),
        .driver = reach->fit ? need.version : NULL,
        .text = str_printf(c->a, "%s on %s", texts[fit], gpu_text(c->a, &reach->gpu)),
    };
}

static void check_gpu(struct checker *c, const struct gpu *gpu) {
    struct arena *a = c->a;
    struct gpu_reach reach = reach_of(a, &c->survey, gpu, c->options->driver);
    bool has_code = false;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        if (!binary_has_gpu_code(&binary->facts))
            continue;
        has_code = true;
        report_binary(c, binary, &reach);
    }
    if (!has_code)
        found(c, CODE_NOT_JUDGED, NULL, "if it should have some, look at the build's log",
              "the wheel has no compiled GPU code to judge against %s", gpu_name(a, gpu));
    check_driver(c, reach.verdict.driver, str_printf(a, " on %s", gpu_name(a, gpu)));
    if (has_code)
        *VEC_ADD(a, &c->result->verdicts) = verdict_of(c, &reach);
}

static void judge_variant(struct checker *c, const struct survey *survey) {
    struct check_variant *variant = VEC_ADD(c->a, &c->result->variants);
    *variant = (struct check_variant){survey->cuda_major, reach_gpu_summary(c->a, survey)};
    for (size_t i = 0; i < c->result->verdicts.count; i++) {
        struct gpu_reach reach = reach_of(c->a, survey, &c->gpus.items[i], NULL);
        *VEC_ADD(c->a, &variant->verdicts) = verdict_of(c, &reach);
    }
}

static bool suits_glibc(struct checker *c, const struct surveyed_binary *binary) {
    const char *glibc = binary_version_floor(&binary->facts, "GLIBC");
    return !glibc || version_compare_numbers(glibc, c->options->glibc) <= 0;
}

static void check_glibc_of(struct checker *c, const struct surveyed_binary *binary,
                           unsigned minor) {
    static const char older[] = "build on an older system, such as a manylinux container";
    const struct binary_facts *facts = &binary->facts;
    const char *glibc = binary_version_floor(facts, "GLIBC");
    if (!suits_glibc(c, binary) && !has_alternative_that(c, binary, suits_glibc))
        found(c, CODE_GLIBC_TOO_OLD, binary->name, older,
              "it will not load with glibc %s: it needs %s", c->options->glibc,
              version_need_text(c->a, facts, str_printf(c->a, "GLIBC_%s", glibc)));
    static const char *const families[] = {"GLIBCXX", "CXXABI"};
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        const char *floor = binary_version_floor(facts, families[i]);
        const char *version = floor ? str_printf(c->a, "%s_%s", families[i], floor) : NULL;
        unsigned policy = version ? policy_for_version(facts->machine, version) : minor;
        if (policy != POLICY_NONE && policy <= minor)
            continue;
        found(c, CODE_LIBSTDCXX_TOO_OLD, binary->name, older,
              "it needs %s, which the libstdc++ of a system with glibc %s may lack",
              version_need_text(c->a, facts, version), c->options->glibc);
        break;
    }
}

static void check_glibc(struct checker *c) {
    unsigned minor = (unsigned)strtoul(c->options->glibc + strlen("2."), NULL, 10);
    if (c->platform.policy > minor)
        found(c, CODE_GLIBC_TOO_OLD, NULL,
              "`warpwheel inspect` shows the lowest tag that the binaries allow, and why",
              "installers will not take a `manylinux_2_%u` wheel with glibc %s", c->platform.policy,
              c->options->glibc);
    for (size_t i = 0; i < c->survey.binaries.count; i++)
        if (binary_is_for(&c->survey.binaries.items[i].facts, &c->platform))
            check_glibc_of(c, &c->survey.binaries.items[i], minor);
}

void check_target_machine(struct checker *c) {
    for (size_t i = 0; i < c->gpus.count; i++)
        check_gpu(c, &c->gpus.items[i]);
    for (size_t i = 0; i < c->survey.variants.count; i++)
        judge_variant(c, &c->survey.variants.items[i]);
    if (c->options->driver && !c->gpus.count) {
        struct gpu_reach_list table = reach_table(c->a, &c->survey);
        check_driver(c, reach_lowest_driver(c->a, &c->survey, &table), "");
    }
    if (c->options->glibc)
        check_glibc(c);
}
