/* The flags are those of `torch.utils.cpp_extension`, so that a ported project compiles as before.
 */
#include "toolchain/uses/uses.h"

#include "base/os/system.h"
#include "toolchain/torch.h"

static void add_abi_defines(struct resolver *r, const struct torch *torch) {
    if (!os_is_windows() && (!torch->cxx11_abi || !release_at_least(torch->version, 2, 8)))
        add_define(r, torch->cxx11_abi ? "_GLIBCXX_USE_CXX11_ABI=1" : "_GLIBCXX_USE_CXX11_ABI=0");
    /* conda's torch and some libtorch builds log through glog, whose headers need this. */
    if (torch->layout != TORCH_WHEEL)
        add_define(r, "GLOG_USE_GLOG_EXPORT");
}

/* For the warnings that torch's own headers draw from cl and from nvcc's front end. */
static void add_windows_flags(struct resolver *r) {
    static const char *const numbers[] = {"4819", "4251", "4244", "4267", "4275",
                                          "4018", "4190", "4624", "4067", "4068"};
    static const char *const names[] = {
        "base_class_has_different_dll_interface", "field_without_dll_interface",
        "dll_interface_conflict_none_assumed", "dll_interface_conflict_dllexport_assumed"};
    if (strlist_has(&r->usage->flags[LANGUAGE_CXX], "-wd4819"))
        return;
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        add_host_flag(r, str_printf(r->a, "-wd%s", numbers[i]));
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        STRLIST_ADD(r->a, &r->usage->flags[LANGUAGE_CUDA], "-Xcudafe",
                    str_printf(r->a, "--diag_suppress=%s", names[i]));
}

static struct error *add_python_side(struct resolver *r, const struct torch *torch,
                                     bool asked_for) {
    static const char if_needed[] = "-Wl,--push-state,--as-needed,-ltorch_python,--pop-state";
    TRY(use_python(r, &(struct use){.text = "python", .kind = "python"}));
    add_define(r, "TORCH_API_INCLUDE_EXTENSION_H");
    torch_pybind11_defines(r->a, torch, &r->usage->defines);
    if (torch->layout == TORCH_CONDA)
        add_library_dir(r, str_printf(r->a, "%s/lib", torch->root));
    /* Only a module that binds through pybind11 gets tied to it; an abi3 one must not be.
     * link.exe leaves out an import library that nothing uses. */
    if (asked_for || os_is_windows())
        add_library(r, "torch_python");
    else if (torch->layout == TORCH_CONDA || torch_has_library(r->a, torch, "torch_python"))
        strlist_add_unique(r->a, &r->usage->link_flags, if_needed);
    return NULL;
}

struct error *use_torch(struct resolver *r, const struct use *use) {
    const struct torch *torch;
    TRY(sdk_torch(r->sdk, &torch));
    TRY(check_version(r, use, torch->version_text, torch->root));
    for (size_t i = 0; i < torch->include_dirs.count; i++)
        add_include_dir(r, torch->include_dirs.items[i]);
    add_abi_defines(r, torch);
    if (r->usage->cxx_standard < torch->cxx_standard)
        r->usage->cxx_standard = torch->cxx_standard;

    add_library_dir(r, torch->library_dir);
    add_library(r, "c10");
    add_library(r, "torch");
    add_library(r, "torch_cpu");
    if (os_is_windows())
        add_windows_flags(r);
    /* ATen's vector headers call it, and torch_cpu.dll does not export it. */
    if (os_is_windows() && torch_has_library(r->a, torch, "sleef"))
        add_library(r, "sleef");
    strlist_add_unique(r->a, &r->usage->runtime_dirs, "torch/lib");
    if (torch->layout == TORCH_CONDA)
        strlist_add_unique(r->a, &r->usage->runtime_dirs, "../..");

    bool is_module = !r->sdk->without_python && torch->layout != TORCH_LIBTORCH;
    return use->name || is_module ? add_python_side(r, torch, use->name != NULL) : NULL;
}
