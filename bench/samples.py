"""Packages from PyPI, each cut down to a fixed sample that every builder gets.

A sample leaves out files and instantiations, and the host code that calls them, so that the module
still links. It changes no kernel and no flag.
"""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from projects import CAUSAL_CONV1D, SCATTER, Sdist

# A script without a list gets the GPUs of the machine, so name those that torch is built for.
TORCH_ARCHS = "7.5;8.0;8.6;9.0;10.0;12.0+PTX"
EDIT_MARK = "the benchmark edited this"


@dataclass(frozen=True)
class Sample:
    sdist: Sdist
    statement: str
    cut: Callable[[Path], None] | None
    archs: str = ""  # only if the script names none

    @property
    def name(self) -> str:
        return self.sdist.name

    def write(self, folder: Path, downloads: Path, *, table: bool) -> None:
        self.sdist.write(folder, downloads, table=table)
        if self.cut:
            self.cut(folder)

    def write_sdist(self, folder: Path, downloads: Path) -> Path:
        """Leaves the sample in `folder`, unpacked and as an sdist, and gives the sdist's path."""
        name = self.sdist.download(downloads).name.removesuffix(".tar.gz")
        self.write(folder / name, downloads, table=False)
        return Path(shutil.make_archive(str(folder / name), "gztar", folder, name))


def substitute(path: Path, pattern: str, replacement: str = "") -> None:
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.MULTILINE)
    if not count:
        raise LookupError(f"{path} has nothing like {pattern}")
    path.write_text(text)


def refuse_types(dispatcher: Path, aliases: str) -> None:
    """Makes an error of each branch of a dispatch macro that declares one of these aliases."""
    branch = rf"using ({aliases});\s*\\\n\s*__VA_ARGS__\(\);"
    substitute(dispatcher, branch, 'AT_ERROR("not in the sample");')


def cut_causal_conv1d(folder: Path) -> None:
    for source in folder.glob("csrc/*.cu"):
        substitute(source, r"^template void \w+<(?!at::Half, float>).*")
    others = r"input_t = (float|at::BFloat16)|weight_t = at::\w+"
    refuse_types(folder / "csrc/causal_conv1d.cpp", others)


def cut_causal_conv1d_to_a_third(folder: Path) -> None:
    for source in folder.glob("csrc/*.cu"):
        substitute(source, r"^template void \w+<(?!at::Half, ).*")
    refuse_types(folder / "csrc/causal_conv1d.cpp", r"input_t = (float|at::BFloat16)")


def edit_causal_conv1d(folder: Path) -> None:
    """Adds a check to the last host function of the biggest file, and moves no line."""
    head = r"^void causal_conv1d_channellast_bwd_cuda\(.*\{"
    check = f'TORCH_CHECK(params.width <= 4, "{EDIT_MARK}");'
    substitute(folder / "csrc/causal_conv1d_bwd.cu", head, rf"\g<0> {check}")


def cut_flash_attn(folder: Path) -> None:
    others = r'^ *"csrc/flash_attn/src/flash_(?!(fwd|bwd)_hdim64_fp16_causal_)\w+\.cu",\n'
    substitute(folder / "setup.py", others)
    sampled = "!params.is_bf16 && params.d == 64 && params.is_causal"
    for way, more in (("fwd", " && params.num_splits <= 1 && !force_split_kernel"), ("bwd", "")):
        body = f"""
    TORCH_CHECK({sampled}{more}, "not in the sample");
    run_mha_{way}_<cutlass::half_t, 64, true>(params, stream);
"""
        function = rf"^(void run_mha_{way}\(.*\{{)\n(?: .*\n)+"
        substitute(folder / "csrc/flash_attn/flash_api.cpp", function, rf"\1{body}")


def cut_mamba(folder: Path) -> None:
    sources = folder / "csrc/selective_scan"
    substitute(folder / "setup.py", r'^ *"csrc/\S+_(?!fp16\.|fp16_real\.)(fp|bf)\d+\w*\.cu",\n')
    substitute(sources / "selective_scan_fwd_fp16.cu", r"^template void .*complex_t.*")
    others = r"input_t = (float|at::BFloat16)|weight_t = c10::complex<float>"
    refuse_types(sources / "selective_scan.cpp", others)
    for header in sources.glob("*_kernel.cuh"):
        substitute(header, r"_launch<32, \d+,", "_launch<64, 16,")


def cut_gsplat(folder: Path) -> None:
    sources = folder / "gsplat/cuda/csrc"
    for source in [*sources.glob("*.cu"), *sources.glob("*.cpp")]:
        if not source.name.startswith(("RasterizeToPixels3DGS", "Rasterization.")):
            source.unlink()
    dispatcher = sources / "Rasterization.cpp"
    substitute(dispatcher, r"^\S.* rasterize_to_indices_3dgs\((?s:.*)", "}\n")
    substitute(sources.parent / "ext.cpp", r'm\.def\(\s*"(?!rasterize_to_pixels_3dgs_)[^;]*;')


# The time of these is kernels.
SAMPLES = {
    "causal-conv1d": Sample(
        CAUSAL_CONV1D,
        "one of its nine pairs of types (half input, float weights), in all three files",
        cut_causal_conv1d,
    ),
    # Each sample has all of the host code, so the larger one is more like the whole package.
    "causal-conv1d-third": Sample(
        CAUSAL_CONV1D,
        "three of its nine pairs of types (half input), in all three files",
        cut_causal_conv1d_to_a_third,
    ),
    "flash-attn": Sample(
        Sdist("flash-attn", "2.8.3"),
        "two of its 72 kernel files (forward and backward for head size 64, half, causal)",
        cut_flash_attn,
    ),
    "mamba-ssm": Sample(
        Sdist("mamba-ssm", "2.3.2.post1"),
        "forward and backward for half input and real weights, in the two largest of five blocks",
        cut_mamba,
    ),
    "gsplat": Sample(
        Sdist("gsplat", "1.5.3"),
        "two of its kernel files (the 3DGS rasterizer, forward and backward)",
        cut_gsplat,
        TORCH_ARCHS,
    ),
    "grouped-gemm": Sample(
        Sdist("grouped_gemm", "0.3.0"), "all of it, with its CUTLASS kernels", None, TORCH_ARCHS
    ),
}


def one_operation(sdist: Sdist, operation: str) -> Sample:
    """PyG's scripts make a module for the CPU and one for CUDA of each `csrc/*.cpp`."""

    def cut(folder: Path) -> None:
        for entry in folder.glob("csrc/*.cpp"):
            if entry.stem != operation:
                entry.unlink()

    return Sample(sdist, f"both modules of `{operation}`, whose CUDA file has the median size", cut)


# These are for one GPU, where their time is headers.
HEADER_SAMPLES = {
    "torch-scatter": one_operation(SCATTER, "segment_csr"),
    "torch-sparse": one_operation(Sdist("torch-sparse", "0.6.18"), "convert"),
    "torch-spline-conv": one_operation(Sdist("torch-spline-conv", "1.2.2"), "weighting"),
    "torchsort": Sample(Sdist("torchsort", "0.1.10"), "all of it", None),
    "torch-cluster": one_operation(Sdist("torch-cluster", "1.6.3"), "fps"),
    "diso": Sample(Sdist("diso", "0.1.4"), "all of it", None),
    "torch-linear-assignment": Sample(Sdist("torch-linear-assignment", "0.0.6"), "all of it", None),
}
# These were chosen before any tuning.
FIRST_CHOSEN = tuple(HEADER_SAMPLES)[:6]
# warpwheel was not tuned on these.
HELD_OUT = ("torch-cluster", "torch-linear-assignment")
