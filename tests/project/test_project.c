#include "unit.h"

#include "project/files.h"
#include "project/matrix_settings.h"

#define BACKEND "build-system.build-backend = 'warpwheel'\n"
#define NAMED BACKEND "[project]\nname = 'My.Ops'\n"
#define VALID NAMED "version = '1.0'\n"

static struct error *load(void **state, const char *text, struct project *project) {
    unit_write(state, "pyproject.toml", text);
    return project_load(unit_arena(state), unit_dir(state), NULL, project);
}

static void touch(void **state, const char *names) {
    struct strlist list = str_split(unit_arena(state), names, " ");
    for (size_t i = 0; i < list.count; i++)
        unit_write(state, list.items[i], "");
}

static const char *wheel_targets(void **state, const char *text) {
    struct arena *a = unit_arena(state);
    struct project project;
    struct package_files files;
    struct strlist targets = {0};
    assert_ok(load(state, text, &project));
    assert_ok(files_for_wheel(a, &project, &project.settings, &(struct strlist){0}, &files));
    for (size_t i = 0; i < files.count; i++)
        strlist_add(a, &targets, files.items[i].target);
    return strlist_join(a, &targets, " ");
}

static void other_backends_need_little(void **state) {
    struct project project;
    assert_error(project_load(unit_arena(state), unit_dir(state), NULL, &project),
                 "no pyproject.toml or setup.py");
    touch(state, "setup.py");
    assert_ok(project_load(unit_arena(state), unit_dir(state), NULL, &project));
    assert_false(project.is_table);
    assert_string_equal(project.build_system.backend, "setuptools.build_meta:__legacy__");
    assert_contains(project.build_system.requirements.items[0], "setuptools");
    assert_ok(load(state,
                   "build-system = { requires = ['x'], build-backend = 'x.api' }\n"
                   "project = { name = 'a', dynamic = ['version', 'readme'], odd = 1 }\n"
                   "tool.warpwheel.arch = '9.0'",
                   &project));
    assert_string_equal(project.metadata.name, "a");
    assert_null(project.metadata.version);
    assert_string_equal(project.settings.arch, "9.0");
}

static void faults_in_the_project_table_are_named(void **state) {
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"build-system = { requires = ['warpwheel'], build-backend = 'warpwheel.build' }",
         "no backend `warpwheel.build`"},
        {BACKEND, "no `[project]` table"},
        {NAMED, "has no `version`"},
        {NAMED "version = '1.x'", ":4:11: `1.x` is not a valid version"},
        {VALID "dynamic = ['version']", "also listed in `dynamic`"},
        {VALID "dynamic = ['readme']", "only `version` can be dynamic"},
        {VALID "requires_python = '>=3'", "unknown key `requires_python`"},
        {VALID "requires-python = 3.10", "`3.10` is not a version specifier"},
        {VALID "dependencies = ['a', 'b 2']", ":5:22: `b 2` is not a valid requirement"},
        {VALID "description = \"a\\nName: b\"", "must be one line"},
        {VALID "readme = 'README.md'", "`README.md` does not exist"},
        {VALID "license = 'Apache 2.0'", "not an SPDX licence expression"},
        {VALID "license-files = ['COPYING*']", "no licence file matches"},
        {VALID "license-files = ['../LICENSE']", "inside the project"},
        {VALID "authors = ['A <a@b.c>']", "must be a table"},
        {VALID "scripts.go = 'ops.main'", "`module:function`"},
        {VALID "scripts.'../go' = 'ops:main'", "cannot name an entry point"},
        {VALID "entry-points.console_scripts.go = 'a:b'", "`[project.scripts]`"},
        {VALID "optional-dependencies = { a_b = [], A-B = [] }", "both named `a-b`"},
        {VALID "[tool.warpweel]", "did you mean `tool.warpwheel`"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct project project;
        const struct error *err = load(state, cases[i][0], &project);
        assert_error(err, cases[i][1]);
        assert_int_equal(err->kind, ERROR_USAGE);
    }
}

static void a_version_is_found_in_a_file(void **state) {
    static const char *const cases[][3] = {
        {"VERSION", "\xEF\xBB\xBFv1.2-RC1\r\n", "1.2rc1"},
        {"v.py", "MIN_VERSION = '9'\n# __version__ = '8'\n__version__: str = \"1.3\"  # x\n",
         "1.3"},
        {"v.py", "__version__ = version = '1.4'\n", "1.4"},
        {"v.h", "#define OPS_VERSION \"1.5\"\n", "1.5"},
        {"CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(x\n VERSION 1.6)", "1.6"},
        {"v.py", "__version__ = '1.0' + suffix\n", NULL},
        {"v.py", "MIN_TORCH_VERSION = '2.4'\n__version__ = compute()\n", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct project project;
        unit_write(state, cases[i][0], cases[i][1]);
        const char *text = str_printf(
            unit_arena(state), NAMED "dynamic = ['version']\n[tool.warpwheel]\nversion.file = '%s'",
            cases[i][0]);
        if (!cases[i][2]) {
            assert_error(load(state, text, &project), "found no version");
            continue;
        }
        assert_ok(load(state, text, &project));
        assert_string_equal(project.metadata.version, cases[i][2]);
    }
}

static void a_local_version_replaces_the_old_one(void **state) {
    struct arena *a = unit_arena(state);
    struct project project;
    assert_ok(load(state, NAMED "version = '1.10+old'", &project));
    assert_ok(metadata_set_local_version(a, &project.metadata, "CU130_x"));
    assert_string_equal(metadata_stem(a, &project.metadata), "my_ops-1.10+cu130.x");
    assert_contains(metadata_text(a, &project.metadata), "\nVersion: 1.10+cu130.x\n");
    assert_error(metadata_set_local_version(a, &project.metadata, "a/b"), "not a local version");
}

static void a_wheel_takes_no_file_by_accident(void **state) {
    touch(state, "src/my_ops/native.cpp python/my_ops/__init__.py python/my_ops/py.typed "
                 "python/my_ops/_C.cpython-39-x86_64-linux-gnu.so python/my_ops/libx.so.1 "
                 "python/my_ops/__pycache__/a.pyc python/my_ops/.env python/my_ops/a.py~ "
                 "python/my_ops/k.cu python/my_ops/tests/t.py python/my_ops/data/a.json "
                 "csrc/api/ops.h csrc/api/deep/more.h");
    assert_string_equal(wheel_targets(state, VALID),
                        "my_ops/__init__.py my_ops/data/a.json my_ops/py.typed my_ops/tests/t.py");
    assert_string_equal(
        wheel_targets(state, VALID "[tool.warpwheel]\nexclude = ['tests/', '*.json']\n"
                                   "include = ['python/my_ops/*.cu', "
                                   "{ from = 'csrc/api/**/*.h', to = 'my_ops/include' }]"),
        "my_ops/__init__.py my_ops/include/deep/more.h my_ops/include/ops.h my_ops/k.cu "
        "my_ops/py.typed");
}

static void packages_are_found_or_named(void **state) {
    struct project project;
    struct package_files files;
    touch(state, "lib/one.py other/__init__.py other/sub/__init__.py");
    assert_ok(load(state, VALID, &project));
    assert_error(files_for_wheel(unit_arena(state), &project, &project.settings,
                                 &(struct strlist){0}, &files),
                 "found no package `my_ops`");
    assert_string_equal(
        wheel_targets(state,
                      VALID "[tool.warpwheel]\npackages = ['lib/one.py', 'other', 'other.sub']"),
        "one.py other/__init__.py other/sub/__init__.py");
    assert_string_equal(
        wheel_targets(state,
                      VALID "[[tool.warpwheel.extension]]\nname = 'other._C'\nsources = 'a.c'"),
        "other/__init__.py other/sub/__init__.py");
    touch(state, "src/my/ops/__init__.py");
    assert_string_equal(wheel_targets(state, VALID), "my/ops/__init__.py");
}

static void dependency_groups_nest_only_so_deep(void **state) {
    struct arena *a = unit_arena(state);
    struct strbuf text = {0};
    struct strlist found = {0};
    struct project project;
    strbuf_add(a, &text, VALID "[dependency-groups]\ng0 = ['pytest']\n");
    for (int i = 1; i <= 64; i++)
        strbuf_addf(a, &text, "g%d = [{ include-group = 'g%d' }]\n", i, i - 1);
    assert_ok(load(state, text.data, &project));
    assert_ok(dependency_group_read(a, project.document, "g63", &found));
    assert_true(strlist_has(&found, "pytest"));
    assert_error(dependency_group_read(a, project.document, "g64", &found), "64 levels deep");
}

UNIT_MAIN(UNIT(dependency_groups_nest_only_so_deep), UNIT(other_backends_need_little),
          UNIT(faults_in_the_project_table_are_named), UNIT(a_version_is_found_in_a_file),
          UNIT(a_local_version_replaces_the_old_one), UNIT(a_wheel_takes_no_file_by_accident),
          UNIT(packages_are_found_or_named))
