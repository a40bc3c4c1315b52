"""A Windows machine under Wine: real builds of Python and the tools, among the stand-ins."""

import json
import shutil
import sys
import zipfile
from fnmatch import fnmatch

from support.extensions import demo, module_c, unpack
from support.files import write_files
from support.msvc import StandIns
from support.programs import run
from support.wine import windows_path

# Zig's one program holds a whole clang and lld; of its library, only C's headers are used.
TOOLS = ("ninja", "cmake==3.31.*", "ziglang==0.13.0", "pip", "setuptools")
TOOL_FILES = (
    "*/ninja.exe",
    "cmake/data/bin/cmake.exe",
    "cmake/data/bin/cmcldeps.exe",
    "cmake/data/share/*/Modules/*",
    "ziglang/zig.exe",
    "ziglang/lib/include/*std*.h",
    "ziglang/lib/include/limits.h",
    "ziglang/lib/include/float.h",
)
MODULE = module_c(
    "_core",
    'PyUnicode_FromFormat("%s|%s|%d", TOOLSET, TEXT, number())',
    '#include <toolset.h>\n#include "text.h"\nint number(void);',
)
# Windows comes with curl, and Wine does not.
CURL = """
    import sys, urllib.request
    options = dict(zip(sys.argv, sys.argv[1:]))
    body = urllib.request.urlopen(options["--url"]).read()
    with open(options.get("--output", 1), "wb") as out:
        out.write(body if "--output" in options else body + b"\\n200")
"""


def windows_demo(keys="", *called, files=None, **options):
    """As `demo`. It answers "TOOLSET|TEXT|N", where N is 40 plus what the `called` return."""
    declared = "".join(f"int {name}(void);\n" for name in called)
    body = "40" + "".join(f" + {name}()" for name in called)
    sources = {
        "csrc/module.c": MODULE,
        "csrc/text.h": '#ifndef TEXT\n#define TEXT "plain"\n#endif\n',
        "csrc/number.cpp": f'extern "C" {{\n{declared}int number() {{ return {body}; }}\n}}\n',
        "csrc/answer.c": None,
    }
    return demo(keys, {**sources, **(files or {})}, **options)


def download_wheels(folder, *packages, env):
    only = ("--platform", "win_amd64", "--only-binary", ":all:", "--no-deps", "-d", folder)
    run(sys.executable, "-m", "pip", "download", *only, *packages, env=env)
    return sorted(folder.glob("*.whl"))


def make_conda_environment(prefix, env):
    """With Python, Ninja, CMake, clang and lld. The wheels of the tools stay in `wheels`."""
    source = ("--platform", "win-64", "--override-channels", "-c", "conda-forge")
    env = {**env, "CONDA_OVERRIDE_WIN": "10"}
    # Another worker's hard link would touch a header in mid-compile, and keep it out of the cache.
    create = ("create", "-y", "--always-copy", "-p", prefix)
    run("micromamba", *create, *source, "python=3.12", env=env)
    # Both abort under Wine 8, and `platform` and `shutil` can do without.
    (prefix / "DLLs/_wmi.pyd").unlink()
    write_files(prefix, {"Lib/sitecustomize.py": "import _winapi\ndel _winapi.CopyFile2\n"})
    files = prefix / "unpacked"
    for wheel in download_wheels(prefix / "wheels", *TOOLS, env=env):
        with zipfile.ZipFile(wheel) as members:
            kept = [n for n in members.namelist() if any(fnmatch(n, one) for one in TOOL_FILES)]
            members.extractall(files, kept)
    shutil.copytree(files / "cmake/data", prefix / "Library", dirs_exist_ok=True)
    shutil.move(next(files.rglob("ninja.exe")), prefix / "Library/bin")
    shutil.move(files / "ziglang", prefix)
    shutil.rmtree(files)


class Windows(StandIns):
    def __init__(self, root, tools, wine, conda):
        super().__init__(root, tools)
        self.wine, self.conda, self.site = wine, conda, root / "site"
        self.site.mkdir(parents=True)

    def compilers(self, *toolsets):
        return self.visual_studio("2022", *toolsets, zig=self.conda / "ziglang")

    def curl(self):
        """Gives its folder."""
        folder = write_files(self.root / "curl", {"curl.py": CURL})
        words = (self.conda / "python.exe", folder / "curl.py")
        self.forwarder(folder / "curl.exe", " ".join(f'"{windows_path(word)}"' for word in words))
        return folder

    def warpwheel(self, *arguments, env=None, path=None, **options):
        env = {"WARPWHEEL_SYSTEM_ROOT": self.root, "PYTHONPATH": self.site, **(env or {})}
        path = [self.conda] if path is None else path
        return self.wine.warpwheel(*arguments, env=env, path=path, **options)

    def used(self, topic, *arguments, **options):
        report = self.warpwheel("doctor", "--json", *arguments, status=None, **options)
        return [item for item in json.loads(report.stdout)[topic] if item["used"]]

    def flags(self, *arguments, **options):
        result = self.warpwheel("flags", "--json", "--arch", "8.0", *arguments, **options)
        return json.loads(result.stdout)

    def install(self, wheel):
        unpack(wheel, self.site)

    def install_tool(self, name):
        """On Linux, micromamba puts pure packages where a Windows Python does not look."""
        self.install(next(self.conda.glob(f"wheels/{name}-*.whl")))

    def python(self, *arguments, env=None, **options):
        env = {"PYTHONPATH": self.site, **(env or {})}
        return self.wine.run(self.conda / "python.exe", *arguments, env=env, **options)

    def answer(self, module="demo", **options):
        result = self.python("-c", f"import {module} as m; print(m.answer())", **options)
        return result.stdout.strip() or result.stderr
