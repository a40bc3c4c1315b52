#include "unit.h"

#include "project/matrix_settings.h"
#include "project/project.h"
#include "project/settings_table.h"

#define EXTENSION "[[extension]]\nname = 'ops._C'\nsources = ['a.cpp']\n"

static struct error *version_of(struct arena *a, void *context, const char *name,
                                const char **out) {
    if (context)
        return error_new(a, "asked for %s", name);
    *out = str_eq(name, "cuda") ? "12.8.1" : str_eq(name, "torch") ? "2.6.0a0+git1" : NULL;
    return NULL;
}

static struct error *value_of(struct arena *a, void *context, const char *name, const char **out) {
    (void)context;
    *out = str_printf(a, "/%s", name);
    return NULL;
}

static struct facts facts_for(struct arena *a, const char *vendors) {
    return (struct facts){str_split(a, vendors, " "), "linux", "x86_64", version_of, value_of};
}

/* `overrides` are separated by `|`. */
static struct error *resolve(void **state, const char *text, const char *overrides,
                             struct settings *out) {
    struct arena *a = unit_arena(state);
    struct toml_value *table;
    struct strlist list = str_split(a, overrides, "|");
    struct facts facts = facts_for(a, "cuda");
    TRY(toml_parse(a, "p.toml", text, strlen(text), TOML_1_1, &table));
    TRY(settings_load(a, unit_dir(state), table, &list, out));
    return settings_resolve(a, out, &facts, out);
}

#define assert_list(list, text) \
    assert_string_equal(strlist_join(unit_arena(state), &(list), "|"), (text))

static void conditions_follow_the_grammar(void **state) {
    static const struct {
        const char *text;
        bool holds;
    } cases[] = {
        {"cuda", true},
        {"none", false},
        {"rocm>=6", false},
        {"!rocm & linux && x86_64", true},
        {"windows & rocm | cuda", true},
        {"windows & (rocm | cuda)", false},
        {"cuda | rocm & windows", true},
        {"cuda>=12,<13", true},
        {"cuda == 12", true},
        {"cuda!=12.8", false},
        {"cuda>12.8", false},
        {"cuda<=12.8", true},
        {"cuda>=12.10", false},
        {"torch>=2.6 & !!torch", true},
        {"mode==fast & mode", true},
        {"mode != fast", false},
    };
    struct arena *a = unit_arena(state);
    struct facts facts = facts_for(a, "cuda");
    struct project_options options = {0};
    *VEC_ADD(a, &options) = (struct project_option){.name = "mode", .value = "fast", .on = true};
    struct scope scope = {&facts, &options};
    bool holds;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_ok(condition_holds(a, &scope, cases[i].text, &holds));
        if (holds != cases[i].holds)
            fail_msg("wrong answer for %s", cases[i].text);
    }
    facts.context = &facts; /* from here on, asking for a version fails */
    assert_ok(condition_holds(a, &scope, "cuda | torch>=2", &holds));
    assert_error(condition_holds(a, &scope, "cuda & torch>=2", &holds), "asked for torch");
}

static void defaults_when_and_overrides_stack_in_order(void **state) {
    struct settings s;
    assert_ok(resolve(
        state,
        "arch = [8.0, '9.0']\nexclude = ['x']\n"
        "when.cuda = { build-type = 'debug', arch = ['10.0'] }\n"
        "options.trace = false\n"
        "defaults = { cxx-flags = ['-a'], abi3 = '3.9', when.cuda.cxx-flags = '-b' }\n" EXTENSION
        "cxx-flags = \"-c '-d e'\"\nabi3 = 3.10\n"
        "uses = 'torch, cuda>=12,<13 cmake:Boost[json, url]'\n"
        "when.trace.defines = { LEVEL = 2, ON = true, OFF = false }\n"
        "when.rocm.uses = ['rocm']\n"
        "[[extension]]\nname = 'other'\nsources = 'b.hip'\nif = 'rocm'\n",
        "trace=yes|defaults.cxx-flags=-f|exclude=y|exclude=z|pin=off", &s));
    assert_string_equal(s.arch, "8.0;9.0;10.0");
    assert_string_equal(s.build_type, "Debug");
    assert_false(s.pin);
    assert_list(s.exclude, "y|z");
    assert_int_equal(s.extensions.count, 1);
    assert_list(s.extensions.items[0].cxx_flags, "-a|-b|-c|-d e|-f");
    assert_list(s.extensions.items[0].defines, "LEVEL=2|ON");
    assert_list(s.extensions.items[0].uses, "torch|cuda>=12,<13|cmake:Boost[json, url]");
    assert_string_equal(s.extensions.items[0].abi3, "3.10");
    assert_list(s.possible_sources, "a.cpp|b.hip");
    assert_true(strlist_has(&s.possible_uses, "rocm"));
}

static void placeholders_are_filled_or_left_out(void **state) {
    struct settings s;
    assert_ok(resolve(state,
                      "options.extra = { default = true }\n[[cmake]]\n"
                      "define = { A = '{cuda.enabled}/{rocm.enabled}', B = '{rocm.root}/x', "
                      "C = '{cuda.root};{cuda.major}.{cuda.minor}', D = true, E = '{extra}', "
                      "F = '${X} {0} {{stage}} {stage}', G = ['a', 1], H = 'old' }\n"
                      "when.cuda.define.D = false\n",
                      "cmake.define.H=new", &s));
    assert_list(s.steps.items[0].defines, "A=ON/OFF|C=/cuda.root;12.8|D=OFF|E=ON|"
                                          "F=${X} {0} {stage} /stage|G=a;1|H=new");
    struct facts facts = facts_for(unit_arena(state), "none");
    const char *local;
    assert_ok(local_version_expand(unit_arena(state), &(struct scope){&facts},
                                   "cu{cuda.major}.torch{torch.major}{torch.minor}", &local));
    assert_string_equal(local, "torch26");
    assert_ok(local_version_expand(unit_arena(state), &(struct scope){&facts},
                                   "cu{cuda.major}torch{torch.major}.{torch.minor}", &local));
    assert_string_equal(local, "torch2.6");
}

static void options_follow_the_precedence(void **state) {
    static const char text[] = "options.fast = { default = true, env = 'UNIT_FAST', "
                               "needs-files = ['fast.c'] }\n";
    struct settings s;
    assert_ok(resolve(state, text, "", &s));
    assert_false(s.options.items[0].on);
    assert_error(resolve(state, text, "fast=1", &s), "needs `fast.c`");
    unit_write(state, "fast.c", "");
    assert_ok(resolve(state, text, "", &s));
    assert_true(s.options.items[0].on);
    os_set_env("UNIT_FAST", "No");
    assert_ok(resolve(state, text, "", &s));
    assert_false(s.options.items[0].on);
    assert_ok(resolve(state, text, "options.fast=ON", &s));
    assert_true(s.options.items[0].on);
    os_set_env("UNIT_FAST", "maybe");
    assert_error(resolve(state, text, "", &s), "`UNIT_FAST` is `maybe`");
    os_set_env("UNIT_FAST", NULL);
}

static void faults_are_placed_and_explained(void **state) {
    static const struct {
        const char *text, *overrides, *message, *hint;
    } cases[] = {
        {EXTENSION "nvcc_flags = []", "", "p.toml:4:1: unknown key `nvcc_flags`", "`nvcc-flags`"},
        {EXTENSION "when.rocm.sorces = []", "", "p.toml:4:11: unknown key", "`sources`"},
        {EXTENSION "arch = '8.0'", "", "unknown key `arch`", "`[tool.warpwheel]`"},
        {EXTENSION "uses = ['é', true]", "", "p.toml:4:14: each item of `uses`"},
        {EXTENSION "rdc = 'perhaps'", "", "`rdc` must be `true` or `false`"},
        {EXTENSION "abi3 = true", "", "stable ABI", "3.10"},
        {EXTENSION "if = 'cdua'", "", "p.toml:4:6: cannot use the condition", "`cuda`"},
        {EXTENSION "if = 'cuda and linux'", "", "expected `&` or `|`"},
        {EXTENSION "if = '(cuda'", "", "expected `)`"},
        {EXTENSION "if = 'linux>=5'", "", "`linux` has no version"},
        {EXTENSION "when.windows.c-flags = ['{stag}']", "", "placeholder", "`{stage}`"},
        {EXTENSION EXTENSION, "", "the extension on line 1 is also named"},
        {"[[extension]]\nname = 'my-ops'", "", "not a module name"},
        {"[[extension]]\nsources = ['a.c']", "", "needs a `name`"},
        {"[[extension]]\nname = 'a'", "", "needs `sources`"},
        {"[[cmake]]\ninstall-to = 'a/../../x'", "", "not a folder inside the wheel"},
        {"backends = ['opencl']", "", "not a vendor", "`rocm`"},
        {"when.cuda.backends = ['cuda']", "", "cannot be set under `when`"},
        {"options.cuda = true", "", "cannot be named `cuda`"},
        {"when.cuda.matrix.python = ['3.12']", "", "cannot be set under `when`"},
        {"", "build_type=Debug", "unknown config setting", "`build-type`"},
        {"", "build-type=Fast", "--config-settings: `Fast` is not a build type"},
        {"pin = True", "", "p.toml:1:7: `True` is not", "`true`"},
        {"arch = “8.0”", "", "typographic quote"},
        {"packages = [\"src\\ops\"]", "", "an escape", "single quotes"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct settings s;
        const struct error *err = resolve(state, cases[i].text, cases[i].overrides, &s);
        assert_error(err, cases[i].message);
        assert_int_equal(err->kind, ERROR_USAGE);
        if (cases[i].hint)
            assert_contains(err->hint ? err->hint : err->cause->hint, cases[i].hint);
    }
}

static void sources_keep_their_order_and_come_once(void **state) {
    struct arena *a = unit_arena(state);
    unit_write(state, "c/b.cu", "");
    unit_write(state, "c/a.cu", "");
    unit_write(state, "c/deep/old.cu", "");
    struct extension extension = {0};
    struct strlist files = {0};
    STRLIST_ADD(a, &extension.sources, unit_path(state, "c/b.cu"), "./c/**/*.cu", "c/*.cpp",
                "!**/old.cu");
    assert_ok(extension_sources(a, unit_dir(state), &extension, &files));
    assert_list(files, "c/b.cu|c/a.cu");
    extension.sources = str_split(a, "c/*.cpp", " ");
    assert_error(extension_sources(a, unit_dir(state), &extension, &files), "no file matches");
    extension.sources = str_split(a, "c/x.cu", " ");
    assert_error(extension_sources(a, unit_dir(state), &extension, &files), "does not exist");
}

static void every_key_is_documented(void **state) {
    const struct setting *const tables[] = {
        top_settings,         extension_settings, generate_settings, cmake_settings,
        repair_settings_rows, option_settings,    matrix_settings,   merge_settings,
        test_settings_rows,   container_settings, github_settings,   slurm_settings,
        workspace_settings};
    struct arena *a = unit_arena(state);
    const char *page = fs_try_read(a, "docs/configuration.md");
    assert_non_null(page);
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct setting *row = tables[i]; row->key; row++)
            if (!strstr(page, str_printf(a, "`%s`", row->key)) &&
                !strstr(page, str_printf(a, "[tool.warpwheel.%s]", row->key)))
                fail_msg("the page lacks `%s`", row->key);
}

UNIT_MAIN(UNIT(every_key_is_documented), UNIT(conditions_follow_the_grammar),
          UNIT(defaults_when_and_overrides_stack_in_order),
          UNIT(placeholders_are_filled_or_left_out), UNIT(options_follow_the_precedence),
          UNIT(faults_are_placed_and_explained), UNIT(sources_keep_their_order_and_come_once))
