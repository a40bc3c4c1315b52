"""A libtorch of a few bytes: the real one's layout and library names, and almost no code."""

from support.files import write_files
from support.programs import run

API = "include/torch/csrc/api/include"
LIBRARIES = {
    "c10": 'const char *c10_strings = "%(abi)s";',
    "torch_cpu": "int tensor_answer(void) { return 42; }",
    "torch": "int torch_has_nothing;",
    "torch_python": "int python_side;",
    # As in the real one, nothing refers to it: loading it is what makes it work.
    "torch_cuda": """
        #include <stdio.h>
        __attribute__((constructor)) static void announce(void) {
            puts("torch_cuda is loaded");
            fflush(stdout);
        }
    """,
}


def fake_libtorch(root, version="2.11.0+cpu", *, cxx11=True, libraries=tuple(LIBRARIES)):
    headers = {"include/ATen/ATen.h": "", f"{API}/torch/api.h": 'extern "C" int tensor_answer();\n'}
    write_files(root, {"build-version": version + "\n", **headers})
    (root / "lib").mkdir()
    for name in libraries:
        source = LIBRARIES[name] % {"abi": "__cxx11" if cxx11 else "old"}
        library = root / "lib" / f"lib{name}.so"
        soname = f"-Wl,-soname,{library.name}"
        run("cc", "-shared", "-fPIC", soname, "-xc", "-", "-o", library, input=source)
    return root
