#include <acl/acl.h>

#include "../backend.h"

static const Backend backend("ascend", [] {
    uint32_t count = 0;
    return aclrtGetDeviceCount(&count) == ACL_SUCCESS ? int(count) : 0;
});
