#include "base/os/user.h"

const char *os_user_and_group(struct arena *a) {
    (void)a;
    return NULL;
}
