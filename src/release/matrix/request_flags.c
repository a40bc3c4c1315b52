#include "release/matrix/plan.h"

static void add_text(struct arena *a, struct strlist *argv, const char *flag, const char *value) {
    if (value)
        strlist_addf(a, argv, "%s=%s", flag, value);
}

static void add_switch(struct arena *a, struct strlist *argv, const char *flag, bool is_on) {
    if (is_on)
        strlist_add(a, argv, flag);
}

void matrix_request_flags(struct arena *a, const struct matrix_request *request,
                          struct strlist *argv) {
    const struct build_request *build = &request->build;
    add_text(a, argv, "--python", build->python);
    add_text(a, argv, "--cuda", build->cuda);
    add_text(a, argv, "--torch", build->torch);
    add_text(a, argv, "--arch", build->arch);
    add_text(a, argv, "--local-version", build->local_version);
    add_text(a, argv, "--manylinux", build->manylinux);
    add_text(a, argv, "--launcher", build->launcher);
    for (size_t i = 0; i < build->config_settings.count; i++)
        add_text(a, argv, "--config-settings", build->config_settings.items[i]);
    add_switch(a, argv, "--merge", request->merge);
    add_switch(a, argv, "--no-cache", build->no_cache);
    add_switch(a, argv, "--no-narrow", build->no_narrow);
    add_switch(a, argv, "--verify", build->verify);
    add_switch(a, argv, "--offline", build->offline);
}
