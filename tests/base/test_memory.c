#include "unit.h"

#include "base/os/system.h"

static void machine_with(void **state, const char *cgroup, const char *mountinfo) {
    unit_write(state, "proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
    unit_write(state, "proc/self/cgroup", cgroup);
    unit_write(state, "proc/self/mountinfo", mountinfo);
}

static uint64_t available(void **state) {
    if (!str_eq(os_name(), "linux"))
        skip();
    return os_memory_available(unit_arena(state), unit_dir(state));
}

static void nothing_to_read_means_unknown(void **state) {
    assert_true(available(state) == UINT64_MAX);
}

static void version_2_takes_the_tightest_ancestor(void **state) {
    machine_with(state, "0::/job/step\n",
                 "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
    unit_write(state, "sys/fs/cgroup/job/step/memory.max", "max\n");
    assert_int_equal(available(state), 8000 * 1024);
    unit_write(state, "sys/fs/cgroup/job/memory.max", "5000\n");
    unit_write(state, "sys/fs/cgroup/job/memory.current", "3000\n");
    assert_int_equal(available(state), 2000);
    unit_write(state, "sys/fs/cgroup/job/memory.stat",
               "anon 1500\ninactive_file 1000\nactive_file 500\n");
    assert_int_equal(available(state), 3500);
    unit_write(state, "sys/fs/cgroup/job/step/memory.high", "900\n");
    assert_int_equal(available(state), 900);
    unit_write(state, "sys/fs/cgroup/job/step/memory.current", "1000\n");
    assert_int_equal(available(state), 0);
}

static void version_1_in_a_container_is_mounted_at_its_own_group(void **state) {
    machine_with(state, "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n",
                 "31 1 0:27 /other /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                 "32 1 0:28 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
    unit_write(state, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(available(state), 8000 * 1024);
    unit_write(state, "sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
    unit_write(state, "sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    unit_write(state, "sys/fs/cgroup/memory/memory.stat",
               "inactive_file 1\ntotal_inactive_file 700\n");
    assert_int_equal(available(state), 1700);
}

UNIT_MAIN(UNIT(nothing_to_read_means_unknown), UNIT(version_2_takes_the_tightest_ancestor),
          UNIT(version_1_in_a_container_is_mounted_at_its_own_group))
