#include "format/symbol.h"

#include "base/str.h"

#include <stdlib.h>
#include <string.h>

#if defined(_MSC_VER)
/* Microsoft's runtime does not know the names of other systems' compilers. */
#define __cxa_demangle(name, buffer, size, status) ((void)(status), NULL)
#else
/* From the C++ runtime; its header is C++ only. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);
#endif

const struct section *section_find(const struct section_list *sections, const char *name) {
    for (size_t i = 0; i < sections->count; i++)
        if (str_eq(sections->items[i].name, name))
            return &sections->items[i];
    return NULL;
}

const char *symbol_demangle(struct arena *a, const char *name) {
    if (!str_starts(name, "_Z"))
        return name;
    int status = 0;
    char *plain = __cxa_demangle(name, NULL, NULL, &status);
    if (!plain)
        return name;
    /* The two ABIs of `std::string` keep different names, since that difference is often the fault
     * that is reported. */
    const char *arguments = "<char, std::char_traits<char>, std::allocator<char> >";
    const char *text = str_replace(a, plain, str_printf(a, "basic_string%s", arguments), "string");
    free(plain);
    return text;
}

const char *symbol_bare_name(struct arena *a, const char *name) {
    const char *plain = str_replace(a, symbol_demangle(a, name), "[abi:cxx11]", "");
    const char *at = strrchr(plain, ')');
    /* The parameters end at the last bracket, and may hold brackets themselves. */
    for (size_t depth = 0; at && at > plain; at--) {
        depth += *at == ')';
        if (*at == '(' && !--depth)
            return str_slice(a, plain, (size_t)(at - plain));
    }
    return plain;
}
