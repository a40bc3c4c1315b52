/* What a binary does not state, but shows: its CUDA version, and the ABIs that it was built for. */
#include "format/facts_parts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SAMPLE_SIZE = 16 << 20, OLDEST_CUDA = 50, NEWEST_CUDA = 999 };

static unsigned major_from_libraries(const struct binary_facts *facts) {
    /* Those whose number is the toolkit's own. */
    static const char *const prefixes[] = {
        "libcudart.so.", "libcublas.so.", "libcublasLt.so.", "libnvrtc.so.", "libnvJitLink.so.",
        "libcupti.so.",  "libnvjpeg.so.", "cudart64_",       "cublas64_",    "cublasLt64_",
        "nvrtc64_",      "nvJitLink_",    "nvjpeg64_",
    };
    for (size_t p = 0; p < ARRAY_LEN(prefixes); p++)
        for (size_t i = 0; i <= facts->needed.count; i++) {
            const char *name = i < facts->needed.count ? facts->needed.items[i] : facts->soname;
            const char *number = name ? str_after(name, prefixes[p]) : NULL;
            unsigned long major = number ? strtoul(number, NULL, 10) : 0;
            if (major && major < 1000)
                return (unsigned)(major < 100 ? major : major / 10); /* nvrtc64_120_0.dll */
        }
    return 0;
}

/* "Cuda compilation tools, release 13.0, V13.0.88" gives 130. */
static unsigned release_in(struct arena *a, const unsigned char *data, size_t size) {
    static const char marker[] = "compilation tools, release ";
    const char *found = bytes_find(data, size, marker);
    if (!found)
        return 0;
    found += sizeof marker - 1;
    size_t left = size - (size_t)(found - (const char *)data);
    char *rest = NULL;
    unsigned long major = strtoul(str_slice(a, found, left < 8 ? left : 8), &rest, 10);
    unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
    return major < 100 && minor < 10 ? (unsigned)(major * 10 + minor) : 0;
}

/* Newer cubins carry the compiler's banner in a note; older ones have the number in the header. */
static unsigned toolkit_of_cubin(struct arena *a, const unsigned char *data, size_t size) {
    struct elf elf;
    if (elf_open(a, source_from_memory(a, data, size), &elf))
        return 0;
    if (elf.version >= OLDEST_CUDA && elf.version <= NEWEST_CUDA)
        return elf.version;
    return release_in(a, data, size);
}

static unsigned toolkit_of_ptx(unsigned isa) {
    if (isa >= 87)
        return isa >= 90 ? isa + 40 : isa + 41; /* there was no 12.7, and 12.6 kept ISA 8.5 */
    return isa >= 70 ? isa + 40 : 0;
}

/* One cubin stands for all: the last small one, which a deflated source has passed most lately. */
static unsigned toolkit_version(struct arena *a, struct source *source,
                                const struct gpu_container_list *containers) {
    const struct gpu_image *sample = NULL;
    unsigned isa = 0;
    for (size_t c = 0; c < containers->count; c++)
        for (size_t i = 0; i < containers->items[c].image_count; i++) {
            const struct gpu_image *image = &containers->items[c].images[i];
            if (image->ptx_version > isa)
                isa = image->ptx_version;
            if (image->target.kind == GPU_SASS && image->codec != GPU_OTHER_CODEC &&
                image->size <= MAX_SAMPLE_SIZE && image->unpacked_size <= MAX_SAMPLE_SIZE &&
                (!sample || image->unpacked_size / 2 < sample->unpacked_size))
                sample = image;
        }
    const unsigned char *data = NULL;
    size_t size = 0;
    unsigned version = 0;
    if (sample && !gpu_image_load(a, source, sample, &data, &size))
        version = toolkit_of_cubin(a, data, size);
    return version ? version : toolkit_of_ptx(isa);
}

bool symbol_is_torch_cxx(const char *name) {
    static const char *const kinds[] = {"_ZN",   "_ZNK",  "_ZNR",  "_ZNO",
                                        "_ZNKR", "_ZTVN", "_ZTIN", "_ZTHN"};
    static const char *const spaces[] = {"2at", "3c10", "4c10d", "5torch", "6caffe2"};
    static const char *const windows_spaces[] = {"@at@@", "@c10@@", "@torch@@", "@caffe2@@"};
    for (size_t k = 0; name[0] == '_' && k < ARRAY_LEN(kinds); k++) {
        const char *rest = str_after(name, kinds[k]);
        for (size_t s = 0; rest && s < ARRAY_LEN(spaces); s++)
            if (str_starts(rest, spaces[s]))
                return true;
    }
    for (size_t s = 0; name[0] == '?' && s < ARRAY_LEN(windows_spaces); s++)
        if (strstr(name, windows_spaces[s]))
            return true;
    return false;
}

bool symbol_is_torch_c(const char *name) {
    return str_starts(name, "aoti_torch_") || str_starts(name, "torch_");
}

bool symbol_is_python_c(const char *name) {
    const char *rest = str_after(name + (*name == '_'), "Py");
    return rest && (*rest == '_' || isupper((unsigned char)*rest));
}

static enum torch_abi torch_abi_of(const struct symbol_list *symbols) {
    enum torch_abi abi = TORCH_ABI_NONE;
    for (size_t i = 0; i < symbols->count; i++) {
        const struct symbol *symbol = &symbols->items[i];
        if (symbol->defined || symbol->weak)
            continue;
        if (symbol_is_torch_cxx(symbol->name) || str_starts(symbol->name, "THPVariable"))
            return TORCH_ABI_VERSIONED;
        if (symbol_is_torch_c(symbol->name))
            abi = TORCH_ABI_STABLE;
    }
    return abi;
}

/* Any code that uses std::string calls some of its members in libstdc++. */
static enum string_abi string_abi_of(const struct symbol_list *symbols) {
    enum string_abi abi = STRING_ABI_UNKNOWN;
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = symbols->items[i].name;
        if (!str_starts(name, "_Z"))
            continue;
        if (strstr(name, "7__cxx1112basic_string"))
            return STRING_ABI_CXX11;
        if (!symbols->items[i].defined && (str_starts(name, "_ZNSs") || str_starts(name, "_ZNKSs")))
            abi = STRING_ABI_OLD;
    }
    return abi;
}

void facts_infer(struct arena *a, struct source *source, const struct symbol_list *symbols,
                 struct binary_facts *facts) {
    facts->cuda_version = toolkit_version(a, source, &facts->containers);
    facts->cuda_major = major_from_libraries(facts);
    if (!facts->cuda_major)
        facts->cuda_major = facts->cuda_version / 10;
    facts->torch_abi = torch_abi_of(symbols);
    facts->string_abi = string_abi_of(symbols);
}
