"""`warpwheel toolkit`, against a loopback server and local package folders."""

import json
import os
import pty
import shutil
import socket
import subprocess
import termios
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from support import find_program, run
from support.mirror import HOST, NVCC, PLATFORMS, Link, cuda_components, noise, zip_archive
from support.specimens import library

NVIDIA = ("toolkit", "install", "cuda@12.9", "--from", "nvidia")
LIBTORCH = ("toolkit", "install", "libtorch@2.11+cpu", "--from", "pytorch")
LIBTORCH_ZIP = "cpu/libtorch-shared-with-deps-2.11.0+cpu.zip"
X86 = ("--platform", "linux-x86_64")


@pytest.fixture(autouse=True)
def one_release(mirror):
    mirror.add_cuda("12.9.1")


def store():
    return Path(os.environ["WARPWHEEL_HOME"]) / "toolkits"


def installed(warpwheel):
    return [entry["name"] for entry in json.loads(warpwheel("toolkit", "list", "--json").stdout)]


def fails_cleanly(warpwheel, *arguments, status=1):
    result = warpwheel(*arguments, status=status)
    assert installed(warpwheel) == []
    assert not [*store().glob("[!.]*/*"), *store().glob(".work/*/temporary")]
    return result.stderr


def start(warpwheel, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([warpwheel.path, *arguments], **pipes)


def test_install_list_path_remove(warpwheel, mirror):
    first = warpwheel("toolkit", "install", "cuda@12.9")
    root = Path(first.stdout.strip())
    assert "release 12.9.1" in run(root / "bin/nvcc").stdout
    assert (root / "lib64/libcudart.so").read_bytes() == b"runtime"
    assert not (root / "include/cublas_v2.h").exists()
    assert "docs.nvidia.com/cuda/eula" in first.stderr
    assert not list(store().glob(".work/*/*"))
    assert str(root) in warpwheel("toolkit", "list").stdout
    assert warpwheel("toolkit", "path", "cuda@12").stdout == first.stdout

    mirror.requests.clear()
    assert "already installed" in warpwheel("toolkit", "install", "cuda@12.9").stderr
    assert mirror.requests == []

    warpwheel("toolkit", "remove", "cuda@12.9")
    assert not root.exists()
    assert "not installed" in warpwheel("toolkit", "path", "cuda@12.9", status=1).stderr
    assert "eula" not in warpwheel(*NVIDIA).stderr


@pytest.mark.parametrize("lists", [True, False])
def test_takes_the_highest_release_that_matches(warpwheel, mirror, lists):
    mirror.lists = lists
    for label in ("13.0.0", "13.0.2", "13.3.1"):
        mirror.add_cuda(label)
    warpwheel("toolkit", "install", "cuda@13", "cuda@13.0", "cuda@13.0.0", "--from", "nvidia")
    assert installed(warpwheel) == ["cuda@13.3.1", "cuda@13.0.2", "cuda@13.0.0"]
    assert "names 3 toolkits" in warpwheel("toolkit", "remove", "cuda@13", status=2).stderr
    missing = warpwheel("toolkit", "install", "cuda@12.7", "--from", "nvidia", status=1)
    assert "has no release 12.7" in missing.stderr


def test_components_join_an_installed_toolkit(warpwheel, mirror):
    root = Path(warpwheel(*NVIDIA, "--components", "torch").stdout.strip())
    assert (root / "include/cusolverDn.h").exists()
    assert not (root / "lib/libcublas.so").exists()

    mirror.faults["libcusparse"] = [404]
    warpwheel(*NVIDIA, "--components", "cusolver", status=1)
    assert not (root / "lib/libcublas.so").exists()

    assert warpwheel(*NVIDIA, "--components", "cusolver,cuda_nvrtc").stdout.strip() == str(root)
    for name in ("lib/libcublas.so", "lib/libcusolver.so", "include/nvrtc.h"):
        assert (root / name).exists()
    assert len(mirror.downloads_of("cuda_nvcc")) == 1


def test_another_platform_gets_the_components_that_it_has(warpwheel, mirror):
    mirror.add_cuda("13.0.2", platforms=PLATFORMS)
    wanted = "nvcc,cudart,crt,nvvm,nvrtc,profiler_api,cccl,cupti,nvjitlink,cufile,nvfatbin"
    windows = ("cuda@13.0.2", "--platform", "win-64")
    result = warpwheel("toolkit", "install", *windows, "--components", wanted)
    assert (Path(result.stdout.strip()) / "include/nvFatbin.h").exists()
    assert "has no `cufile`" in result.stderr
    assert warpwheel("toolkit", "path", *windows).stdout == result.stdout
    warpwheel("toolkit", "path", "cuda@13.0.2", status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("install cuda@12.9 --components cubals", "did you mean `cublas`"),
        ("install cuda@12.9 --platform amiga", "linux-sbsa"),
        ("install cuda@12.9 --from pytorch", "not a source of cuda"),
        ("install cuda@12.x", "not a version"),
        ("install cuda", "which version"),
        ("install rocm@7", "unknown toolkit"),
        ("install libtorch@2.11+gpu", "unknown variant"),
        ("install libtorch@2.11+cu130 --platform macos-arm64", "only `+cpu`"),
        ("upgrade cuda@13", "unknown action"),
    ],
)
def test_wrong_usage(warpwheel, mirror, arguments, message):
    assert message in fails_cleanly(warpwheel, "toolkit", *arguments.split(), status=2)
    assert mirror.requests == []


def test_offline_asks_nobody(warpwheel, mirror):
    assert "`--offline` forbids" in fails_cleanly(warpwheel, *NVIDIA, "--offline")
    result = warpwheel(*NVIDIA, status=1, env={"WARPWHEEL_OFFLINE": "1"})
    assert "`WARPWHEEL_OFFLINE` forbids" in result.stderr
    result = warpwheel(*NVIDIA, "--offline", "--platform", "windows-x86_64", status=1)
    assert " --platform windows-x86_64`" in result.stderr
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda body: body[:-1] + b"!", "wrong checksum"),
        (lambda body: body[:-100], "wrong size"),
        (lambda body: None, "does not have"),
    ],
)
def test_a_bad_archive_is_refused_and_not_kept(warpwheel, mirror, damage, message):
    path = mirror.path_of("cuda_nvcc/")
    good = mirror.files[path]
    mirror.files[path] = damage(good)
    stderr = fails_cleanly(warpwheel, *NVIDIA)
    assert message in stderr
    assert path in stderr
    mirror.files[path] = good
    warpwheel(*NVIDIA)
    assert mirror.downloads_of("cuda_nvcc") == [0, 0]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (b"<html>Sign in</html>", "not JSON"),
        (b"{}", "no compiler"),
        (json.dumps({"cuda_nvcc": {HOST: {"relative_path": "a.tar.xz"}}}).encode(), "no valid"),
    ],
)
def test_a_bad_manifest(warpwheel, mirror, manifest, message):
    mirror.files["redistrib_12.9.1.json"] = manifest
    assert message in fails_cleanly(warpwheel, *NVIDIA)


def test_retries_and_resumes(warpwheel, mirror):
    mirror.faults = {"cuda_nvcc": ["cut", 503], "redistrib": [502]}
    warpwheel(*NVIDIA)
    half = len(mirror.files[mirror.path_of("cuda_nvcc/")]) // 2
    assert mirror.downloads_of("cuda_nvcc") == [0, half, half]


def test_a_server_that_cannot_resume_is_asked_for_the_whole_file(warpwheel, mirror):
    mirror.resumes = False
    mirror.faults["cuda_nvcc"] = ["cut"]
    warpwheel(*NVIDIA)
    assert mirror.downloads_of("cuda_nvcc")[-1] == 0


@pytest.mark.parametrize("spoil", [False, True])
def test_a_connection_that_keeps_breaking_is_resumed_by_the_next_run(warpwheel, mirror, spoil):
    mirror.faults["cuda_nvcc"] = ["cut"] * 50
    assert "connection was cut" in fails_cleanly(warpwheel, *NVIDIA)
    mirror.faults.clear()
    mirror.requests.clear()
    if spoil:
        next(store().glob(".work/*/downloads/cuda_nvcc*")).write_bytes(b"something else")
    warpwheel(*NVIDIA)
    first, *others = mirror.downloads_of("cuda_nvcc")
    assert first > 0
    assert others == ([0] if spoil else [])


@pytest.mark.parametrize("filler", [noise, bytes], ids=["download", "unpack"])
def test_a_full_disk(warpwheel, mirror, tmp_path, filler):
    components = cuda_components("12.9.1")
    components["cuda_nvcc"]["bin/nvlink"] = filler(2 << 20)
    mirror.add_cuda("12.9.1", components)
    mount = 'mount -t tmpfs -o size=1m tmpfs "$WARPWHEEL_HOME"'
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    env = {"WARPWHEEL_HOME": tmp_path}
    if not shutil.which("unshare") or run(*private, mount, env=env, status=None).returncode:
        pytest.skip("this system does not let a test mount a small disk")
    script = f'{mount}; "$@"; echo $?; find "$WARPWHEEL_HOME" -type f -size +0'
    result = run(*private, script, "sh", warpwheel.path, *NVIDIA, env=env)
    assert "the disk is full" in result.stderr
    assert result.stdout == "1\n"


@pytest.mark.parametrize("platform", [HOST, "windows-x86_64"], ids=["tar", "zip"])
@pytest.mark.parametrize(
    "members",
    [
        {"../../../../../../escaped": b""},
        {"out": Link("OUTSIDE"), "out/escaped": b""},
        {"out": Link("../../../../../.."), "out/escaped": b""},
        {"a/b": Link(".."), "c": Link("a/b/..")},
        {"here": Link("."), "here/up": Link("..")},
    ],
    ids=["path", "absolute-link", "relative-link", "two-links", "through-link"],
)
def test_an_archive_stays_in_its_folder(warpwheel, mirror, tmp_path, members, platform):
    components = cuda_components("12.9.1")
    for name, content in members.items():
        components["cuda_cudart"][name] = Link(tmp_path) if content == "OUTSIDE" else content
    mirror.add_cuda("12.9.1", components, [platform])
    stderr = fails_cleanly(warpwheel, *NVIDIA, "--platform", platform)
    assert any(why in stderr for why in ("outside the", "through the link", "a file and a folder"))
    assert not [*tmp_path.iterdir(), *store().parents[1].rglob("escaped")]


def test_archives_come_in_parallel(warpwheel, mirror):
    together = threading.Barrier(3, timeout=30)
    mirror.faults = {name: [together.wait] for name in ("cuda_nvcc", "cuda_cudart", "cuda_cccl")}
    warpwheel(*NVIDIA)
    assert not together.broken


def test_two_installs_at_once_download_once(warpwheel, mirror):
    go_on = threading.Event()
    mirror.faults["cuda_nvcc"] = [lambda: go_on.wait(60)]
    first = start(warpwheel, *NVIDIA)
    mirror.wait_for("cuda_nvcc")
    second = start(warpwheel, *NVIDIA, "--components", "nvrtc")
    assert any("Waiting" in line for line in second.stderr)
    assert installed(warpwheel) == []
    go_on.set()
    roots = {process.communicate()[0].strip() for process in (first, second)}
    assert (first.returncode, second.returncode, len(roots)) == (0, 0, 1)
    assert (Path(roots.pop()) / "include/nvrtc.h").exists()
    assert len(mirror.downloads_of("cuda_nvcc")) == 1


def test_a_killed_install_blocks_nothing(warpwheel, mirror):
    go_on = threading.Event()
    mirror.faults["cuda_nvcc"] = [lambda: go_on.wait(60)]
    process = start(warpwheel, *NVIDIA)
    mirror.wait_for("cuda_nvcc")
    process.kill()
    process.communicate()
    assert installed(warpwheel) == []
    warpwheel(*NVIDIA)
    go_on.set()
    assert installed(warpwheel) == ["cuda@12.9.1"]


def test_a_terminal_gets_a_progress_bar(warpwheel):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen([warpwheel.path, *NVIDIA], stderr=theirs, env=environment) as process:
        os.close(theirs)
        drawn = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                drawn += chunk
    os.close(ours)
    assert process.returncode == 0
    assert b"] 0/" in drawn


def test_a_proxy_is_used(warpwheel, mirror, closed_url):
    env = {"http_proxy": mirror.url, "no_proxy": None, "NO_PROXY": None}
    warpwheel(*NVIDIA, "--mirror", closed_url, env=env)
    assert all(path.startswith(closed_url) for _, path, _ in mirror.requests)


def test_a_folder_can_be_the_mirror(warpwheel, mirror, project):
    folder = project(mirror.files, name="my mirror")
    warpwheel(*NVIDIA, "--mirror", folder)
    assert installed(warpwheel) == ["cuda@12.9.1"]
    assert mirror.requests == []


def test_a_silent_server_is_given_up_and_its_password_is_not_shown(warpwheel):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}"
        stderr = fails_cleanly(warpwheel, *NVIDIA, "--mirror", url)
    assert "cannot reach" in stderr
    assert "secret" not in stderr


@pytest.mark.parametrize(
    ("name", "platform", "path"),
    [
        ("2.11.0+cu130", "linux-x86_64", "cu130/libtorch-shared-with-deps-2.11.0+cu130.zip"),
        ("2.8.0+rocm6.4", "linux-x86_64", "rocm6.4/libtorch-shared-with-deps-2.8.0+rocm6.4.zip"),
        ("2.7.1+cpu", "linux-x86_64", "cpu/libtorch-cxx11-abi-shared-with-deps-2.7.1+cpu.zip"),
        ("2.9.1+cu128", "windows-x86_64", "cu128/libtorch-win-shared-with-deps-2.9.1+cu128.zip"),
        ("2.11.0+cpu", "macos-arm64", "cpu/libtorch-macos-arm64-2.11.0.zip"),
        ("2.2.2+cpu", "macos-x86_64", "cpu/libtorch-macos-x86_64-2.2.2.zip"),
    ],
)
def test_libtorch_archive_names(warpwheel, mirror, name, platform, path):
    mirror.absent_status = 403
    mirror.add_libtorch(path, name)
    version, variant = name.split("+")
    wanted = f"libtorch@{version.rsplit('.', 1)[0]}+{variant}"
    root = warpwheel("toolkit", "install", wanted, "--platform", platform).stdout.strip()
    assert (Path(root) / "build-version").read_text().strip() == name
    assert installed(warpwheel) == [f"libtorch@{name}"]
    assert not any("+" in asked for _, asked, _ in mirror.requests)


def test_a_zip_keeps_its_links_and_programs(warpwheel, mirror):
    members = {
        "include/ATen/ATen.h": b"",
        "bin/tool": b"program",
        "lib/empty/": b"",
        "lib/libc10.so.1": b"library",
        "lib/libc10.so": Link("libc10.so.1"),
    }
    mirror.add_libtorch(LIBTORCH_ZIP, "2.11.0+cpu", members)
    root = Path(warpwheel(*LIBTORCH, *X86).stdout.strip())
    assert (root / "lib/libc10.so").readlink() == Path("libc10.so.1")
    assert (root / "lib/libc10.so").read_bytes() == b"library"
    assert (root / "bin/tool").stat().st_mode & 0o100
    assert (root / "lib/empty").is_dir()


def test_libtorch_faults(warpwheel, mirror):
    assert "does not have" in fails_cleanly(warpwheel, *LIBTORCH, *X86)
    mirror.add_libtorch(LIBTORCH_ZIP, "2.11.0+cpu")
    good = mirror.files[LIBTORCH_ZIP]
    mirror.files[LIBTORCH_ZIP] = good[:5000] + bytes(10) + good[5010:]
    assert "damaged" in fails_cleanly(warpwheel, *LIBTORCH, *X86)
    mirror.add_libtorch(LIBTORCH_ZIP, "2.11.0+cpu", {"README": b""})
    assert "lacks" in fails_cleanly(warpwheel, *LIBTORCH, *X86)
    mirror.files[LIBTORCH_ZIP], mirror.faults[".zip"] = good, ["cut"]
    warpwheel(*LIBTORCH, *X86)
    assert mirror.downloads_of(".zip")[-1] == len(good) // 2


def wheel(name, version, files, requires=(), extras=()):
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Provides-Extra: {extra}" for extra in extras]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    info = {
        "METADATA": "\n".join(metadata) + "\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    members = {**files, **{f"{stem}.dist-info/{key}": text for key, text in info.items()}}
    return {f"{stem}-py3-none-any.whl": zip_archive(members)}


def cuda_wheels(minor):
    parts = {
        "nvcc": {"bin/nvcc": NVCC % minor.encode()},
        "cudart": {"include/cuda_runtime.h": b"", "lib/libcudart.so.13": b"runtime"},
        "cccl": {"include/cccl/nv/target": b""},
        "crt": {"include/crt/host_config.h": b""},
        "nvvm": {"nvvm/bin/cicc": minor.encode(), "lib/libnvvm.so.4": b"nvvm"},
        "tileiras": {"bin/tileiras": b""},
    }
    pins = [f"nvidia-{part}=={minor}.88.*; extra == '{part}'" for part in parts]
    wheels = wheel("cuda-toolkit", f"{minor}.2", {}, pins, parts)
    for part, files in parts.items():
        inside = {f"nvidia/cu13/{name}": content for name, content in files.items()}
        loose = ["nvidia-nvvm"] if part == "nvcc" else []
        wheels |= wheel(f"nvidia-{part}", f"{minor}.88", inside, loose)
    return wheels


@pytest.fixture(params=["pip", "uv"])
def wheel_folder(request, project, tmp_path, monkeypatch):
    """Offers wheels to the one package client that is on PATH."""
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in (request.param, "curl", "python"):
        (programs / name).symlink_to(find_program(name).resolve())
    monkeypatch.setenv("PATH", str(programs))
    for name in ("MAMBA_EXE", "CONDA_EXE"):
        monkeypatch.delenv(name, raising=False)
    for client in ("PIP", "UV"):
        monkeypatch.setenv(f"{client}_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    return lambda wheels: project(wheels, name="wheels")


def test_falls_through_to_pypi_and_keeps_to_one_minor(warpwheel, wheel_folder, closed_url):
    wheel_folder(cuda_wheels("13.0") | cuda_wheels("13.1"))
    env = {"WARPWHEEL_MIRROR_NVIDIA": closed_url}
    result = warpwheel("toolkit", "install", "cuda@13.0", "--json", env=env)
    assert "passed over nvidia: cannot reach" in result.stderr
    entry = json.loads(result.stdout)
    assert (entry["name"], entry["source"]) == ("cuda@13.0.2", "pypi")
    assert (Path(entry["root"]) / "nvvm/bin/cicc").read_text() == "13.0"
    assert (Path(entry["root"]) / "lib64/libcudart.so").read_bytes() == b"runtime"
    assert (Path(entry["root"]) / "nvvm/lib64/libnvvm.so").read_bytes() == b"nvvm"
    warpwheel("toolkit", "install", "cuda@13.0", "--components", "tileiras")
    assert (Path(entry["root"]) / "bin/tileiras").exists()

    stderr = warpwheel("toolkit", "install", "cuda@12.9", status=1, env=env).stderr
    assert all(word in stderr for word in ("cannot reach", "micromamba", "only from CUDA 13"))
    stderr = warpwheel("toolkit", "install", "manylinux@2.28", status=1, env=env).stderr
    assert "hint: install micromamba" in stderr


def test_the_installer_variable_holds_for_toolkits(warpwheel, wheel_folder, tmp_path):
    wheel_folder(cuda_wheels("13.0"))
    absent = "pip" if (tmp_path / "bin/uv").exists() else "uv"
    words = ("toolkit", "install", "cuda@13", "--from", "pypi")
    stderr = warpwheel(*words, status=1, env={"WARPWHEEL_INSTALLER": absent}).stderr
    assert f"`{absent}`" in stderr
    assert "not on `PATH`" in stderr
    assert installed(warpwheel) == []


def test_a_release_with_a_withdrawn_part_is_passed_over(warpwheel, wheel_folder):
    newest = {name: data for name, data in cuda_wheels("13.1").items() if "nvcc" not in name}
    wheel_folder(cuda_wheels("13.0") | newest)
    warpwheel("toolkit", "install", "cuda@13", "--from", "pypi")
    assert installed(warpwheel) == ["cuda@13.0.2"]


def test_libtorch_from_a_wheel_brings_the_libraries_that_it_loads(warpwheel, wheel_folder):
    files = {
        "torch/version.py": b"__version__ = '2.11.0'\ncuda: Optional[str] = '13.0'\n",
        "torch/include/ATen/ATen.h": b"",
        "torch/lib/libc10.so": b"",
    }
    torch = wheel("torch", "2.11.0", files, ["sympy", "cuda-toolkit[cudart]==13.0.2"])
    wheel_folder(torch | cuda_wheels("13.0"))
    stderr = fails_cleanly(warpwheel, "toolkit", "install", "libtorch@2.11+cu128")
    assert "is `cu130`, not `cu128`" in stderr
    root = Path(warpwheel("toolkit", "install", "libtorch@2.11", "--from", "pypi").stdout.strip())
    assert installed(warpwheel) == ["libtorch@2.11.0+cu130"]
    assert (root / "lib/../../nvidia/cu13/lib/libcudart.so.13").exists()


@pytest.fixture(scope="module")
def gpu_libraries(tmp_path_factory):
    """A `libtorch_cuda.so`, and the libraries of NVIDIA's that it needs, by their sonames."""
    folder = tmp_path_factory.mktemp("gpu-libraries")
    names = ("libcudart.so.13", "libcudnn.so.9", "libnccl.so.2")
    needed = [library(folder / name, "int unused;", f"-Wl,-soname,{name}") for name in names]
    flags = ("-Wl,--no-as-needed,-rpath,$ORIGIN", *needed)
    torch = library(folder / "libtorch_cuda.so", "int unused;", *flags)
    return {path.name: path.read_bytes() for path in (torch, *needed)}


def test_a_libtorch_archive_gets_the_libraries_that_it_lacks(
    warpwheel, mirror, gpu_libraries, wheel_folder
):
    own = {f"lib/{name}": gpu_libraries[name] for name in ("libtorch_cuda.so", "libnccl.so.2")}
    members = {"include/ATen/ATen.h": b"", "lib/libc10.so": b"", **own}
    mirror.add_libtorch("cu130/libtorch-shared-with-deps-2.12.0+cu130.zip", "2.12.0+cu130", members)
    words = ("toolkit", "install", "libtorch@2.12+cu130", "--from", "pytorch", *X86)

    wheels = wheel("nvidia-cudnn-cu13", "8.0", {"nvidia/cudnn/lib/libcudnn.so.8": b""})
    for minor, content in (("13.0", gpu_libraries["libcudart.so.13"]), ("13.1", b"too new")):
        pin = f"nvidia-cudart=={minor}; extra == 'cudart'"
        wheels |= wheel("cuda-toolkit", minor, {}, [pin], ["cudart"])
        wheels |= wheel("nvidia-cudart", minor, {"nvidia/cu13/lib/libcudart.so.13": content})
    wheel_folder(wheels)
    assert "it needs `libcudnn.so.9`" in fails_cleanly(warpwheel, *words)

    cudnn = {"nvidia/cudnn/lib/libcudnn.so.9": gpu_libraries["libcudnn.so.9"]}
    wheel_folder(wheel("nvidia-cudnn-cu13", "9.1", cudnn))
    lib = Path(warpwheel(*words).stdout.strip()) / "lib"
    assert {name: (lib / name).read_bytes() for name in gpu_libraries} == gpu_libraries
