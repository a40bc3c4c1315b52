/* Answers a JSON list of `[QUESTION, TEXT, TEXT]` on standard input with a list on standard
 * output, for tests/project/test_project_readers.py. Refused input gives null. */
#include "format/toml.h"
#include "project/headers.h"
#include "project/requirement.h"
#include "project/spdx.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* In toml-test's tagged form, but a table holds numbered pairs, since a key may hold a NUL. */
static json_t *tagged(struct arena *a, const struct toml_value *value) {
    static const char *const types[] = {"string",   "integer",        "float",      "bool",
                                        "datetime", "datetime-local", "date-local", "time-local"};
    json_t *out = value->type == TOML_ARRAY ? json_array() : json_object();
    for (size_t i = 0; i < value->array.count; i++)
        json_array_append_new(out, tagged(a, value->array.items[i]));
    for (size_t i = 0; i < value->table.count; i++) {
        const struct map_entry *entry = &value->table.items[i];
        const struct toml_value *child = entry->value;
        json_t *pair = json_pack("[s%, o]", entry->key, entry->key_size, tagged(a, child));
        json_object_set_new(out, str_printf(a, "%zu", i), pair);
    }
    if (value->type == TOML_ARRAY || value->type == TOML_TABLE)
        return out;
    json_t *text = value->type == TOML_INTEGER ? json_sprintf("%lld", (long long)value->integer)
                   : value->type == TOML_FLOAT ? json_sprintf("%.17g", value->real)
                                               : json_stringn(value->text, value->text_size);
    json_object_set_new(out, "type", json_string(types[value->type]));
    json_object_set_new(out, "value", text);
    return out;
}

static json_t *ask_toml(struct arena *a, const char *hex, const char *dialect) {
    struct strbuf bytes = {0};
    for (; *hex; hex += 2)
        strbuf_add_char(a, &bytes, (char)strtol(str_slice(a, hex, 2), NULL, 16));
    struct toml_value *root;
    return toml_parse(a, "probe", strbuf_text(&bytes), bytes.size,
                      str_eq(dialect, "1.0.0") ? TOML_1_0 : TOML_1_1, &root)
               ? NULL
               : tagged(a, root);
}

static json_t *ask_order(struct arena *a, const char *left_text, const char *right_text) {
    struct version left, right;
    if (!version_parse(a, left_text, &left) || !version_parse(a, right_text, &right))
        return NULL;
    return json_pack("[s, i]", version_text(a, &left), version_compare(&left, &right));
}

static json_t *ask_allows(struct arena *a, const char *specifiers, const char *version) {
    struct specifiers set;
    return specifiers_parse(a, specifiers, &set) ? NULL
                                                 : json_boolean(specifiers_allow(a, &set, version));
}

static json_t *ask_requirement(struct arena *a, const char *text, const char *python) {
    struct requirement requirement;
    if (requirement_parse(a, text, &requirement))
        return NULL;
    struct map environment = marker_environment(a, python);
    map_put(a, &environment, "extra", str_dup(a, "My_Extra"));
    return json_pack("[s, s, b]", requirement_text(a, &requirement),
                     name_normalize(a, requirement.name),
                     marker_holds(a, requirement.marker, &environment));
}

static json_t *ask_licence(struct arena *a, const char *text, const char *unused) {
    (void)unused;
    return spdx_normalize(a, text, &text) ? NULL : json_string(text);
}

static json_t *ask_headers(struct arena *a, const char *text, const char *unused) {
    (void)unused;
    struct headers headers = headers_parse(a, text);
    json_t *pairs = json_array();
    for (size_t i = 0; i < headers.count; i++)
        json_array_append_new(pairs,
                              json_pack("[s, s]", headers.items[i].name, headers.items[i].value));
    return json_pack("[o, s]", pairs, headers.body ? headers.body : "");
}

static const struct {
    const char *name;
    json_t *(*ask)(struct arena *a, const char *first, const char *second);
} questions[] = {
    {"toml", ask_toml},       {"order", ask_order},     {"allows", ask_allows},
    {"licence", ask_licence}, {"headers", ask_headers}, {"requirement", ask_requirement},
};

int main(void) {
    json_t *cases = json_loadf(stdin, 0, NULL), *answers = json_array();
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const char *name, *first, *second;
        if (json_unpack(json_array_get(cases, i), "[s, s, s]", &name, &first, &second) != 0)
            return EXIT_FAILURE;
        struct arena a = {0};
        for (size_t j = 0; j < ARRAY_LEN(questions); j++) {
            if (!str_eq(name, questions[j].name))
                continue;
            json_t *answer = questions[j].ask(&a, first, second);
            json_array_append_new(answers, answer ? answer : json_null());
        }
        arena_free(&a);
    }
    int failed = json_dumpf(answers, stdout, 0);
    json_decref(cases);
    json_decref(answers);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
