#include "base/os/posix.h"

#include "base/os/user.h"

#include <unistd.h>

const char *os_user_and_group(struct arena *a) {
    return str_printf(a, "%lu:%lu", (unsigned long)geteuid(), (unsigned long)getegid());
}
