#include "unit.h"

#include "wheel/policy.h"
#include "wheel/providers.h"
#include "wheel/wheel.h"

static void names_come_apart_and_back(void **state) {
    struct arena *a = unit_arena(state);
    const char *file = "fast_ops-1.0+cu130-2b-cp312.cp313-abi3-linux_x86_64.any.whl";
    struct wheel_name name;
    assert_ok(wheel_name_parse(a, path_join(a, "some-dir", file), &name));
    assert_string_equal(name.build, "2b");
    assert_string_equal(wheel_file_name(a, &name), file);
    assert_string_equal(wheel_dist_info(a, &name), "fast_ops-1.0+cu130.dist-info");
    struct strlist tags = wheel_name_tags(a, &name);
    assert_int_equal(tags.count, 4);
    assert_ok(wheel_name_set_tags(a, &name, &tags));
    assert_string_equal(name.platform, "any.linux_x86_64");

    const char *const bad[] = {"a-1-py3-none.whl",      "a-1--py3-none-any.whl",
                               "a-1-py3-none-any.zip",  "a-b-c-py3-none-any.whl",
                               "a-1-py3-none-any..whl", "..-1-py3-none-any.whl"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_error(wheel_name_parse(a, bad[i], &name), "not a wheel's name");
}

static void record_rows_survive_quoting(void **state) {
    struct arena *a = unit_arena(state);
    struct digest digest = hash_bytes("", 0), other = hash_bytes("x", 1);
    struct strbuf text = {0};
    record_add_row(a, &text, "a,\"b\"", &digest, 0);
    strbuf_add(a, &text,
               "\r\nc,sha256=47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=,0\r\nd,md5=x,1\ne");
    struct record record;
    assert_ok(record_parse(a, text.data, text.size, &record));
    assert_int_equal(record.count, 4);
    assert_int_equal(record_compare(a, record_find(&record, "a,\"b\""), &digest), RECORD_MATCHES);
    assert_int_equal(record_compare(a, record_find(&record, "c"), &digest), RECORD_MATCHES);
    assert_int_equal(record_compare(a, record_find(&record, "c"), &other), RECORD_DIFFERS);
    assert_int_equal(record_compare(a, record_find(&record, "d"), &other), RECORD_OTHER_ALGORITHM);
    assert_int_equal(record_compare(a, record_find(&record, "e"), &other), RECORD_NO_HASH);
    assert_int_equal(record_find(&record, "e")->line, 5);
    assert_error(record_parse(a, "a,,\n\"b,,", 8, &record), "line 2");
}

static void policies_follow_versions_and_machines(void **state) {
    assert_int_equal(policy_for_version("x86_64", "GLIBC_2.2.5"), 5);
    assert_int_equal(policy_for_version("x86_64", "GLIBC_2.18"), 24);
    assert_int_equal(policy_for_version("aarch64", "GLIBC_2.18"), 17);
    assert_int_equal(policy_for_version("x86_64", "GLIBCXX_3.4.29"), 34);
    assert_int_equal(policy_for_version("x86_64", "GLIBC_2.44"), 44);
    assert_int_equal(policy_for_version("x86_64", "GLIBCXX_3.4.99"), POLICY_NONE);
    assert_int_equal(policy_for_version("x86_64", "GLIBC_PRIVATE"), POLICY_NONE);
    assert_int_equal(policy_for_library("libgomp.so.1"), POLICY_NONE);

    unsigned policy;
    const char *arch;
    assert_true(policy_parse_tag("manylinux2014_aarch64", &policy, &arch));
    assert_string_equal(policy_tag(unit_arena(state), policy, arch),
                        "manylinux2014_aarch64.manylinux_2_17_aarch64");
    assert_false(policy_parse_tag("manylinux_2_28", &policy, &arch));
    assert_false(policy_parse_tag("win_amd64", &policy, &arch));
}

static void providers_are_known_by_name(void **state) {
    struct arena *a = unit_arena(state);
    assert_int_equal(provider_of(a, "KERNEL32.dll", 0).kind, PROVIDER_SYSTEM);
    assert_int_equal(provider_of(a, "libcuda.so.1", 13).kind, PROVIDER_DRIVER);
    assert_int_equal(provider_of(a, "libtorchvision.so", 0).kind, PROVIDER_NONE);
    assert_string_equal(provider_of(a, "libcublas.so.12", 13).package, "nvidia-cublas-cu12");
    struct provider either = provider_of(a, "libcurand.so.10", 0);
    assert_null(either.package);
    assert_string_equal(strlist_join(a, &either.dirs, " "), "nvidia/cu13/lib nvidia/curand/lib");
}

UNIT_MAIN(UNIT(names_come_apart_and_back), UNIT(record_rows_survive_quoting),
          UNIT(policies_follow_versions_and_machines), UNIT(providers_are_known_by_name))
