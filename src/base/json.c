#include "base/json.h"

#include "base/fs.h"

#include <stdlib.h>

json_t *json_try_read(struct arena *a, const char *path) {
    const char *text = fs_try_read(a, path);
    return text ? json_loads(text, 0, NULL) : NULL;
}

const char *json_text_at(struct arena *a, const json_t *object, const char *key) {
    return str_dup(a, json_string_value(json_object_get(object, key)));
}

struct strlist json_strings(struct arena *a, const json_t *array) {
    struct strlist list = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (text)
            strlist_add(a, &list, str_dup(a, text));
    }
    return list;
}

json_t *json_from_strings(const struct strlist *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_string(list->items[i]));
    return array;
}

const char *json_dump_text(struct arena *a, const json_t *value, size_t flags) {
    char *dumped = value ? json_dumps(value, flags) : NULL;
    const char *text = str_dup(a, dumped);
    free(dumped);
    return text;
}
