#include "release/container/engine.h"

#include "base/fs.h"
#include "base/run.h"

#include <jansson.h>
#include <string.h>

enum { ANSWER_SECONDS = 60 };

static uint64_t positive(const json_t *value) {
    return json_integer_value(value) > 0 ? (uint64_t)json_integer_value(value) : 0;
}

static const char *text_of(struct arena *a, const json_t *value) {
    return str_dup(a, json_is_string(value) ? json_string_value(value) : "");
}

static void read_podman(struct arena *a, const json_t *host, struct engine *out) {
    out->is_podman = true;
    out->system = text_of(a, json_object_get(host, "os"));
    out->cpus = (unsigned)positive(json_object_get(host, "cpus"));
    out->memory = positive(json_object_get(host, "memTotal"));
    out->is_rootless = json_is_true(json_object_get(json_object_get(host, "security"), "rootless"));
}

static void read_docker(struct arena *a, const json_t *info, struct engine *out) {
    out->system = text_of(a, json_object_get(info, "OSType"));
    out->cpus = (unsigned)positive(json_object_get(info, "NCPU"));
    out->memory = positive(json_object_get(info, "MemTotal"));
    const json_t *options = json_object_get(info, "SecurityOptions");
    for (size_t i = 0; i < json_array_size(options); i++)
        out->is_rootless |= str_starts(text_of(a, json_array_get(options, i)), "name=rootless");
}

struct error *engine_read_info(struct arena *a, const char *text, struct engine *out) {
    json_t *info = json_loads(text, 0, NULL);
    const json_t *host = json_object_get(info, "host");
    if (host)
        read_podman(a, host, out);
    else
        read_docker(a, info, out);
    /* Some docker clients exit with 0 when no daemon is there, and say so only here. */
    const char *complaint = text_of(a, json_array_get(json_object_get(info, "ServerErrors"), 0));
    json_decref(info);
    if (*complaint)
        return error_new(a, "%s", complaint);
    if (!*out->system || !out->cpus || !out->memory)
        return error_new(a, "its `info` does not give the system, the CPUs and the memory");
    return NULL;
}

static struct error *ask(struct arena *a, const char *program, struct engine *out) {
    struct os_command command = {.timeout_seconds = ANSWER_SECONDS};
    const char *text = NULL;
    *out = (struct engine){.program = program};
    STRLIST_ADD(a, &command.argv, program, "info", "--format", "{{json .}}");
    TRY(run_capture(a, &command, &text));
    return engine_read_info(a, text, out);
}

static struct error *check_system(struct arena *a, const struct engine *engine) {
    if (str_eq(engine->system, os_name()))
        return NULL;
    struct error *err = error_new(a, "`%s` runs %s containers, but this is warpwheel for %s",
                                  engine->program, engine->system, os_name());
    return error_hint(a, err, "warpwheel itself runs in the container, so the two must match");
}

struct error *engine_find(struct arena *a, const char *wanted, struct engine *out) {
    wanted = os_env(ENGINE_VARIABLE) ? os_env(ENGINE_VARIABLE) : wanted;
    const char *const candidates[] = {wanted ? wanted : "docker", wanted ? NULL : "podman", NULL};
    struct error *silence = NULL;
    for (const char *const *name = candidates; *name; name++) {
        const char *program = fs_which(a, *name);
        if (!program)
            continue;
        struct error *err = ask(a, fs_absolute(a, program), out);
        if (!err)
            return check_system(a, out);
        if (!silence)
            silence = error_wrap(a, err, "the container engine `%s` does not answer", *name);
    }
    if (silence)
        return error_hint(a, silence,
                          "start it; from inside a container, its socket must be mounted");
    struct error *err = wanted ? error_new(a, "the container engine `%s` was not found", wanted)
                               : error_new(a, "`container` needs docker or podman on `PATH`");
    return error_hint(a, err, "install it, or set `WARPWHEEL_NO_CONTAINER=1` to build here");
}
