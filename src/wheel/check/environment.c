/* `--python`: would that interpreter take the wheel, and does it have what the wheel requires? */
#include "base/path.h"
#include "toolchain/torch.h"
#include "wheel/check/checker.h"
#include "wheel/inspect/variants.h"
#include "wheel/interpreter.h"

static void check_interpreter(struct checker *c) {
    static const char fix[] = "build the wheel for that Python, or name another with `--python`";
    struct arena *a = c->a;
    const struct python *python = c->python;
    const struct wheel_name *name = &c->wheel->name;
    if (!wheel_suits_abi(a, name, python))
        found(c, CODE_PYTHON_MISMATCH, NULL, fix, "the wheel is for `%s-%s`, but `%s` is `%s`",
              name->python, name->abi, python->executable, python->abi_tag);

    if (!wheel_suits_machine(a, name, python))
        found(c, CODE_PYTHON_MISMATCH, NULL, fix, "the wheel is for `%s`, but `%s` runs on `%s`",
              name->platform, python->executable, python->platform_tag);

    const char *range = headers_get(&c->metadata, "Requires-Python");
    const char *version = release_text(a, python->version);
    struct specifiers specifiers;
    if (range && !specifiers_parse(a, range, &specifiers) &&
        !specifiers_allow(a, &specifiers, version))
        found(c, CODE_PYTHON_MISMATCH, NULL, fix, "the wheel requires Python `%s`, but `%s` is %s",
              range, python->executable, version);
}

static void check_requirements(struct checker *c) {
    struct arena *a = c->a;
    struct map environment = marker_environment(a, release_text(a, c->python->version));
    for (size_t i = 0; i < c->requirements.count; i++) {
        struct requirement requirement = c->requirements.items[i];
        if (!marker_holds(a, requirement.marker, &environment))
            continue;
        requirement.marker = NULL;
        const char *text = requirement_text(a, &requirement);
        const char *installed = python_package_version(a, c->python, requirement.name);
        const char *fix = str_printf(a, "install `%s` there", text);
        if (!installed)
            found(c, CODE_REQUIREMENT_ABSENT, NULL, fix,
                  "the wheel requires `%s`, which the environment lacks", text);
        else if (!specifiers_allow(a, &requirement.specifiers, installed))
            found(c, CODE_REQUIREMENT_UNMET, NULL,
                  str_printf(a, "%s, or build against what it has", fix),
                  "the wheel requires `%s`, but the environment has %s", text, installed);
    }
}

static void check_torch_cuda(struct checker *c) {
    const char *marker = python_find(c->a, c->python, "torch/version.py", NULL);
    struct majors majors = survey_majors(c->a, &c->survey);
    struct torch torch;
    if (!majors.count || !marker || torch_open(c->a, path_dir(c->a, marker), &torch) ||
        !torch.cuda.parts)
        return;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        if (binary->facts.torch_abi == TORCH_ABI_NONE || !binary->facts.cuda_major)
            continue;
        if (majors_has(&majors, torch.cuda.major))
            c->torch_variant = torch.cuda.major;
        else
            found(c, CODE_CUDA_MISMATCH, binary->name, "build it against that environment's torch",
                  "it was built with CUDA %s, but torch %s with CUDA %u",
                  majors_text(c->a, &majors), torch.version_text, torch.cuda.major);
        return;
    }
}

void check_environment(struct checker *c) {
    if (!c->python)
        return;
    check_interpreter(c);
    check_requirements(c);
    check_torch_cuda(c);
}
