"""A loopback stand-in for NVIDIA's and PyTorch's download servers, with their names and schema."""

import hashlib
import io
import json
import os
import stat
import tarfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import unquote, urlsplit

NVCC = b"#!/bin/sh\necho 'Cuda compilation tools, release %s'\n"
PLATFORMS = ("linux-x86_64", "linux-sbsa", "windows-x86_64")
HOST = "linux-sbsa" if os.uname().machine == "aarch64" else "linux-x86_64"


class Link(str):
    """The content of an archive member that is a symbolic link."""


def tar_archive(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz", preset=0) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, Link):
                info.type, info.linkname = tarfile.SYMTYPE, content
                archive.addfile(info)
            else:
                info.size, info.mode = len(content), 0o755 if "/bin/" in name else 0o644
                archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def zip_archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            info = zipfile.ZipInfo(name)
            kind = stat.S_IFLNK if isinstance(content, Link) else stat.S_IFREG
            info.external_attr = (kind | (0o755 if "/bin/" in name else 0o644)) << 16
            archive.writestr(info, content)
    return buffer.getvalue()


def noise(size):
    return Random(size).randbytes(size)


def cuda_components(label):
    """{component: members}, split among the archives as in that release."""
    major, minor, _ = map(int, label.split("."))
    compiler = {"bin/nvcc": NVCC % label.encode(), "bin/ptxas": noise(200_000)}
    crt, nvvm = {"include/crt/host_config.h": b""}, {"nvvm/bin/cicc": b""}
    components = {
        "cuda_cudart": {
            "include/cuda_runtime.h": b"",
            f"lib/libcudart.so.{major}": b"runtime",
            "lib/libcudart.so": Link(f"libcudart.so.{major}"),
        },
        "cccl" if (major, minor) >= (13, 3) else "cuda_cccl": {
            "include/cccl/nv/target" if major >= 13 else "include/nv/target": b""
        },
        "cuda_nvrtc": {"include/nvrtc.h": b""},
        "cuda_profiler_api": {"include/cuda_profiler_api.h": b""},
        "cuda_cupti": {"include/cupti.h": b""},
        "libcufile": {"include/cufile.h": b""},
        "libnvfatbin": {"include/nvFatbin.h": b""},
        "libnvjitlink": {"include/nvJitLink.h": b""},
        "libcublas": {"include/cublas_v2.h": b"", "lib/libcublas.so": b""},
        "libcusparse": {"include/cusparse.h": b"", "lib/libcusparse.so": b""},
        "libcusolver": {"include/cusolverDn.h": b"", "lib/libcusolver.so": b""},
    }
    if major >= 13:
        return {**components, "cuda_nvcc": compiler, "cuda_crt": crt, "libnvvm": nvvm}
    return {**components, "cuda_nvcc": {**compiler, **crt, **nvvm}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        mirror = self.server.mirror
        path = unquote(urlsplit(self.path).path).lstrip("/")
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        mirror.requests.append((self.command, self.path, start))
        fault = mirror.next_fault(path) if self.command == "GET" else None
        body = mirror.listing() if path == "" else mirror.files.get(path)
        if isinstance(fault, int) or body is None:
            self.send_error(fault or mirror.absent_status)
            return
        if callable(fault):
            fault()
        if not mirror.resumes:
            start = 0
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[start : len(body) // 2 if fault == "cut" else None])


class Mirror:
    """Serves `files`. Each request for a path that holds a key of `faults` uses up that key's
    next fault: an HTTP status, "cut" (stop at the file's middle), or a function to call first."""

    def __init__(self):
        self.files, self.faults, self.requests = {}, {}, []
        self.absent_status, self.lists, self.resumes = 404, True, True
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.mirror = self
        self.server.handle_error = lambda *arguments: None
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def next_fault(self, path):
        for part, faults in self.faults.items():
            if part in path and faults:
                return faults.pop(0)
        return None

    def listing(self):
        names = [name for name in sorted(self.files) if "/" not in name]
        return "".join(f"<a href='{n}'>{n}</a>" for n in names).encode() if self.lists else None

    def path_of(self, part):
        (path,) = (path for path in self.files if part in path)
        return path

    def downloads_of(self, part):
        """The offset at which each download of that file began."""
        return [at for method, path, at in self.requests if method == "GET" and part in path]

    def wait_for(self, part):
        deadline = time.monotonic() + 60
        while not self.downloads_of(part):
            assert time.monotonic() < deadline, f"nobody asked for {part}"
            time.sleep(0.02)

    def add_cuda(self, label, components=None, platforms=(HOST,)):
        manifest = {"release_date": "2026-01-01", "release_label": label, "release_product": "cuda"}
        for name, members in (components or cuda_components(label)).items():
            manifest[name] = {
                "name": name,
                "license": "CUDA Toolkit",
                "license_path": f"{name}/LICENSE.txt",
                "version": label,
            }
            for platform in platforms:
                windows = platform.startswith("windows")
                if windows and name == "libcufile":
                    continue
                top = f"{name}-{platform}-{label}-archive"
                path = f"{name}/{platform}/{top}{'.zip' if windows else '.tar.xz'}"
                inside = {f"{top}/{key}": data for key, data in {"LICENSE": b"", **members}.items()}
                body = self.files[path] = (zip_archive if windows else tar_archive)(inside)
                manifest[name][platform] = {
                    "relative_path": path,
                    "sha256": hashlib.sha256(body).hexdigest(),
                    "md5": hashlib.md5(body, usedforsecurity=False).hexdigest(),
                    "size": str(len(body)),
                }
        self.files[f"redistrib_{label}.json"] = json.dumps(manifest).encode()

    def add_libtorch(self, path, version, members=None):
        members = members or {"include/ATen/ATen.h": b"", "lib/libc10.so": noise(100_000)}
        members = {"build-version": f"{version}\n".encode(), **members}
        self.files[path] = zip_archive({f"libtorch/{k}": data for k, data in members.items()})
