"""The projects that are built, each with its setup.py or with a warpwheel table."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Build the GPU code though there is no GPU, and from source: some scripts would download a wheel.
FROM_SOURCE = {
    "FORCE_CUDA": "1",
    "GROUPED_GEMM_CUTLASS": "1",
    "CAUSAL_CONV1D_FORCE_BUILD": "TRUE",
    "FLASH_ATTENTION_FORCE_BUILD": "TRUE",
    "MAMBA_FORCE_BUILD": "TRUE",
}


@dataclass(frozen=True)
class Example:
    name: str

    def write(self, folder: Path, downloads: Path, *, table: bool) -> None:
        built = shutil.ignore_patterns("build", "dist", "__pycache__", "*.so")
        shutil.copytree(ROOT / "examples" / self.name, folder, ignore=built)
        if not table:
            (folder / "pyproject.toml").unlink()
            script = f"{self.name.replace('-', '_')}_setup.py"
            shutil.copy(ROOT / "bench" / "peer" / script, folder / "setup.py")


@dataclass(frozen=True)
class Sdist:
    name: str
    version: str

    def download(self, downloads: Path) -> Path:
        folder = downloads / f"{self.name}-{self.version}"
        if not any(folder.glob("*.tar.gz")):
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", folder]
            wanted = ["--no-binary", self.name, f"{self.name}=={self.version}"]
            # Without a list, a script may ask the GPU even for its metadata.
            env = os.environ | FROM_SOURCE | {"TORCH_CUDA_ARCH_LIST": "9.0"}
            subprocess.run([*pip, "--no-build-isolation", *wanted], env=env, check=True)
        return next(folder.glob("*.tar.gz"))

    def write(self, folder: Path, downloads: Path, *, table: bool) -> None:
        def without_top_folder(member, destination):
            inner = member.name.partition("/")[2] or "."
            return tarfile.data_filter(member.replace(name=inner), destination)

        with tarfile.open(self.download(downloads)) as archive:
            archive.extractall(folder, filter=without_top_folder)
        if table:
            (folder / "setup.py").unlink()
            (folder / "pyproject.toml").write_text(TABLES[self.name](self, folder))


def scatter_table(sdist: Sdist, folder: Path) -> str:
    """The same eight modules as torch-scatter's setup.py: each operation for CPU and for CUDA."""
    text = f"""\
[build-system]
requires = ["warpwheel"]
build-backend = "warpwheel"

[project]
name = "{sdist.name}"
version = "{sdist.version}"

[tool.warpwheel.defaults]
uses = ["torch", "openmp"]
include-dirs = ["csrc"]
defines = ["WITH_PYTHON"]
cxx-flags = ["-DAT_PARALLEL_OPENMP", "-Wno-sign-compare"]
nvcc-flags = ["-UNDEBUG"]  # torch's builder leaves the kernels' asserts in
link-flags = ["-s"]
"""
    for entry in sorted(folder.glob("csrc/*.cpp")):
        for device in ("cpu", "cuda"):
            candidates = [f"csrc/{entry.name}", f"csrc/cpu/{entry.stem}_cpu.cpp"]
            if device == "cuda":
                candidates.append(f"csrc/cuda/{entry.stem}_cuda.cu")
            sources = [name for name in candidates if (folder / name).exists()]
            text += "\n[[tool.warpwheel.extension]]\n"
            text += f'name = "torch_scatter._{entry.stem}_{device}"\n'
            text += f"sources = {json.dumps(sources)}\n"
            if device == "cuda":
                text += 'uses = ["cuda"]\ndefines = ["WITH_CUDA"]\n'
    return text


TABLES = {"torch-scatter": scatter_table}

Project = Example | Sdist
PLAIN = Example("cuda-extension")
EXTENSION = Example("torch-extension")
SCATTER = Sdist("torch-scatter", "2.1.2")
CAUSAL_CONV1D = Sdist("causal-conv1d", "1.7.0")
