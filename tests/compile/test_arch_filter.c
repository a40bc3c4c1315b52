#include "unit.h"

#include "base/run.h"
#include "compile/arch_filter.h"

/* In the lines here, `@80:sm_80` stands for `-gencode=arch=compute_80,code=sm_80`. */
static const char *filtered(void **state, const char *named, const char *line) {
    struct arena *a = unit_arena(state);
    const char *start = "-gencode=arch=compute_";
    line = str_replace(a, str_replace(a, line, "@", start), ":", ",code=");
    struct strlist argv = str_split(a, line, " ");
    argv = arch_filter_command(a, named, &argv, &(struct arch_changes){0});
    return str_replace(a, str_replace(a, strlist_join(a, &argv, " "), start, "@"), ",code=", ":");
}

#define NINE "nvcc @75:sm_75 @80:sm_80 @87:sm_87 @90:sm_90 @100:sm_100 @120:[sm_120,compute_120] -c"

static void keeps_what_the_driver_would_load(void **state) {
    assert_string_equal(filtered(state, "90-real", NINE), "nvcc @90:sm_90 -c");
    assert_string_equal(filtered(state, "89-real;121-real", NINE), "nvcc @80:sm_80 @120:sm_120 -c");
    assert_string_equal(filtered(state, "87-real", NINE), "nvcc @87:sm_87 -c");
    assert_string_equal(
        filtered(state, "103-real", "nvcc @100f:sm_100f @100a:sm_100a @103a:sm_103a"),
        "nvcc @100f:sm_100f @103a:sm_103a");
    assert_string_equal(filtered(state, "90-real", "nvcc @75:compute_75 @80:[sm_80,compute_80]"),
                        "nvcc @80:compute_80");
    assert_string_equal(filtered(state, "90-real", "nvcc @80:sm_90 @80:sm_80"), "nvcc @80:sm_90");
}

static void keeps_ptx_where_it_is_asked_for(void **state) {
    assert_string_equal(filtered(state, "86", NINE), "nvcc @80:sm_80 @80:compute_80 -c");
    assert_string_equal(filtered(state, "90", "nvcc @80:compute_80 @90a:sm_90a"),
                        "nvcc @80:compute_80 @90a:sm_90a");
}

static void serves_a_gpu_that_the_script_lacks_only_from_an_older_one(void **state) {
    assert_string_equal(filtered(state, "110-real", NINE), "nvcc @110:sm_110 -c");
    assert_string_equal(filtered(state, "80-real", "nvcc @100:sm_100 @90:sm_90"), "nvcc @90:sm_90");
    assert_string_equal(filtered(state, "100-real", "nvcc @90a:sm_90a"), "nvcc @90a:sm_90a");
}

static void reads_every_spelling(void **state) {
    assert_string_equal(filtered(state, "80-real", "nvcc -O3 -arch sm_80 -c"),
                        "nvcc -O3 @80:sm_80 -c");
    assert_string_equal(filtered(state, "86-real", "nvcc -arch=all-major"), "nvcc @80:sm_80");
    assert_string_equal(filtered(state, "86-real", "nvcc -arch=native"), "nvcc @86:sm_86");
    assert_string_equal(filtered(state, "86-real", "nvcc -arch=compute_80 --gpu-code=sm_80,sm_86"),
                        "nvcc @80:sm_86");
    assert_string_equal(
        filtered(state, "80-real", "nvcc --generate-code arch=compute_80:\"sm_80,compute_80\""),
        "nvcc @80:sm_80");
}

static void leaves_alone_what_it_cannot_judge(void **state) {
    const char *const *line =
        ARGV("nvcc -c a.cu", "nvcc -arch=sm_80 -ptx", "nvcc @80:lto_80 @90:sm_90",
             "nvcc -Xptxas -arch=sm_80", "nvcc -gencode", "nvcc -gencode=arch", "gcc -arch x86_64",
             "hipcc --offload-arch=gfx90a --offload-arch=gfx942");
    for (; *line; line++)
        assert_string_equal(filtered(state, "90-real", *line), *line);
}

static void filters_amd_targets(void **state) {
    const char *line = "hipcc --offload-arch=gfx90a,gfx942 --offload-arch=gfx11-generic -c";
    assert_string_equal(filtered(state, "gfx942", line), "hipcc --offload-arch=gfx942 -c");
    assert_string_equal(filtered(state, "gfx1101", line), "hipcc --offload-arch=gfx11-generic -c");
    assert_string_equal(filtered(state, "gfx950", line), "hipcc --offload-arch=gfx950 -c");
}

UNIT_MAIN(UNIT(keeps_what_the_driver_would_load), UNIT(keeps_ptx_where_it_is_asked_for),
          UNIT(serves_a_gpu_that_the_script_lacks_only_from_an_older_one),
          UNIT(reads_every_spelling), UNIT(leaves_alone_what_it_cannot_judge),
          UNIT(filters_amd_targets))
