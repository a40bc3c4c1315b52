#include "wheel/interpreter.h"

#include "wheel/inspect/platform.h"

#include <stdlib.h>

/* Whether `tag` is PREFIX and a minor version no later than the interpreter's. */
static bool is_no_later(const char *tag, const char *prefix, const struct python *python) {
    const char *minor = str_after(tag, prefix);
    return minor && strtoul(minor, NULL, 10) <= python->version.minor;
}

static bool takes_tag(const struct python *python, const char *python_tag, const char *abi) {
    if (str_eq(abi, "none"))
        return str_eq(python_tag, python->python_tag) || is_no_later(python_tag, "py3", python);
    if (str_eq(abi, python->free_threaded ? "abi3t" : "abi3"))
        return is_no_later(python_tag, "cp3", python);
    return str_eq(python_tag, python->python_tag) && str_eq(abi, python->abi_tag);
}

bool wheel_suits_abi(struct arena *a, const struct wheel_name *name, const struct python *python) {
    struct strlist pythons = str_split(a, name->python, "."), abis = str_split(a, name->abi, ".");
    bool taken = false;
    for (size_t p = 0; p < pythons.count; p++)
        for (size_t k = 0; k < abis.count; k++)
            taken |= takes_tag(python, pythons.items[p], abis.items[k]);
    return taken;
}

bool wheel_suits_machine(struct arena *a, const struct wheel_name *name,
                         const struct python *python) {
    struct strlist tags = str_split(a, name->platform, ".");
    struct platform own = platform_of_tag(python->platform_tag);
    for (size_t i = 0; i < tags.count; i++) {
        struct platform platform = platform_of_tag(tags.items[i]);
        if (platform.format == BINARY_NONE ||
            (platform.format == own.format && str_eq(platform.machine, own.machine)))
            return true;
    }
    return false;
}
