/* Link-time stubs of the driver's libraries, which pip's toolkit and GPU-less machines lack.
 * A stub has the real library's soname and function names, so the real one is loaded later. */
#include "toolchain/cuda.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/compiler.h"
#include "toolchain/probe.h"
#include "toolchain/search.h"

#include <ctype.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct stub {
    const char *file, *soname;
    const char *prefix; /* of its functions' names */
    struct strlist headers;
};

static bool comes_after(const char *text, const char *at, const char *marker) {
    size_t length = strlen(marker);
    return (size_t)(at - text) >= length && memcmp(at - length, marker, length) == 0;
}

/* Takes every word that looks like a function, which covers the `_v2` names in macros too. */
static void collect_names(struct arena *a, const char *text, const char *prefix,
                          struct map *names) {
    for (const char *at = text; *at;) {
        size_t length = strspn(at, NAME_LETTERS);
        const char *rest = str_after(at, prefix);
        if (rest && isupper((unsigned char)*rest)) {
            const char *name = str_slice(a, at, length);
            map_add(a, names, name);
            /* The variants for a per-thread default stream. */
            if (comes_after(text, at, "_PTDS("))
                map_add(a, names, str_printf(a, "%s_ptds", name));
            if (comes_after(text, at, "_PTSZ("))
                map_add(a, names, str_printf(a, "%s_ptsz", name));
        }
        at += length ? length : 1;
    }
}

static struct error *stub_source(struct arena *a, const struct stub *stub, const char **out) {
    struct map names = {0};
    for (size_t i = 0; i < stub->headers.count; i++) {
        const char *text = fs_try_read(a, stub->headers.items[i]);
        if (text)
            collect_names(a, text, stub->prefix, &names);
    }
    if (names.count == 0)
        return error_new(a, "`%s` is missing or declares nothing", stub->headers.items[0]);
    struct strbuf source = {0};
    strbuf_add(a, &source, "int stub_called(void) { return 34; /* CUDA_ERROR_STUB_LIBRARY */ }\n");
    for (size_t i = 0; i < names.count; i++)
        strbuf_addf(a, &source, "int %s(void) __attribute__((alias(\"stub_called\")));\n",
                    names.items[i].key);
    *out = source.data;
    return NULL;
}

static struct error *compile_stub(struct target *target, const struct stub *stub,
                                  const char *source, const char *scratch_dir, const char *dir) {
    struct arena *a = target->arena;
    struct os_command command = {.cwd = scratch_dir};
    TRY(toolchain_command(target, LANGUAGE_CXX, &command.argv));
    STRLIST_ADD(a, &command.argv, "-shared", "-fPIC", "-nostdlib", "-x", "c", "stub.c", "-o",
                stub->file, str_printf(a, "-Wl,-soname,%s", stub->soname));
    TRY(fs_write_text(a, path_join(a, scratch_dir, "stub.c"), source));
    TRY(run_capture(a, &command, NULL));
    return fs_copy(a, path_join(a, scratch_dir, stub->file), path_join(a, dir, stub->file));
}

static struct error *make_stub(struct target *target, const struct stub *stub, const char **out) {
    struct arena *a = target->arena;
    struct probe probe = {0};
    STRLIST_ADD(a, &probe.key, "stub", dirs_cache(a), stub->headers.items[0]);
    *out = probe_recall(a, &probe);
    if (*out)
        return NULL;

    const char *source;
    TRY(stub_source(a, stub, &source));
    struct digest digest = hash_bytes(source, strlen(source));
    *out = str_printf(a, "%s/stubs/%s-%.16s", dirs_cache(a), os_machine(), digest_hex(a, &digest));
    const char *library = path_join(a, *out, stub->file);
    if (!fs_is_file(library)) {
        struct scratch_dir scratch;
        TRY(scratch_dir_begin(a, NULL, &scratch));
        struct error *err = compile_stub(target, stub, source, scratch.path, *out);
        scratch_dir_end(&scratch);
        TRY(err);
        report_detail("made a stub of `%s` in `%s`", stub->soname, *out);
    }
    strlist_extend(a, &probe.watched, &stub->headers);
    strlist_add(a, &probe.made, library);
    probe_store(a, &probe, *out);
    return NULL;
}

static struct error *stub_dir(struct target *target, const struct stub *stub, const char **out) {
    const struct cuda *cuda;
    TRY(target_cuda(target, &cuda));
    for (size_t i = 0; i < cuda->stub_dirs.count; i++) {
        *out = cuda->stub_dirs.items[i];
        if (fs_is_file(path_join(target->arena, *out, stub->file)))
            return NULL;
    }
    return error_wrap(target->arena, make_stub(target, stub, out), "cannot make a stub of `%s`",
                      stub->soname);
}

struct error *cuda_driver_stub_dir(struct target *target, const char **out) {
    static const char *const headers[] = {"cuda.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h",
                                          "cudaProfiler.h"};
    const struct cuda *cuda;
    TRY(target_cuda(target, &cuda));
    struct stub stub = {"libcuda.so", "libcuda.so.1", "cu", {0}};
    for (size_t i = 0; i < ARRAY_LEN(headers); i++)
        strlist_add(target->arena, &stub.headers,
                    path_join(target->arena, cuda->include_dir, headers[i]));
    return stub_dir(target, &stub, out);
}

struct error *cuda_nvml_stub_dir(struct target *target, const char *header, const char **out) {
    struct stub stub = {"libnvidia-ml.so", "libnvidia-ml.so.1", "nvml", {0}};
    strlist_add(target->arena, &stub.headers, header);
    return stub_dir(target, &stub, out);
}
