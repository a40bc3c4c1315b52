/* The one line that says where a wheel runs. */
#include "wheel/inspect/platform.h"
#include "wheel/inspect/reach.h"

#include <ctype.h>

const char *reach_python_text(struct arena *a, const struct wheel_name *name) {
    struct strlist tags = str_split(a, name->python, "."), versions = {0};
    for (size_t i = 0; i < tags.count; i++) {
        const char *minor = str_after(tags.items[i], "cp3");
        if (minor && isdigit((unsigned char)*minor))
            strlist_addf(a, &versions, "3.%s", minor);
    }
    if (!versions.count)
        return str_starts(name->python, "py") ? "any Python" : name->python;
    const char *ending = str_starts(name->abi, "abi3") ? "+" : str_ends(name->abi, "t") ? "t" : "";
    return str_printf(a, "Python %s%s", strlist_join(a, &versions, ", "), ending);
}

const char *reach_system_text(struct arena *a, const struct survey *survey) {
    struct platform platform = survey_platform(a, survey);
    const char *tag = survey->wheel.name.platform;
    if (platform.format == BINARY_PE)
        return str_printf(a, "%s Windows", platform.machine);
    if (platform.policy)
        return str_printf(a, "%s Linux, glibc 2.%u+", platform.machine, platform.policy);
    if (str_starts(tag, "linux_"))
        return str_printf(a, "%s Linux like the one that built it", platform.machine);
    return str_eq(tag, "any") ? "any system" : tag;
}

/* Neighbouring rows of NVIDIA's GPUs are joined: "8.0-9.0, 12.0". */
static void add_gpus(struct arena *a, const struct gpu_reach_list *table, enum gpu_fit fit,
                     const char *manner, struct strlist *parts) {
    struct strlist runs = {0};
    for (size_t first = 0; first < table->count; first++) {
        if (table->items[first].fit != fit)
            continue;
        size_t last = first;
        while (last + 1 < table->count && table->items[last + 1].fit == fit &&
               !table->items[last + 1].gpu.gfx)
            last++;
        const char *text = gpu_name(a, &table->items[first].gpu);
        if (last > first)
            text = str_printf(a, "%s-%s", text, gpu_name(a, &table->items[last].gpu));
        strlist_add(a, &runs, text);
        first = last;
    }
    if (runs.count)
        strlist_addf(a, parts, "%s %s", strlist_join(a, &runs, ", "), manner);
}

const char *reach_gpu_summary(struct arena *a, const struct survey *survey) {
    struct gpu_reach_list table = reach_table(a, survey);
    struct strlist parts = {0}, gpus = {0};
    add_gpus(a, &table, FIT_NATIVE, "natively", &gpus);
    add_gpus(a, &table, FIT_JIT, "by JIT", &gpus);
    add_gpus(a, &table, FIT_PARTLY, "only in part", &gpus);
    if (gpus.count)
        strlist_addf(a, &parts, "GPUs %s", strlist_join(a, &gpus, ", "));
    else
        strlist_add(a, &parts, table.count ? "no GPU" : "no GPU code");
    struct driver_need driver = reach_lowest_driver(a, survey, &table);
    if (driver.version)
        strlist_addf(a, &parts, "driver %s+", driver.version);
    return strlist_join(a, &parts, "; ");
}

const char *reach_summary(struct arena *a, const struct survey *survey) {
    const char *gpus = reach_gpu_summary(a, survey);
    if (!survey->is_wheel)
        return gpus;
    return str_printf(a, "%s on %s; %s", reach_python_text(a, &survey->wheel.name),
                      reach_system_text(a, survey), gpus);
}
