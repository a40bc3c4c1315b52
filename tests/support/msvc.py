"""Stand-ins for Visual Studio and for NVIDIA's and PyTorch's Windows layouts, and tiny DLLs.

The toolsets' cl and link hand over to clang-cl and lld-link. Their C runtime is only as much as
`Python.h` needs.
"""

import json
import shutil

from support.files import write_files
from support.programs import run
from support.wine import compile_for_windows, windows_path

# Runs the program that NAME.exe.target names, with our arguments.
FORWARDER = r"""
#include <stdio.h>
#include <windows.h>
int main(void) {
    static wchar_t name[999], line[33000];
    static char target[999];
    GetModuleFileNameW(NULL, name, 900);
    fgets(target, sizeof target, _wfopen(wcscat(name, L".target"), L"rb"));
    MultiByteToWideChar(CP_UTF8, 0, target, -1, line, 999);
    const wchar_t *rest = GetCommandLineW();
    rest = *rest == '"' ? wcschr(rest + 1, '"') + 1 : rest + wcscspn(rest, L" ");
    STARTUPINFOW startup = {sizeof startup};
    PROCESS_INFORMATION child;
    DWORD status = 99;
    if (CreateProcessW(NULL, wcscat(line, rest), NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child))
        WaitForSingleObject(child.hProcess, INFINITE), GetExitCodeProcess(child.hProcess, &status);
    return status;
}
"""
# Prints NAME.exe.FIRST-ARGUMENT, and fails if there is no such file.
ANSWERER = r"""
#include <stdio.h>
#include <windows.h>
int main(int count, char **words) {
    static char name[999], text[9999];
    GetModuleFileNameA(NULL, name, 900);
    FILE *file = count > 1 ? fopen(strcat(strcat(name, "."), words[1]), "rb") : NULL;
    return !file || !fwrite(text, 1, fread(text, 1, sizeof text, file), stdout);
}
"""
VCVARSALL = r"""@echo off
echo ran>>"%~dp0runs.txt"
if not "%1"=="x64" exit /b 1
set "VSINSTALLDIR={root}\"
set "VCINSTALLDIR={root}\VC\"
set "VCToolsVersion=%3"
set "WindowsSdkDir={root}\Kits\"
set "VSCMD_ARG_TGT_ARCH=x64"
set "INCLUDE={root}\VC\Tools\MSVC\%3\include;{root}\Kits\Include"
set "LIB={root}\Kits\Lib"
set "PATH={root}\VC\Tools\MSVC\%3\bin\HostX64\x64;%PATH%"
"""
TOOLS = {"cl": "clang --driver-mode=cl", "link": "lld-link", "lib": "lib"}
C_TYPES = """
#pragma once
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
typedef struct FILE FILE;
typedef long long time_t;
struct tm;
struct stat;
struct timeval;
struct timespec;
#define assert(x) ((void)0)
#define static_assert _Static_assert
"""
C_HEADERS = "assert basetsd ctype errno io math stdio stdlib string sys/stat sys/types time wchar"
C_RUNTIME = """
int _fltused;
unsigned long long __security_cookie;
void __security_check_cookie(unsigned long long cookie) {}
int _DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }
"""


def coff_object(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("clang", "--target=x86_64-windows-msvc", "-c", "-x", "c", "-", "-o", path, input=source)
    return path


def archive(path, source=""):
    run("lld-link", "/lib", f"/out:{path}", coff_object(path.with_suffix(".obj"), source))
    return path


def dll(path, exports, *needs, source=None):
    """A DLL whose functions return 1 plus the results of those of the DLLs that it needs.

    `exports` names them. Gives the path; the import library is beside it.
    """
    called = [json.loads(need.with_suffix(".json").read_text())[0] for need in needs]
    body = "{ return 1" + "".join(f" + {name}()" for name in called) + "; }"
    text = "".join(f"int {name}(void);\n" for name in called) + (
        source or "".join(f"__declspec(dllexport) int {name}(void) {body}\n" for name in exports)
    )
    libraries = [need.with_suffix(".lib") for need in needs]
    code = coff_object(path.with_suffix(".obj"), text)
    run("lld-link", "/dll", "/noentry", f"/out:{path}", code, *libraries)
    path.with_suffix(".json").write_text(json.dumps(exports))
    return path


class StandIns:
    """Makes the programs and folders of a Windows machine below `root`."""

    def __init__(self, root, tools):
        self.root, self.tools = root, tools
        self.installations = []

    @staticmethod
    def build_tools(folder):
        compile_for_windows(folder / "forwarder.exe", FORWARDER)
        compile_for_windows(folder / "answerer.exe", ANSWERER)
        return folder

    def _copy(self, tool, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.tools / tool, path)

    def answerer(self, path, answers):
        self._copy("answerer.exe", path)
        write_files(path.parent, {f"{path.name}.{word}": text for word, text in answers.items()})

    def forwarder(self, path, command_line):
        self._copy("forwarder.exe", path)
        path.with_suffix(".exe.target").write_text(command_line)

    def visual_studio(self, name, *toolsets, zig=None):
        root = self.root / "Program Files (x86)" / "Microsoft Visual Studio" / name
        script = VCVARSALL.format(root=windows_path(root)).replace("\n", "\r\n")
        headers = {f"Kits/Include/{header}.h": "#include <crt.h>\n" for header in C_HEADERS.split()}
        write_files(root, {"VC/Auxiliary/Build/vcvarsall.bat": script.encode(), **headers})
        write_files(root, {"Kits/Include/crt.h": C_TYPES, "Kits/Include/inttypes.h": ""})
        for toolset in toolsets:
            folder = root / "VC/Tools/MSVC" / toolset
            write_files(folder, {"include/toolset.h": f'#define TOOLSET "{toolset}"\n'})
            for tool, command in TOOLS.items():
                target = f'"{windows_path(zig)}\\zig.exe" {command}' if zig else ""
                self.forwarder(folder / f"bin/Hostx64/x64/{tool}.exe", target)
        if zig:
            shutil.copytree(zig / "lib/include", root / "Kits/Include", dirs_exist_ok=True)
            archive(root / "Kits/Lib/msvcrt.lib", C_RUNTIME)
            archive(root / "Kits/Lib/oldnames.lib")
        self.installations.append(windows_path(root))
        listing = "".join(f"{path}\n" for path in self.installations)
        self.answerer(root.parent / "Installer/vswhere.exe", {"-products": listing})
        return root

    def toolkit(self, version, first_refused=1950, root=None):
        root = root or self.root / "toolkits" / f"v{version}"
        check = f"#if _MSC_VER < 1910 || _MSC_VER >= {first_refused}\n#error\n#endif\n"
        write_files(root, {"include/cuda_runtime.h": "", "include/crt/host_config.h": check})
        libraries = {f"lib/x64/{name}.lib": "" for name in ("cuda", "cudart", "cudart_static")}
        write_files(root, {"include/cuda.h": "", **libraries})
        answers = {
            "--version": f"Cuda compilation tools, release {version}, V{version}.1\n",
            "--help": "Allowed values for this option: 'sm_75','sm_80','sm_90'.\n",
        }
        self.answerer(root / "bin/nvcc.exe", answers)
        return root


def torch_files(root, version, cuda):
    """The files of a torch package for Windows."""
    names = ["c10", "torch", "torch_cpu", "torch_python", "c10_cuda", "torch_cuda"]
    libraries = {f"lib/{name}.{ending}": "" for name in names for ending in ("lib", "dll")}
    described = f"__version__ = '{version}'\ncuda = {cuda!r}\nhip = None\n"
    header = "include/torch/csrc/api/include/torch/torch.h"
    return write_files(root, {"version.py": described, header: "", **libraries})
