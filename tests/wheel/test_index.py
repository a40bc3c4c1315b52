"""`warpwheel index`, judged by pip and uv over HTTP, and by a browser where there is one."""

import hashlib
import json
import re
import shlex
import sys
import threading
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import find_program, run
from support.specimens import MACHINE, PYTHON, cuda_object, gencodes, link, nvcc
from support.wheels import make_wheel

JSON_TYPE = "application/vnd.pypi.simple.v1+json"


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        wants_json = self.server.negotiates and JSON_TYPE in self.headers.get("Accept", "")
        path += "index.json" if wants_json and path.endswith("/") else ""
        self.server.requests.append(path)
        return super().translate_path(path)

    def guess_type(self, path):
        return JSON_TYPE if path.endswith("index.json") else super().guess_type(path)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(tmp_path):
    return tmp_path / "www" / "wheels"


@pytest.fixture
def server(site):
    httpd = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site.parent))
    httpd.negotiates, httpd.requests = False, []
    httpd.url = f"http://127.0.0.1:{httpd.server_port}/{site.name}/"
    threading.Thread(target=httpd.serve_forever, args=(0.05,)).start()
    yield httpd
    httpd.shutdown()
    httpd.server_close()


@pytest.fixture
def index(warpwheel, site):
    def publish(*arguments):
        report = json.loads(warpwheel("index", "--json", "-o", site, *arguments).stdout)
        report["lists"] = {item["name"]: item["wheels"] for item in report["indexes"]}
        return report

    return publish


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """A library with machine code for 9.0 and its PTX, and the sub-index of this toolkit."""
    folder = tmp_path_factory.mktemp("kernels")
    unit = cuda_object(folder, "k", *gencodes("sm_90", "compute_90"))
    major, minor = re.search(r"release (\d+)\.(\d+)", nvcc("--version").stdout).groups()
    return link(folder / "k.so", unit), f"cu{major}{minor}"


def wheel(folder, name, *requires, mark="", tag="py3-none-any", files=(), metadata=""):
    """`PACKAGE.mark` tells which one was installed."""
    package = name.split("-")[0].lower().replace(".", "_")
    lines = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    members = {f"{package}/__init__.py": f"mark = {mark or name!r}\n", **dict(files)}
    return make_wheel(folder, members, name=name, tag=tag, metadata=lines + metadata)


def snapshot(site):
    return {path: path.read_bytes() for path in site.rglob("*") if path.is_file()}


class Page(HTMLParser):
    """Its tags, the attributes of its links, and the text of its commands."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.commands, self.text, self.in_code = [], [], [], "", False
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "a":
            self.links.append(dict(attributes))
        if tag == "code":
            self.in_code = True
            self.commands.append("")

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        if self.in_code:
            self.commands[-1] += data


def install(installer, environment, *arguments):
    env = {"PIP_NO_INDEX": None, "UV_OFFLINE": None, "PIP_EXTRA_INDEX_URL": None}
    if installer == "pip":
        words = [sys.executable, "-m", "pip", "--isolated", "--python", environment.python]
        words += ["install", "--no-cache-dir", "--disable-pip-version-check"]
        return run(*words, *arguments, env=env | {"PIP_CONFIG_FILE": "/dev/null"})
    words = ["uv", "pip", "install", "--no-config", "--no-cache", "--python", environment.python]
    indexes = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
    return run(*words, *arguments, env=env | dict.fromkeys(indexes))


@pytest.mark.parametrize("form", ["html", "json"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_installers_take_the_wheel_of_a_sub_index(index, server, venv, tmp_path, installer, form):
    dist = tmp_path / "dist"
    wheel(dist, "Fast.Ops-1.0+cu128", "helper")
    wheel(dist, "Fast.Ops-1.0+cu130", "helper")
    wheel(dist, "Fast.Ops-2.0+cu128", metadata="Requires-Python: >=4,<5\n")
    wheel(dist / "deeper", "helper-3.0")
    index(dist)
    server.negotiates = form == "json"
    environment = venv()
    install(installer, environment, "--index-url", f"{server.url}cu128/", "fast_ops")
    marks = environment.run("import fast_ops, helper; print(fast_ops.mark, helper.mark)")
    assert marks == "Fast.Ops-1.0+cu128 helper-3.0"
    assert any(path.endswith("fast-ops/index.json") for path in server.requests) == (form == "json")
    assert any(path.endswith("cu128-py3-none-any.whl.metadata") for path in server.requests)
    assert not any("2.0" in path.rsplit("/", 1)[1] for path in server.requests)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_older_release_installs_by_the_front_pages_command(
    index, site, server, venv, tmp_path, installer
):
    old = wheel(tmp_path / "old", "ops-1.0+cu130")
    index(old, "--base-url", server.url)
    old.unlink()
    assert index(wheel(tmp_path / "new", "ops-1.10+cu130"))["added"] == [
        "ops-1.10+cu130-py3-none-any.whl"
    ]
    newest, older = Page((site / "index.html").read_text()).commands
    assert newest == f"pip install ops==1.10+cu130 --extra-index-url {server.url}cu130/"
    environment = venv()
    install(installer, environment, *shlex.split(older)[2:], "--index-url", f"{server.url}empty/")
    assert environment.run("import ops; print(ops.mark)") == "ops-1.0+cu130"


def test_each_pair_of_cuda_and_torch_has_a_sub_index(index, site, tmp_path, kernels):
    library, cuda = kernels
    gpu = {"tag": f"{PYTHON}-{PYTHON}-linux_{MACHINE}", "files": {"ops/k.so": library}}
    dist = tmp_path / "dist"
    first = wheel(dist / "a", "ops-1.0", "torch==2.10.*", **gpu)
    second = wheel(dist / "b", "ops-1.0", "torch>=2", "torch==2.11.*", **gpu)
    stable = wheel(dist, "stable-1.0", "torch>=2.10", **gpu)
    named = wheel(dist, "ops-1.0+cu118.torch27")
    for_cpu = wheel(dist, "ops-1.1+cpu", "torch==2.11.*")
    pure = wheel(dist, "helper-1.0")
    wheel(dist / "tests/cp312", "probes-1.0")
    assert first.name == second.name
    assert index(dist)["lists"] == {
        f"{cuda}-torch2.11": [pure.name, second.name, stable.name],
        f"{cuda}-torch2.10": [pure.name, first.name, stable.name],
        cuda: [pure.name, stable.name],
        "cu118-torch2.7": [pure.name, named.name],
        "cpu-torch2.11": [pure.name, for_cpu.name],
        "cpu": [pure.name],
    }
    for torch, built in (("2.10", first), ("2.11", second)):
        folder = site / f"{cuda}-torch{torch}" / "ops"
        (file,) = json.loads((folder / "index.json").read_text())["files"]
        assert (folder / file["url"]).read_bytes() == built.read_bytes()
        assert file["hashes"] == {"sha256": hashlib.sha256(built.read_bytes()).hexdigest()}
        assert file["size"] == built.stat().st_size
    chips = [
        tag["class"]
        for _, tag in Page((site / "index.html").read_text()).tags
        if "H100" in tag.get("title", "") or "B200" in tag.get("title", "")
    ]
    assert chips == ["gpu", "gpu jit"] * 5


def test_a_cpu_build_never_stands_in_for_a_gpu_build(index, site, tmp_path):
    other = wheel(tmp_path, "other-1.0+cu128")
    old, for_cpu = wheel(tmp_path, "ops-0.9"), wheel(tmp_path, "ops-1.0")
    assert for_cpu.name in index(other, old, for_cpu)["lists"]["cu128"]
    for_gpu = wheel(tmp_path, "ops-1.0+cu130")
    lists = index(for_gpu)["lists"]
    assert lists["cu130"] == [for_gpu.name, old.name]
    assert lists["cu128"] == [old.name, other.name]
    assert lists["cpu"] == [for_cpu.name, old.name]
    index(wheel(tmp_path, "ops-0.9+cu130"))
    assert not (site / "cu128" / "ops").exists()


def test_an_older_cuda_of_the_major_serves_unless_it_is_tied_to_torch(index, tmp_path):
    free, tied = wheel(tmp_path, "a-1+cu126"), wheel(tmp_path, "b-1+cu126torch2.8")
    newer, other = wheel(tmp_path, "c-1+cu129torch2.8"), wheel(tmp_path, "d-1+cu130")
    assert index(tmp_path)["lists"] == {
        "cu130": [other.name],
        "cu129-torch2.8": [free.name, newer.name],
        "cu126-torch2.8": [free.name, tied.name],
        "cu126": [free.name],
    }


def test_a_published_name_keeps_its_bytes_unless_replaced(warpwheel, index, site, tmp_path):
    first = wheel(tmp_path / "a", "ops-1.0")
    index(first)
    before = snapshot(site)
    assert index(first)["unchanged"] == [first.name]
    changed, fresh = wheel(tmp_path / "b", "ops-1.0", mark="b"), wheel(tmp_path / "b", "new-1.0")
    assert "already published" in warpwheel("index", fresh, changed, "-o", site, status=1).stderr
    both = warpwheel("index", first, changed, "--replace", "-o", site, status=1)
    assert "would have the same name" in both.stderr
    assert snapshot(site) == before

    assert index(changed, "--replace")["replaced"] == [changed.name]
    (anchor,) = Page((site / "cpu/ops/index.html").read_text()).links
    assert anchor["href"].endswith(hashlib.sha256(changed.read_bytes()).hexdigest())
    assert first.read_bytes() in snapshot(site).values()


def test_the_catalog_alone_keeps_older_releases_listed(index, site, tmp_path):
    old = wheel(tmp_path, "ops-1.0")
    index(old)
    for path in snapshot(site):
        if path.name != "warpwheel-index.json":
            path.unlink()
    new = wheel(tmp_path, "ops-2.0")
    assert index(new)["lists"] == {"cpu": [new.name, old.name]}
    index(old)
    assert old.read_bytes() in snapshot(site).values()


def test_a_lost_catalog_is_made_again_from_the_files(index, site, tmp_path):
    lists = index(wheel(tmp_path, "ops-1.0+cu130"), wheel(tmp_path, "helper-1.0"))["lists"]
    (site / "warpwheel-index.json").unlink()
    assert index(site / "files")["lists"] == lists


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer than this warpwheel"),
        (lambda text: text[:100], "restore it"),
        (lambda text: text.replace('"cu130"', '"../cu130"'), "damaged"),
        (lambda text: text.replace('"file": "', '"file": "../'), "damaged"),
    ],
)
def test_a_catalog_that_is_not_understood_is_left(
    warpwheel, index, site, tmp_path, change, complaint
):
    index(wheel(tmp_path, "ops-1.0+cu130"))
    catalog = site / "warpwheel-index.json"
    catalog.write_text(change(catalog.read_text()))
    before = snapshot(site)
    assert complaint in warpwheel("index", wheel(tmp_path, "ops-2"), "-o", site, status=1).stderr
    assert snapshot(site) == before


def test_text_from_wheels_and_flags_stays_text(index, site, tmp_path):
    odd = "</title><script>alert('&amp;\"é')</script>"
    metadata = f"Summary: {odd}\nRequires-Python: {odd}\n"
    built = wheel(tmp_path, "ops-1!2.0+cu130", metadata=metadata)
    index(built, "--title", odd, "--base-url", "https://example.org/a'b&<c>;$(d)")
    front = Page((site / "index.html").read_text())
    assert [tag for tag, _ in front.tags].count("script") == 1
    assert front.text.count(odd) == 4
    assert shlex.split(front.commands[0])[2:] == [
        "ops==1!2.0+cu130",
        "--extra-index-url",
        "https://example.org/a'b&<c>;$(d)/cu130/",
    ]
    (anchor,) = Page((site / "cu130/ops/index.html").read_text()).links
    assert anchor["data-requires-python"] == odd
    assert "/ops-1%212.0%2Bcu130-py3-none-any.whl#sha256=" in anchor["href"]
    (file,) = json.loads((site / "cu130/ops/index.json").read_text())["files"]
    assert file["requires-python"] == odd


def test_bad_input_publishes_nothing(warpwheel, site, tmp_path):
    good = wheel(tmp_path / "dist", "good-1.0")
    renamed = wheel(tmp_path, "ops-1.0").rename(tmp_path / "ops-1.0+cu130-py3-none-any.whl")
    cut = tmp_path / "cut-1.0-py3-none-any.whl"
    cut.write_bytes(good.read_bytes()[:-30])
    (tmp_path / "empty").mkdir()
    for arguments, status, complaint in [
        ([good, renamed], 1, "unlike its file name"),
        ([good, cut], 1, "cannot publish"),
        ([tmp_path / "empty"], 2, "no wheel to publish"),
        ([good, tmp_path / "absent"], 2, "does not exist"),
        ([good, "--base-url", "example.org"], 2, "not the address of a folder"),
        ([good, "--base-url", "https://me:word@example.org"], 2, "user name"),
    ]:
        assert complaint in warpwheel("index", *arguments, "-o", site, status=status).stderr
        assert not list(site.rglob("[!.]*"))
    (site / "index.html").write_text("mine")
    assert "front page of its own" in warpwheel("index", good, "-o", site, status=2).stderr
    assert (site / "index.html").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.skipif(not find_program("chromium"), reason="needs chromium")
def test_the_front_page_filters_in_a_browser(index, server, tmp_path, kernels, closed_url):
    library, cuda = kernels
    files = {"ops/k.so": library}
    wheel(tmp_path, "ops-1.0", "torch==2.10.*", tag=f"cp311-cp311-linux_{MACHINE}", files=files)
    wheel(tmp_path, "ops-2.0", "torch==2.11.*", tag=f"cp312-abi3-linux_{MACHINE}", files=files)
    wheel(tmp_path, "helper-1.0")
    index(tmp_path)

    def shown(query):
        flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}"]
        flags += [f"--proxy-server={closed_url}", "--disable-background-networking"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = Page(run("chromium", *flags, "--dump-dom", server.url + query, timeout=200).stdout)
        assert page.commands[0].endswith(f" {server.url}{cuda}-torch2.11/")
        return [tag["id"] for name, tag in page.tags if name == "section" and "hidden" not in tag]

    assert shown("?python=3.13&gpu=10.0") == [f"{cuda}-torch2.11"]
    assert shown("?python=3.11") == [f"{cuda}-torch2.10", "cpu"]


def test_the_upload_time_is_source_date_epoch(warpwheel, site, tmp_path):
    def publish(name, epoch):
        env = {"SOURCE_DATE_EPOCH": epoch}
        return warpwheel("index", "-o", site, wheel(tmp_path, name), env=env).stderr

    publish("ops-1.0", "1709210096")
    assert any("2024-02-29T12:34:56Z" in page.read_text() for page in site.rglob("index.json"))
    assert "not a number of seconds" in publish("ops-1.1", "now")
