/* Where interpreters are, which is not the same on Windows. */
#include "toolchain/python.h"

#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/run.h"

#include <string.h>

const char *python_scripts_dir(struct arena *a, const char *prefix) {
    return path_join(a, prefix, os_is_windows() ? "Scripts" : "bin");
}

const char *python_in_prefix(struct arena *a, const char *prefix) {
    /* An installation has it at the top, and a virtual environment among its scripts. */
    const char *installed = path_join(a, prefix, "python.exe");
    if (os_is_windows() && fs_is_file(installed))
        return installed;
    return str_printf(a, "%s/python%s", python_scripts_dir(a, prefix), os_program_suffix());
}

/* Windows has a `python.exe` and a `python3.exe` there that only open its Store. */
static bool may_be_a_stub(const char *path) {
    return str_ends(path, "/WindowsApps/python.exe") || str_ends(path, "/WindowsApps/python3.exe");
}

/* `version` is "3", "3.12" or "3.14t". */
static const char *ask_launcher(struct arena *a, const char *version) {
    const char *launcher = fs_which(a, "py"), *answer = NULL;
    struct os_command command = {0};
    STRLIST_ADD(a, &command.argv, launcher, str_printf(a, "-%s", version), "-I", "-X", "utf8", "-c",
                "import sys; print(sys.executable)");
    /* Or it would install a version that it lacks. */
    STRLIST_ADD(a, &command.env, "PYLAUNCHER_ALLOW_INSTALL", "PYLAUNCHER_ALWAYS_INSTALL",
                "PYTHON_MANAGER_AUTOMATIC_INSTALL=false");
    if (!launcher || failed(run_capture(a, &command, &answer)))
        return NULL;
    const char *path = path_from_native(a, str_trim(a, answer));
    return fs_is_file(path) ? path : NULL;
}

const char *python_locate(struct arena *a, const char *program) {
    const char *path = fs_which(a, program), *version = str_after(program, "python");
    bool names_version = version && !version[strspn(version, "0123456789.t")];
    if (!os_is_windows() || !names_version || (path && !may_be_a_stub(path)))
        return path;
    const char *launched = ask_launcher(a, *version ? version : "3");
    return launched ? launched : path;
}
