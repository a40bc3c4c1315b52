#include "project/settings_table.h"

#include "base/path.h"
#include "base/run.h"
#include "project/requirement.h"

#include <ctype.h>
#include <string.h>

struct error *setting_choose(struct arena *a, const char *what, const char *const *choices,
                             const char **text) {
    struct strlist names = {0};
    strlist_add_array(a, &names, choices);
    for (; *choices; choices++) {
        if (str_eq_nocase(*choices, *text)) {
            *text = *choices;
            return NULL;
        }
    }
    return error_hint(a, error_usage(a, "`%s` is not %s", *text, what), "choose from %s",
                      quoted_list(a, &names));
}

static struct error *check_build_type(struct arena *a, const char **text) {
    static const char *const types[] = {"Release", "Debug", "RelWithDebInfo", "MinSizeRel", NULL};
    return setting_choose(a, "a build type", types, text);
}

static struct error *check_vendor(struct arena *a, const char **text) {
    return setting_choose(a, "a vendor", vendor_names, text);
}

static struct error *check_vendor_range(struct arena *a, const char **text) {
    size_t size = strcspn(*text, " <>=!~");
    const char *name = str_slice(a, *text, size);
    struct specifiers range;
    TRY(check_vendor(a, &name));
    TRY(specifiers_parse(a, *text + size, &range));
    *text = str_printf(a, "%s%s", name, specifiers_text(a, &range));
    return NULL;
}

static struct error *check_variable(struct arena *a, const char **text) {
    return name_is_identifier(*text)
               ? NULL
               : error_usage(a, "`%s` cannot name a variable: use letters, digits and `_`", *text);
}

static struct error *check_prefix(struct arena *a, const char **text) {
    if (str_ends(*text, "_"))
        *text = str_slice(a, *text, strlen(*text) - 1);
    return check_variable(a, text);
}

static struct error *check_module(struct arena *a, const char **text) {
    if (name_is_dotted_identifier(*text))
        return NULL;
    return error_hint(a, error_usage(a, "`%s` is not a module name", *text),
                      "write it as you would import it, such as `my_ops._C`");
}

static struct error *check_step_name(struct arena *a, const char **text) {
    if (isalnum((unsigned char)**text) &&
        name_is_identifier(str_printf(a, "_%s", str_replace(a, *text, "-", "_"))))
        return NULL;
    return error_usage(a, "`%s` cannot name a step: use letters, digits, `-` and `_`", *text);
}

static struct error *check_abi3(struct arena *a, const char **text) {
    const char *minor_text = str_after(*text, "3.");
    uint64_t minor;
    if (minor_text && str_to_u64(minor_text, &minor) && minor >= 2 && minor < 100)
        return NULL;
    return error_hint(a, error_usage(a, "`%s` is not a Python version with a stable ABI", *text),
                      "give the oldest Python to support, such as `abi3 = \"3.10\"`");
}

/* Backslashes become slashes, so that a path written on Windows means the same everywhere. */
static struct error *check_path(struct arena *a, const char **text) {
    if (!**text)
        return error_usage(a, "a path cannot be empty");
    *text = str_replace(a, *text, "\\", "/");
    return NULL;
}

struct error *setting_check_wheel_folder(struct arena *a, const char **text) {
    *text = path_normalize(a, str_replace(a, *text, "\\", "/"));
    if (!path_stays_inside(*text))
        return error_usage(a, "`%s` is not a folder inside the wheel", *text);
    return NULL;
}

struct error *setting_check_launcher(struct arena *a, const char **text) {
    if (str_in(path_stem(a, *text), ARGV("sccache", "ccache")) || str_eq(*text, "none"))
        return NULL;
    return error_hint(a, error_usage(a, "`%s` is not a launcher that warpwheel can use", *text),
                      "choose `sccache`, `ccache`, the path of either, or `none`");
}

struct error *setting_check_remote(struct arena *a, const char **text) {
    return setting_choose(a, "a kind of cluster that warpwheel can use",
                          ARGV("slurm", "sccache", "none"), text);
}

struct error *setting_read_count(struct arena *a, const char *text, unsigned *out) {
    uint64_t count;
    if (!str_to_u64(str_trim(a, text), &count) || !count || count > UINT16_MAX)
        return error_usage(a, "`%s` is not a whole number from 1 up", text);
    *out = (unsigned)count;
    return NULL;
}

static struct error *check_count(struct arena *a, const char **text) {
    return setting_read_count(a, *text, &(unsigned){0});
}

struct error *setting_check_manylinux(struct arena *a, const char **text) {
    const char *bare = str_after(*text, "manylinux_");
    *text = str_replace(a, bare ? bare : *text, ".", "_");
    if (strlen(*text) == 3 && **text == '2') /* a tool rewrote the bare number `2_28` as `228` */
        *text = str_printf(a, "2_%s", *text + 1);
    return setting_choose(a, "a manylinux policy that warpwheel can build for",
                          ARGV("2_28", "2_34", "none"), text);
}

static struct error *check_macro(struct arena *a, const char **text) {
    *text += str_starts(*text, "-D") ? 2 : 0;
    const char *name = str_slice(a, *text, strcspn(*text, "=("));
    if (name_is_identifier(name) || strchr(name, '{'))
        return NULL;
    return error_usage(a, "`%s` is not `NAME` or `NAME=VALUE`", *text);
}

#define TOP(field) offsetof(struct settings, field)
const struct setting top_settings[] = {
    {"packages", SETTING_PATHS, TOP(packages), "Python packages and modules", check_path},
    {"include", SETTING_INCLUDES, TOP(include), "More files for the wheel", check_path},
    {"exclude", SETTING_PATHS, TOP(exclude), "Files to leave out", check_path},
    {"sdist-include", SETTING_PATHS, TOP(sdist_include), "More files for the sdist", check_path,
     true},
    {"sdist-exclude", SETTING_PATHS, TOP(sdist_exclude), "Files to leave out of the sdist",
     check_path, true},
    {"backends", SETTING_NAMES, TOP(vendors), "GPU vendors, in order of preference",
     check_vendor_range, true},
    {"arch", SETTING_JOINED, TOP(arch), "GPU architectures"},
    {"env-prefix", SETTING_TEXT, TOP(env_prefix), "Prefix of the variables that force vendors",
     check_prefix, true},
    {"build-type", SETTING_TEXT, TOP(build_type), "Optimisation and debug level", check_build_type},
    {"local-version", SETTING_TEMPLATE, TOP(local_version), "Template of the version's local part"},
    {"pin", SETTING_BOOL, TOP(pin), "Add the requirements that the binaries imply"},
    {"launcher", SETTING_TEXT, TOP(launcher), "sccache or ccache, beneath the compile engine",
     setting_check_launcher, true},
    {"remote", SETTING_TEXT, TOP(remote), "slurm or sccache, to run the costly steps on a cluster",
     setting_check_remote, true},
    {"remote-jobs", SETTING_TEXT, TOP(remote_jobs), "Steps on the cluster at once", check_count,
     true},
    {"manylinux", SETTING_TEXT, TOP(manylinux), "The manylinux policy to build for, such as 2_28",
     setting_check_manylinux, true},
    {"build-constraints", SETTING_TEXT, TOP(build_constraints),
     "A file that locks the build requirements", NULL, true},
    {"version", SETTING_STRUCTURE, 0, "Where a dynamic version comes from", NULL, true},
    {"extension", SETTING_STRUCTURE, 0, "Extension modules", NULL, true},
    {"defaults", SETTING_STRUCTURE, 0, "What every extension starts from", NULL, true},
    {"generate", SETTING_STRUCTURE, 0, "Commands that write sources", NULL, true},
    {"cmake", SETTING_STRUCTURE, 0, "CMake steps", NULL, true},
    {"repair", SETTING_STRUCTURE, 0, "What is bundled, and what need not load", NULL, true},
    {"options", SETTING_STRUCTURE, 0, "The project's own switches", NULL, true},
    {"when", SETTING_WHEN, 0, "Settings that apply under a condition"},
    {"matrix", SETTING_STRUCTURE, 0, "The Pythons, toolkits and torches to build for", NULL, true},
    {"workspace", SETTING_STRUCTURE, 0, "Projects that are built together", NULL, true},
    {0},
};

#define EXTENSION(field) offsetof(struct extension, field)
const struct setting extension_settings[] = {
    {"name", SETTING_TEXT, EXTENSION(name), "The module's import name", check_module},
    {"if", SETTING_STRUCTURE, 0, "The condition under which it is built", NULL, true},
    {"sources", SETTING_PATHS, EXTENSION(sources), "Source files or patterns", check_path},
    {"uses", SETTING_NAMES, EXTENSION(uses), "SDKs and libraries to find"},
    {"include-dirs", SETTING_PATHS, EXTENSION(include_dirs), "Header folders", check_path},
    {"defines", SETTING_MACROS, EXTENSION(defines), "Macros for every source", check_macro},
    {"c-flags", SETTING_FLAGS, EXTENSION(c_flags), "Flags for C sources"},
    {"cxx-flags", SETTING_FLAGS, EXTENSION(cxx_flags), "Flags for C++ sources"},
    {"nvcc-flags", SETTING_FLAGS, EXTENSION(nvcc_flags), "Flags for nvcc"},
    {"hip-flags", SETTING_FLAGS, EXTENSION(hip_flags), "Flags for hipcc"},
    {"cython-flags", SETTING_FLAGS, EXTENSION(cython_flags), "Flags for Cython"},
    {"files", SETTING_FILES, EXTENSION(files), "Flags for single sources, by pattern", check_path},
    {"link-flags", SETTING_FLAGS, EXTENSION(link_flags), "Flags for the link"},
    {"libraries", SETTING_NAMES, EXTENSION(libraries), "Libraries to link"},
    {"library-dirs", SETTING_PATHS, EXTENSION(library_dirs), "Library folders", check_path},
    {"abi3", SETTING_TEXT_OR_OFF, EXTENSION(abi3), "The oldest Python, for the stable ABI",
     check_abi3},
    {"rdc", SETTING_BOOL, EXTENSION(rdc), "Relocatable device code"},
    {"stubs", SETTING_BOOL, EXTENSION(stubs), "Generate type stubs from the built module"},
    {"when", SETTING_WHEN, 0, "Settings that apply under a condition"},
    {0},
};

#define FILES(field) offsetof(struct file_flags, field)
const struct setting file_settings[] = {
    {"include-dirs", SETTING_PATHS, FILES(include_dirs), "Header folders", check_path},
    {"defines", SETTING_MACROS, FILES(defines), "Macros", check_macro},
    {"c-flags", SETTING_FLAGS, FILES(c_flags), "Flags for C sources"},
    {"cxx-flags", SETTING_FLAGS, FILES(cxx_flags), "Flags for C++ sources"},
    {"nvcc-flags", SETTING_FLAGS, FILES(nvcc_flags), "Flags for nvcc"},
    {"hip-flags", SETTING_FLAGS, FILES(hip_flags), "Flags for hipcc"},
    {0},
};

#define GENERATOR(field) offsetof(struct generator, field)
const struct setting generate_settings[] = {
    {"if", SETTING_STRUCTURE, 0, "The condition under which it runs", NULL, true},
    {"command", SETTING_FLAGS, GENERATOR(command), "The program and its arguments"},
    {"inputs", SETTING_PATHS, GENERATOR(inputs), "Files that it reads", check_path},
    {"outputs", SETTING_PATHS, GENERATOR(outputs), "Files that it writes, in {generated}",
     check_path},
    {"when", SETTING_WHEN, 0, "Settings that apply under a condition"},
    {0},
};

#define STEP(field) offsetof(struct cmake_step, field)
const struct setting cmake_settings[] = {
    {"name", SETTING_TEXT, STEP(name), "The step's name", check_step_name},
    {"if", SETTING_STRUCTURE, 0, "The condition under which it runs", NULL, true},
    {"source", SETTING_TEXT, STEP(source), "The folder with CMakeLists.txt", check_path},
    {"uses", SETTING_NAMES, STEP(uses), "SDKs and libraries to hand to CMake"},
    {"define", SETTING_VARIABLES, STEP(defines), "CMake variables"},
    {"targets", SETTING_NAMES, STEP(targets), "Targets to build"},
    {"install-to", SETTING_TEXT, STEP(install_to), "The folder of the wheel to install into",
     setting_check_wheel_folder},
    {"install", SETTING_BOOL, STEP(install), "Run CMake's install rules"},
    {"when", SETTING_WHEN, 0, "Settings that apply under a condition"},
    {0},
};

#define REPAIR(field) offsetof(struct repair_settings, field)
const struct setting repair_settings_rows[] = {
    {"exclude", SETTING_PATHS, REPAIR(exclude), "Libraries that are neither bundled nor missed"},
    {"allow-undefined", SETTING_PATHS, REPAIR(allow_undefined),
     "Symbols that something else defines at run time"},
    {"optional", SETTING_PATHS, REPAIR(optional),
     "Binaries that need not load everywhere, and that add no requirement"},
    {"enabled", SETTING_BOOL, REPAIR(enabled), "Bundle libraries, edit binaries and give the tag"},
    {"when", SETTING_WHEN, 0, "Settings that apply under a condition"},
    {0},
};

#define OPTION(field) offsetof(struct option_declaration, field)
const struct setting option_settings[] = {
    {"default", SETTING_STRUCTURE, 0, "A boolean or a string"},
    {"env", SETTING_TEXT, OPTION(env), "The variable that sets it", check_variable},
    {"needs-files", SETTING_PATHS, OPTION(needs_files), "Files that it cannot do without",
     check_path},
    {"backend", SETTING_TEXT, OPTION(vendor), "The vendor that it forces", check_vendor},
    {0},
};

const struct setting *setting_find(const struct setting *rows, const char *key) {
    for (; rows->key; rows++)
        if (str_eq(rows->key, key))
            return rows;
    return NULL;
}

struct strlist setting_keys(struct arena *a, const struct setting *rows) {
    struct strlist keys = {0};
    for (; rows->key; rows++)
        strlist_add(a, &keys, rows->key);
    return keys;
}
