/* Asking this machine for its GPUs. */
#include "toolchain/arch.h"

#include "base/fs.h"
#include "base/os/os.h"
#include "format/gpu_rules.h"
#include "toolchain/search.h"

#include <inttypes.h>

enum { TIMEOUT_SECONDS = 20 };

struct error *gpus_nvidia(struct arena *a, struct nvidia_gpu_list *out) {
    const char *program = fs_which(a, "nvidia-smi");
    if (!program)
        return NULL;
    struct os_command command = {.output = OS_OUTPUT_MERGE, .timeout_seconds = TIMEOUT_SECONDS};
    STRLIST_ADD(a, &command.argv, program, "--query-gpu=name,compute_cap,driver_version",
                "--format=csv,noheader");
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    struct strlist lines = str_split(a, strbuf_text(&result.out), "\r\n");
    if (result.timed_out)
        return error_new(a, "`nvidia-smi` did not answer in %d seconds", TIMEOUT_SECONDS);
    if (result.status != 0)
        return error_new(a, "`nvidia-smi` fails: %s",
                         lines.count ? lines.items[0] : "no reason given");
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist fields = str_split(a, lines.items[i], ",");
        struct release capability, driver;
        if (fields.count != 3 || !release_parse(str_trim(a, fields.items[2]), &driver))
            continue;
        release_parse(str_trim(a, fields.items[1]), &capability);
        *VEC_ADD(a, out) = (struct nvidia_gpu){str_trim(a, fields.items[0]),
                                               capability.major * 10 + capability.minor,
                                               str_trim(a, fields.items[2])};
    }
    return NULL;
}

struct strlist gpus_amd(struct arena *a) {
    struct strlist targets = {0};
    struct strlist nodes =
        newest_first(a, system_path(a, "/sys/class/kfd/kfd/topology/nodes"), "*/properties");
    for (size_t i = 0; i < nodes.count; i++) {
        /* The kernel writes gfx90a as 90010, and a CPU as 0. */
        const char *text = line_after(a, fs_try_read(a, nodes.items[i]), "gfx_target_version ");
        uint64_t number;
        if (text && str_to_u64(text, &number) && number > 0)
            strlist_addf(a, &targets, "gfx%" PRIu64 "%" PRIx64 "%" PRIx64, number / 10000,
                         number / 100 % 100, number % 100);
    }
    return targets;
}
