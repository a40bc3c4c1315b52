"""What warpwheel 0.1.0 stored still opens. The files are spelled out here as it wrote them."""

import hashlib
import json
import os
import zipfile
from pathlib import Path

from support import only_wheel, write_files
from support.extensions import answer_of, demo
from support.matrices import scripted, stand_in_toolkits
from support.mirror import HOST, NVCC
from support.specimens import LOCAL_TAG, PYTHON
from support.variants import SUFFIX, Builds
from support.wheels import make_wheel, read_wheel

BASIC_PARTS = ["nvcc", "cudart", "cccl", "crt", "nvvm"]


def test_a_toolkit_store_is_listed_and_extended(warpwheel, mirror):
    mirror.add_cuda("12.9.1")
    cuda = {"kind": "cuda", "version": "12.9.1", "source": "nvidia", "components": BASIC_PARTS}
    libtorch = {"kind": "libtorch", "version": "2.11.0", "variant": "cpu", "source": "pytorch"}
    records = {
        "cuda-12.9.1-nvidia": {**cuda, "platform": HOST},
        "windows-x86_64/cuda-12.9.1-nvidia": {**cuda, "platform": "windows-x86_64"},
        "libtorch-2.11.0+cpu-pytorch": {**libtorch, "platform": HOST, "components": []},
    }
    store = Path(os.environ["WARPWHEEL_HOME"]) / "toolkits"
    for name, record in records.items():
        write_files(store / name, {"warpwheel-toolkit.json": json.dumps({"format": 1, **record})})
    root = write_files(store / "cuda-12.9.1-nvidia", {"bin/nvcc": (NVCC % b"12.9.1").decode()})

    listed = json.loads(warpwheel("toolkit", "list", "--json").stdout)
    assert {entry["root"] for entry in listed} == {str(store / name) for name in records}
    assert "already installed" in warpwheel("toolkit", "install", "libtorch@2.11+cpu").stderr
    extended = warpwheel("toolkit", "install", "cuda@12.9", "--components", "nvrtc")
    assert extended.stdout.strip() == str(root)
    assert (root / "include/nvrtc.h").exists()
    assert (root / "bin/nvcc").exists()
    assert mirror.downloads_of("cuda_nvcc") == []


def test_an_index_keeps_its_wheels_when_it_is_extended(warpwheel, tmp_path):
    old = make_wheel(tmp_path / "old", {"ops.py": ""}, name="ops-1.0+cu128", tag="py3-none-any")
    new = make_wheel(tmp_path / "new", {"ops.py": ""}, name="ops-2.0+cu130", tag="py3-none-any")
    sha256 = hashlib.sha256(old.read_bytes()).hexdigest()
    metadata = read_wheel(old)["ops-1.0+cu128.dist-info/METADATA"]
    record = {
        "size": old.stat().st_size,
        "file": old.name,
        "sha256": sha256,
        "metadata-sha256": hashlib.sha256(metadata).hexdigest(),
        "added": "2023-11-14T22:13:20Z",
        "summary": "Fast",
        "requires-python": ">=3.9",
        "python": "any Python",
        "system": "any system",
        "platforms": ["cu128"],
        "torch": "2.11",
        "native-gpus": [],
        "jit-gpus": [],
    }
    catalog = {"format": 1, "title": "Ops", "base-url": "https://example.org/", "wheels": [record]}
    site = write_files(tmp_path / "site", {"warpwheel-index.json": json.dumps(catalog)})
    stored = site / "files" / sha256[:16] / old.name
    stored.parent.mkdir(parents=True)
    old.rename(stored)

    assert "https://example.org/cu130/" in warpwheel("index", new, "-o", site).stdout
    page = site / "cu128-torch2.11/ops"
    (file,) = json.loads((page / "index.json").read_text())["files"]
    assert (page / file["url"].replace("%2B", "+")).samefile(stored)
    assert file["hashes"] == {"sha256": sha256}
    after = json.loads((site / "warpwheel-index.json").read_text())
    assert record in after["wheels"]
    assert after["title"] == "Ops"


def test_a_merged_wheel_has_its_variants_and_is_repaired(warpwheel, tmp_path):
    """warpwheel never reads the selector, so a short one stands in for it."""
    builds = Builds(tmp_path, warpwheel)
    files = {
        "demo/__init__.py": "from . import _warpwheel_select  # added by `warpwheel merge`\n"
        "_warpwheel_select.activate()\n",
        "demo/_warpwheel_select.py": "def activate(): pass\n",
        **{f"demo/cu{n}/_C{SUFFIX}": builds.linked_module(n, "../..") for n in (12, 13)},
    }
    merged = make_wheel(tmp_path / "merged", files, name="demo-1.0", tag=LOCAL_TAG)
    warpwheel("repair", merged, "-o", tmp_path / "repaired")
    repaired = only_wheel(tmp_path / "repaired")
    assert {name for name in read_wheel(repaired) if ".dist-info" not in name} == set(files)
    report = warpwheel("check", repaired).stdout
    assert "with CUDA 12" in report
    assert "with CUDA 13" in report


def test_cells_without_a_build_record_are_merged(builder, project, tmp_path):
    roots = stand_in_toolkits(tmp_path, "12.9", "13.0")
    folder = project(scripted(f"[tool.warpwheel.matrix]\ncuda = {roots}"))
    for cell in ("cu12.9", "cu13.0"):
        files = {"demo/__init__.py": "", "demo/cell.py": f"CELL = {cell!r}\n"}
        make_wheel(tmp_path / "parts" / cell, files, name="demo-1.0", tag=LOCAL_TAG)
    builder(folder, "--merge", "--cells-from", tmp_path / "parts")
    assert builder.ran == []
    with zipfile.ZipFile(only_wheel(folder / "dist")) as merged:
        assert merged.read("demo/cu12/cell.py") == b"CELL = 'cu12.9'\n"
        assert merged.read("demo/cu13/cell.py") == b"CELL = 'cu13.0'\n"


def test_a_tables_build_folder_is_taken_over_and_not_trusted(warpwheel, project):
    """Its objects lie where ours go, and are newer than the sources."""
    folder = project(demo())
    module = "modules/demo._core-d78d00ee"
    left = ["build.ninja", ".ninja_log", "lock", "session/settings", "session/journal.jsonl"]
    left += [f"{module}/answer.c-1fca6821.o", f"{module}/module.c-7becb722.o"]
    left += [f"{module}/module.so", "wheel/stamp", f"wheel/demo-1.0-{LOCAL_TAG}.whl"]
    files = dict.fromkeys(left, "stale\n")
    files["CACHEDIR.TAG"] = "Signature: 8a477f597d28d172789f06886806bc55\n"
    cell = write_files(folder / "build/warpwheel" / PYTHON, files)
    warpwheel("build", folder)
    assert answer_of(only_wheel(folder / "dist")) == 42
    assert (cell / module / "answer.c-1fca6821.o").read_bytes().startswith(b"\x7fELF")
