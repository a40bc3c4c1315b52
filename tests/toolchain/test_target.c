#include "unit.h"

#include "toolchain/arch.h"
#include "toolchain/cuda.h"
#include "toolchain/nvidia.h"
#include "toolchain/python.h"
#include "toolchain/usage.h"

static struct release release(const char *text) {
    struct release parsed;
    assert_true(release_parse(text, &parsed));
    return parsed;
}

static void ranges_compare_the_parts_that_they_give(void **state) {
    assert_true(release_in_range(release("12.9.86"), ">=12, <13"));
    assert_true(release_in_range(release("12.9.86"), "<=12.9"));
    assert_true(release_in_range(release("12.9.86"), "==12.*"));
    assert_true(release_in_range(release("2.11.0+cu130"), ">2.9"));
    assert_false(release_in_range(release("13.0"), ">=12,<13"));
    assert_false(release_in_range(release("12.9.86"), "!=12.9"));
    assert_true(release_in_range(release("12.9.86"), "~=12.8"));
    assert_false(release_in_range(release("12.6"), "~=12.8"));
    assert_false(release_in_range(release("13.0"), "~=12.8"));
    assert_false(release_in_range(release("12.9.86"), "~=12.8.0"));
    static const char *const malformed[] = {"~=12",  "12",    ">=",      "=12",
                                            "===12", ">=12x", ">=12rc1", ">=999999999999999999999"};
    for (size_t i = 0; i < ARRAY_LEN(malformed); i++)
        assert_error(release_range_check(unit_arena(state), malformed[i]), "not a range");
}

static struct cuda cuda_13(struct arena *a) {
    return (struct cuda){
        .version = release("13.0.88"),
        .targets = str_split(a, "100 100a 100f 103 110 120 120f 121 75 80 86 89 90 90a", " ")};
}

static void architectures_in_every_spelling(void **state) {
    static const char *const rows[][2] = {
        {"8.0;8.6;9.0a", "sm_80, sm_86, sm_90a"},
        {"8.0+PTX", "sm_80, compute_80"},
        {"10.0a 10.0", "sm_100, sm_100a"},
        {"12.0f", "sm_120f"},
        {"8", "sm_80"},
        {"12,100", "sm_100, sm_120"},
        {"86;sm_86;SM86;86-real", "sm_86"},
        {"90-virtual compute_80", "compute_80, compute_90"},
        {"Hopper", "sm_90, compute_90"},
        {"Blackwell+Tegra", "sm_110"},
        {"all-major", "sm_75, sm_80, sm_90, sm_100, sm_110, sm_120, compute_120"},
        {"All",
         "sm_75, sm_80, sm_86, sm_89, sm_90, sm_100, sm_103, sm_110, sm_120, compute_120, sm_121"},
        {"\"8.0;;9.0;\"", "sm_80, sm_90"},
        {"8.0\xef\xbc\x9b"
         "9.0",
         "sm_80, sm_90"},
        {"gfx90a;8.0;dav-2201", "sm_80"},
    };
    struct arena *a = unit_arena(state);
    struct cuda cuda = cuda_13(a);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct arch_list list;
        assert_ok(arch_parse(a, rows[i][0], &cuda, false, &list));
        assert_string_equal(arch_list_text(a, &list), rows[i][1]);
    }
}

static void bad_architectures_are_quoted_and_explained(void **state) {
    static const char *const rows[][3] = {
        {"8.0;7.0", "`7.0`", "--cuda 12.9"}, {"Volta", "`Volta`", "--cuda 12.9"},
        {"10.1", "`10.1`", "renamed 11.0"},  {"8.6a", "`8.6a`", "start at 9.0"},
        {"13.0", "`13.0`", "newer toolkit"}, {"Hoper", "`Hoper`", "`hopper`"},
        {"8.10", "`8.10`", "such as"},       {"8.6 +PTX", "`+PTX`", "such as"},
        {"sm_", "`sm_`", "such as"},         {"10.0;10.0f", "`10.0f`", "keep one"},
    };
    struct arena *a = unit_arena(state);
    struct cuda cuda = cuda_13(a);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct arch_list list;
        struct error *err = arch_parse(a, rows[i][0], &cuda, false, &list);
        assert_error(err, rows[i][1]);
        assert_contains(err->hint, rows[i][2]);
        assert_int_equal(err->kind, ERROR_USAGE);
    }
}

static void architectures_for_other_tools(void **state) {
    struct arena *a = unit_arena(state);
    struct arch_list list;
    assert_ok(arch_parse(a, "80-real;90a;120-virtual", NULL, true, &list));
    assert_string_equal(arch_list_cmake(a, &list), "80-real;90a;120-virtual");
    assert_string_equal(arch_list_torch(a, &list), "8.0;9.0a+PTX;12.0+PTX");
}

static void nvidia_libraries_by_soname(void **state) {
    static const struct {
        const char *soname, *component;
        unsigned major;
    } rows[] = {
        {"libcublasLt.so.12", "cublas", 12},  {"libcufft.so.12", "cufft", 13},
        {"libcusparse.so.12", "cusparse", 0}, {"libcudnn_ops.so.9", "cudnn", 0},
        {"libnppig.so.13", "npp", 13},        {"libcuda.so.1", "driver", 0},
        {"CUDART64_12.dll", "cudart", 12},    {"nvrtc64_130_0.dll", "nvrtc", 13},
        {"nvcuda.dll", "driver", 0},          {"nvJitLink_120_0.dll", "nvjitlink", 12},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_ptr_equal(nvidia_by_soname(rows[i].soname), nvidia_by_name(rows[i].component));
        assert_int_equal(nvidia_soname_major(rows[i].soname), rows[i].major);
    }
    assert_null(nvidia_by_soname("libcudart-1a2b3c4d.so.12"));
    assert_null(nvidia_by_soname("libcudaext.so"));

    struct arena *a = unit_arena(state);
    assert_string_equal(nvidia_package(a, nvidia_by_name("cublas"), 12), "nvidia-cublas-cu12");
    assert_string_equal(nvidia_package(a, nvidia_by_name("cublas"), 13), "nvidia-cublas");
    assert_string_equal(nvidia_package(a, nvidia_by_name("nccl"), 13), "nvidia-nccl-cu13");
    assert_string_equal(nvidia_library_dir(a, nvidia_by_name("cupti"), 12),
                        "nvidia/cuda_cupti/lib");
    assert_string_equal(nvidia_library_dir(a, nvidia_by_name("cupti"), 13), "nvidia/cu13/lib");
    assert_null(nvidia_package(a, nvidia_by_name("driver"), 13));
}

static void uses_entries(void **state) {
    struct arena *a = unit_arena(state);
    struct use use;
    assert_ok(use_parse(a, "cmake:Boost >= 1.83[filesystem, json]", &use));
    assert_string_equal(use.name, "Boost");
    assert_string_equal(use.range, ">= 1.83");
    assert_string_equal(strlist_join(a, &use.components, "+"), "filesystem+json");
    assert_ok(use_parse(a, "step:hook/preload", &use));

    static const char *const rows[][2] = {
        {"", "is not one of"},
        {"cmake", "a name must follow"},
        {"cuda:cublass", "no component"},
        {"cmake:A[b", "not closed"},
        {"cmake:A;B", "is not a name"},
        {"pkg:--help", "is not a name"},
        {"cuda>twelve", "not a range"},
        {"torch:cuda", "`torch:python`"},
        {"numpy[x]", "only `cmake:NAME`"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_error(use_parse(a, rows[i][0], &use), rows[i][1]);
    assert_contains(use_parse(a, "cudnn", &use)->cause->hint, "`cuda:cudnn`");
}

static void stable_abi(void **state) {
    struct arena *a = unit_arena(state);
    struct python python = {.version = release("3.13.1"),
                            .implementation = "cpython",
                            .python_tag = "cp313",
                            .abi_tag = "cp313"};
    struct python_abi abi;
    assert_ok(python_abi(a, &python, "3.10", &abi));
    assert_string_equal(abi.python_tag, "cp310");
    assert_string_equal(abi.define, "Py_LIMITED_API=0x030A0000");
    assert_error(python_abi(a, &python, "3.14", &abi), "cannot be built with Python 3.13.1");
    assert_error(python_abi(a, &python, "310", &abi), "must be a Python version");

    python.free_threaded = true;
    python.abi_tag = "cp313t";
    assert_ok(python_abi(a, &python, "3.10", &abi));
    assert_string_equal(abi.abi_tag, "cp313t");
    assert_null(abi.define);
}

UNIT_MAIN(UNIT(ranges_compare_the_parts_that_they_give), UNIT(architectures_in_every_spelling),
          UNIT(bad_architectures_are_quoted_and_explained), UNIT(architectures_for_other_tools),
          UNIT(nvidia_libraries_by_soname), UNIT(uses_entries), UNIT(stable_abi))
