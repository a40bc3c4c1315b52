#include "driver/table/advice.h"

#include <string.h>

/* The first row whose signs all occur in the output is taken. */
static const struct advice {
    const char *signs[3];
    unsigned from_cuda; /* the CUDA major from which it applies; 0 for any build */
    const char *hint;
} advice[] = {
    {{"undefined reference to `void ", ">("},
     13,
     "since CUDA 13, a template kernel can be launched only from the file that defines it; "
     "add `-static-global-template-stub=false` to `nvcc-flags`, or define the kernel in a header"},
    {{"Unresolved extern function"},
     0,
     "device code that calls into another file needs `rdc = true` in the extension's table"},
    {{"requires separate compilation mode"},
     0,
     "a kernel that launches another needs `rdc = true` in the extension's table"},
    {{"Python.h: No such file"},
     0,
     "install Python's headers; on Debian and Ubuntu they are in `python3-dev`"},
    {{"fatal error: torch/"}, 0, "add `torch` to the extension's `uses`"},
    {{"fatal error: ATen/"}, 0, "add `torch` to the extension's `uses`"},
    {{"fatal error: pybind11/"}, 0, "add `pybind11` to the extension's `uses`"},
    {{"fatal error: numpy/"}, 0, "add `numpy` to the extension's `uses`"},
    {{"fatal error: cuda"}, 0, "add `cuda` to the extension's `uses`"},
    {{"fatal error: ", "No such file or directory"},
     0,
     "add the header's folder to `include-dirs`, or its library to `uses`"},
    {{"cannot find -l"},
     0,
     "add the library's folder to `library-dirs`, or have it found through `uses`"},
    {{"error C1083"}, 0, "add the header's folder to `include-dirs`, or its library to `uses`"},
    {{"error LNK1181"},
     0,
     "add the library's folder to `library-dirs`, or have it found through `uses`"},
    {{"recompile with -fPIC"},
     0,
     "a static library that goes into a module must itself be compiled with `-fPIC`"},
    {{"No space left on device"}, 0, "free some disk space, or move `TMPDIR` or `--build-dir`"},
};

static bool applies(const struct advice *row, const struct cell *cell, const char *output) {
    if (row->from_cuda && (!cell->cuda || cell->cuda->version.major < row->from_cuda))
        return false;
    for (const char *const *sign = row->signs; *sign; sign++)
        if (!strstr(output, *sign))
            return false;
    return true;
}

const char *advice_for_output(const struct cell *cell, const char *output) {
    for (size_t i = 0; i < ARRAY_LEN(advice); i++)
        if (applies(&advice[i], cell, output))
            return advice[i].hint;
    return "the tool's own message is above; `--verbose` shows the command too";
}
