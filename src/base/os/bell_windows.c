/* A bell is a named event, which exists only while some process has it open. */
#include "base/os/win32.h"

#include "base/os/bell.h"
#include "base/path.h"

#include <aclapi.h>
#include <sddl.h>

/* Full access for the owner and the system, inherited by all inside, and none from above. */
#define OWNER_ONLY L"D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)"

/* An administrator's files belong to the token's owner, which is a group, and not to its user. */
static PSID own_sid(struct arena *a, TOKEN_INFORMATION_CLASS which) {
    enum { ROOM = 256 };
    PSID *answer = arena_alloc(a, ROOM); /* both kinds of answer start with the pointer */
    HANDLE token;
    DWORD size;
    if (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)) {
        GetTokenInformation(token, which, answer, ROOM, &size);
        CloseHandle(token);
    }
    return *answer;
}

static bool is_ours(struct arena *a, const char *path) {
    PSID owner = NULL, user = own_sid(a, TokenUser), group = own_sid(a, TokenOwner);
    PSECURITY_DESCRIPTOR descriptor = NULL;
    HANDLE handle = win32_open(path, READ_CONTROL, FILE_FLAG_OPEN_REPARSE_POINT);
    if (!handle)
        return false;
    bool is_owned = GetSecurityInfo(handle, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner,
                                    NULL, NULL, NULL, &descriptor) == ERROR_SUCCESS &&
                    owner && user && group && (EqualSid(owner, user) || EqualSid(owner, group));
    LocalFree(descriptor);
    CloseHandle(handle);
    return is_owned;
}

char *os_private_dir(struct arena *a, const char *purpose) {
    /* Events are seen only within one logon session. */
    DWORD session = 0;
    ProcessIdToSessionId(GetCurrentProcessId(), &session);
    char *path = path_join(a, os_temp_dir(), str_printf(a, "%s-%lu", purpose, session));
    SECURITY_ATTRIBUTES security = {sizeof security, NULL, FALSE};
    if (!ConvertStringSecurityDescriptorToSecurityDescriptorW(OWNER_ONLY, SDDL_REVISION_1,
                                                              &security.lpSecurityDescriptor, NULL))
        return NULL;
    CreateDirectoryW(win32_path(a, path), &security);
    LocalFree(security.lpSecurityDescriptor);
    return os_stat_link(path).kind == OS_DIR && is_ours(a, path) ? path : NULL;
}

static HANDLE open_event(const char *path, bool creates) {
    struct arena scratch = {0};
    /* By its own name alone, since two processes may spell the folder differently. */
    const wchar_t *name =
        win32_wide(&scratch, str_printf(&scratch, "Local\\warpwheel-bell-%s", path_base(path)));
    HANDLE event = creates ? CreateEventW(NULL, FALSE, FALSE, name)
                           : OpenEventW(EVENT_MODIFY_STATE, FALSE, name);
    arena_free(&scratch);
    return event;
}

bool os_bell_open(const char *path, struct os_file *bell) {
    HANDLE event = open_event(path, true);
    if (event)
        *bell = (struct os_file){.is_open = true, .handle = (intptr_t)event, .path = path};
    return event != NULL;
}

void os_bell_wait(struct os_file *bell, double seconds) {
    WaitForSingleObject((HANDLE)bell->handle, (DWORD)(seconds * 1000));
}

bool os_bell_is_open(const char *path) {
    HANDLE event = open_event(path, false);
    return event && CloseHandle(event);
}

bool os_bell_ring(const char *path) {
    HANDLE event = open_event(path, false);
    bool rung = event && SetEvent(event);
    if (event)
        CloseHandle(event);
    return rung;
}
