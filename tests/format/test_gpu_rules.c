#include "unit.h"

#include "base/embedded.h"
#include "format/gpu_rules.h"
#include "format/tables.h"

static void names_gpus(void **state) {
    static const char *const rows[][2] = {
        {"9.0", "9.0"},
        {"sm_90a", "9.0"},
        {"120", "12.0"},
        {"10.1", "11.0"},
        {"h100", "9.0"},
        {"NVIDIA A100-SXM4-80GB", "8.0"},
        {"A10G", "8.6"},
        {"Tesla T4", "7.5"},
        {"NVIDIA GeForce RTX 4090", "8.9"},
        {"RTX5070 Ti", "12.0"},
        {"RTX 5000 Ada Generation", "8.9"},
        {"Quadro RTX 5000", "7.5"},
        {"RTX A4000", "8.6"},
        {"NVIDIA RTX PRO 6000 Blackwell", "12.0"},
        {"L40S", "8.9"},
        {"Jetson AGX Orin", "8.7"},
        {"AMD Instinct MI300X", "gfx942"},
        {"gfx90a:xnack-", "gfx90a:xnack-"},
        {"MI455X", "gfx1250"},
        {"NVIDIA RTX A400", "8.6"},
        {"NVIDIA T1000 8GB", "7.5"},
        {"NVIDIA L2", "8.9"},
        {"RTX 2050", "8.6"},
        {"GeForce GTX 960M", "5.0"},
        {"GeForce GTX 960", "5.2"},
        {"NVIDIA GeForce RTX 3050 A Laptop GPU", "8.9"},
        {"NVIDIA TITAN X (Pascal)", "6.1"},
        {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", "8.0"},
        {"Jetson Orin Nano", "8.7"},
        {"Radeon RX 6800M", "gfx1031"},
        {"AMD Radeon RX 7700S", "gfx1102"},
        {"AMD Radeon AI PRO R9700", "gfx1201"},
        {"AMD Instinct MI250X / MI250", "gfx90a"},
        {"AMD Radeon(TM) 8060S Graphics", "gfx1151"},
        {"AMD Instinct\xe2\x84\xa2 MI300X", "gfx942"},
        {"Tesla V100-SXM2-32GB-LS", "7.0"},
        {"NVIDIA GeForce 840M", "5.0"},
    };
    struct arena *a = unit_arena(state);
    struct gpu gpu;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        assert_ok(gpu_parse(a, rows[i][0], &gpu));
        assert_string_equal(gpu_name(a, &gpu), rows[i][1]);
    }
    static const char *const wrong[] = {"",
                                        "9",
                                        "9.00",
                                        "H1000",
                                        "gfx",
                                        "RTX 5000",
                                        "-1",
                                        "RTX 4095",
                                        "RTX 3090 Ada",
                                        "RTX 5050X",
                                        "A900",
                                        "RTX PRO 9000",
                                        "H100X",
                                        "MI300Z",
                                        "GTX 860M",
                                        "NVIDIA",
                                        "AMD A10",
                                        "Radeon 840M",
                                        "GeForce 820M",
                                        "840M"};
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
        assert_error(gpu_parse(a, wrong[i], &gpu), "no GPU");
}

static void fits_targets_to_gpus(void **state) {
    static const struct {
        struct gpu_target target;
        struct gpu gpu;
        enum gpu_fit fit;
    } rows[] = {
        {{GPU_SASS, 80}, {89}, FIT_NATIVE},
        {{GPU_SASS, 86}, {80}, FIT_NONE},
        {{GPU_SASS, 80}, {90}, FIT_NONE},
        {{GPU_SASS, 80}, {87}, FIT_NONE},
        {{GPU_SASS, 87}, {89}, FIT_NONE},
        {{GPU_SASS, 101}, {110}, FIT_NATIVE},
        {{GPU_SASS, 101}, {103}, FIT_NONE},
        {{GPU_PTX, 80}, {120}, FIT_JIT},
        {{GPU_PTX, 90}, {89}, FIT_NONE},
        {{GPU_PTX, 90, 'a'}, {90}, FIT_JIT},
        {{GPU_PTX, 90, 'a'}, {100}, FIT_NONE},
        {{GPU_SASS, 100, 'a'}, {103}, FIT_NONE},
        {{GPU_SASS, 100, 'f'}, {103}, FIT_NATIVE},
        {{GPU_SASS, 103, 'f'}, {100}, FIT_NONE},
        {{GPU_PTX, 100, 'f'}, {120}, FIT_NONE},
        {{GPU_LTO, 90}, {90}, FIT_NONE},
        {{GPU_HIP, .hip_id = "gfx90a"}, {0, "gfx90a:xnack+"}, FIT_NATIVE},
        {{GPU_HIP, .hip_id = "gfx1100"}, {0, "gfx1101"}, FIT_NONE},
        {{GPU_HIP, .hip_id = "gfx11-generic"}, {0, "gfx1151"}, FIT_NATIVE},
        {{GPU_HIP, .hip_id = "gfx9-generic"}, {0, "gfx90a"}, FIT_NONE},
        {{GPU_HIP, .hip_id = "gfx942"}, {90}, FIT_NONE},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        if (gpu_target_fit(&rows[i].target, &rows[i].gpu) != rows[i].fit)
            fail_msg("row %zu", i);
}

/* A CUDA 12.9 binary with sm_80 and compute_80. */
static struct driver_need need_for(struct arena *a, enum gpu_codec codec, unsigned cc) {
    struct gpu_image images[] = {{{GPU_SASS, 80}, codec}, {{GPU_PTX, 80}, GPU_ZSTD, 88}};
    struct gpu_container container = {.images = images, .image_count = 2};
    struct binary_facts facts = {BINARY_ELF, .containers = {&container, 1}, .cuda_major = 12};
    return gpu_judge(a, &facts, &(struct gpu){cc}, false).driver;
}

static void only_the_chosen_image_raises_the_driver(void **state) {
    struct arena *a = unit_arena(state);
    assert_string_equal(need_for(a, GPU_LZ4, 86).version, "525.60.13");
    assert_string_equal(need_for(a, GPU_ZSTD, 86).version, "550.54.14");
    assert_string_equal(need_for(a, GPU_STORED, 90).version, "575.51.03");
    assert_contains(need_for(a, GPU_STORED, 90).reason, "PTX 8.8");
}

static struct gpu_verdict judge(struct arena *a, struct gpu_image image, unsigned cuda,
                                unsigned cc) {
    struct gpu_container container = {.images = &image, .image_count = 1};
    struct binary_facts facts = {BINARY_ELF, .containers = {&container, 1}, .cuda_major = cuda / 10,
                                 .cuda_version = cuda};
    return gpu_judge(a, &facts, &(struct gpu){cc}, false);
}

static void orin_runs_older_machine_code_from_cuda_13_2(void **state) {
    struct arena *a = unit_arena(state);
    const struct gpu_image sm_80 = {{GPU_SASS, 80}}, sm_87 = {{GPU_SASS, 87}};
    assert_int_equal(judge(a, sm_80, 131, 87).native, 0);
    assert_string_equal(judge(a, sm_80, 132, 87).driver.version, "595");
    assert_string_equal(judge(a, sm_87, 132, 87).driver.version, "580");
    assert_int_equal(judge(a, sm_87, 132, 89).native, 0);
}

static void what_is_newer_than_the_table_needs_a_newer_driver(void **state) {
    struct arena *a = unit_arena(state);
    struct gpu_image ptx = {{GPU_PTX, 90}, .ptx_version = 95};
    assert_string_equal(judge(a, ptx, 135, 90).driver.version, "620");
    const struct table_rows *toolkits = table_rows(TABLE_CUDA);
    const char *newest_driver = toolkits->items[toolkits->count - 1][2];
    ptx.ptx_version = 199;
    assert_false(driver_meets(newest_driver, judge(a, ptx, 135, 90).driver));
    assert_false(
        driver_meets(newest_driver, judge(a, (struct gpu_image){{GPU_SASS, 90}}, 990, 90).driver));
}

static void every_row_is_whole_and_has_a_source(void **state) {
    static const struct {
        const char *file;
        size_t columns;
    } tables[TABLE_COUNT] = {{"tables/cuda.txt", 7},
                             {"tables/gpus.txt", 8},
                             {"tables/gpu_names.txt", 3},
                             {"tables/torch.txt", 8}};
    struct arena *a = unit_arena(state);
    for (enum table_name name = 0; name < TABLE_COUNT; name++) {
        for (size_t i = 0; i < table_rows(name)->count; i++) {
            struct strlist fields = {0};
            strlist_add_array(a, &fields, table_rows(name)->items[i]);
            assert_int_equal(fields.count, tables[name].columns);
            struct strlist sources = str_split(a, fields.items[fields.count - 1], " ");
            assert_true(sources.count);
            for (size_t k = 0; k < sources.count; k++)
                assert_contains(embedded_text(tables[name].file),
                                str_printf(a, "\n# %s: ", sources.items[k]));
        }
    }
}

static void no_product_is_taken_for_another(void **state) {
    struct arena *a = unit_arena(state);
    const struct table_rows *rows = table_rows(TABLE_GPU_NAMES);
    for (size_t i = 0; i < rows->count; i++) {
        struct strlist products = str_split(a, rows->items[i][1], ",");
        for (size_t k = 0; k < products.count; k++) {
            struct gpu gpu;
            assert_ok(gpu_parse(a, products.items[k], &gpu));
            assert_string_equal(gpu_name(a, &gpu), rows->items[i][0]);
            assert_non_null(gpu_model_of(&gpu).generation);
        }
    }
}

static void a_branch_meets_its_own_releases(void **state) {
    const struct driver_need need = {"550.54.14"};
    (void)state;
    assert_true(driver_meets("550", need));
    assert_true(driver_meets("550.127.05", need));
    assert_true(driver_meets("555", need));
    assert_false(driver_meets("550.40.07", need));
    assert_false(driver_meets("535", need));
}

UNIT_MAIN(UNIT(names_gpus), UNIT(fits_targets_to_gpus),
          UNIT(only_the_chosen_image_raises_the_driver), UNIT(a_branch_meets_its_own_releases),
          UNIT(orin_runs_older_machine_code_from_cuda_13_2),
          UNIT(what_is_newer_than_the_table_needs_a_newer_driver),
          UNIT(every_row_is_whole_and_has_a_source), UNIT(no_product_is_taken_for_another))
