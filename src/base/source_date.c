#include "base/source_date.h"

#include "base/os/system.h"

struct error *source_date_read(struct arena *a, uint64_t latest, uint64_t *seconds) {
    const char *text = os_env("SOURCE_DATE_EPOCH");
    uint64_t given = 0;
    if (!text)
        return NULL;
    if (!str_to_u64(text, &given))
        return error_hint(
            a, error_usage(a, "`SOURCE_DATE_EPOCH` is `%s`, not a number of seconds", text),
            "`git log -1 --format=%%ct` prints that of the last commit");
    *seconds = given < latest ? given : latest;
    return NULL;
}
