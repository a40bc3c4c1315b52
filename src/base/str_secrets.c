/* Finds the parts of addresses that let their holder in. */
#include "base/str.h"

#include <string.h>

#define HIDDEN "****"
/* What ends an address in prose, in JSON and before a colour code. */
#define ADDRESS_ENDS " \t\r\n\"`<>\\\033"

/* How much of the `size` bytes after `://` is a user and a password, up to their `@`. */
static size_t login_size(const char *rest, size_t size) {
    size_t authority = strcspn(rest, "/" ADDRESS_ENDS), host = 0;
    for (size_t i = 0; i < authority; i++)
        host = rest[i] == '@' ? i : host;
    const char *colon = rest + host + strcspn(rest + host, ":[,;/" ADDRESS_ENDS);
    /* What follows the colon is no port, so it is a password with a slash that was not escaped. */
    bool goes_on = *colon == ':' && colon + 1 + strspn(colon + 1, "0123456789") < rest + authority;
    const char *sign = goes_on ? memchr(rest + authority, '@', size - authority) : NULL;
    size_t login = sign ? (size_t)(sign - rest) : host;
    return str_starts(rest, "git@") ? 0 : login;
}

static bool names_a_secret(struct arena *a, const char *key, size_t size) {
    static const char *const words[] = {"token", "key",  "sig",        "secret", "pass",
                                        "pwd",   "auth", "credential", "jwt"};
    const char *name = str_lower(a, str_slice(a, key, size));
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

/* The length of a `?token=` or of the `/t/` of a conda channel, if one starts here; else 0. */
static size_t secret_label_size(struct arena *a, const char *at) {
    enum { SHORTEST_CONDA_TOKEN = 16 };
    if (str_starts(at, "/t/"))
        return strcspn(at + 3, "/" ADDRESS_ENDS) >= SHORTEST_CONDA_TOKEN ? 3 : 0;
    size_t key = *at == '?' || *at == '&' ? strcspn(at + 1, "=?&" ADDRESS_ENDS) : 0;
    return key && at[1 + key] == '=' && names_a_secret(a, at + 1, key) ? key + 2 : 0;
}

/* Adds the address that goes on at `rest`, up to its end or to another one inside it. */
static const char *add_address(struct arena *a, struct strbuf *out, const char *rest) {
    const char *end = rest + strcspn(rest, ADDRESS_ENDS);
    size_t login = login_size(rest, (size_t)(end - rest));
    strbuf_add(a, out, login ? HIDDEN : "");
    for (rest += login; rest < end && !str_starts(rest, "://");) {
        size_t label = secret_label_size(a, rest);
        strbuf_add_bytes(a, out, rest, label ? label : 1);
        if (label) {
            strbuf_add(a, out, HIDDEN);
            label += strcspn(rest + label, *rest == '/' ? "/" ADDRESS_ENDS : "&#')" ADDRESS_ENDS);
        }
        rest += label ? label : 1;
    }
    return rest;
}

const char *str_without_secrets(struct arena *a, const char *text) {
    struct strbuf out = {0};
    for (const char *mark; (mark = strstr(text, "://"));) {
        strbuf_add_bytes(a, &out, text, (size_t)(mark + 3 - text));
        text = add_address(a, &out, mark + 3);
    }
    if (!out.size)
        return text;
    strbuf_add(a, &out, text);
    return out.data;
}
