"""`warpwheel cache`, on entries that real compiles made."""

import json
import os
from pathlib import Path

import pytest
from support import run, write_files


@pytest.fixture
def compile_c(warpwheel, tmp_path):
    def compile_number(number, **options):
        source, output = tmp_path / f"{number}.c", tmp_path / f"{number}.o"
        if not source.exists():
            source.write_text(f"int main(void) {{ return {number}; }}\n")
            os.utime(source, (0, 0))
        output.unlink(missing_ok=True)
        warpwheel("cc", "--", "gcc", "-c", source, "-o", output, **options)
        return output

    return compile_number


@pytest.fixture
def cache(warpwheel):
    return lambda *words, **options: json.loads(
        warpwheel("cache", *words, "--json", **options).stdout
    )


def entry_files():
    return list(Path(os.environ["WARPWHEEL_CACHE_DIR"]).glob("objects/*/*"))


def bytes_on_disk():
    return sum(file.stat().st_size for file in entry_files())


def test_info_prune_and_clear(cache, compile_c, warpwheel):
    assert cache("info")["entries"] == 0
    assert cache("clear")["removed"] == {"entries": 0, "bytes": 0}
    for number in range(4):
        compile_c(number)
    size = bytes_on_disk()
    assert size
    assert cache("info", env={"WARPWHEEL_CACHE_SIZE": "2G"}) == {
        "dir": os.environ["WARPWHEEL_CACHE_DIR"],
        "entries": len(entry_files()),
        "bytes": size,
        "cap": 2 << 30,
    }
    assert f"Entries: {len(entry_files())}\n" in warpwheel("cache", "info").stdout
    assert cache("prune")["removed"]["entries"] == 0

    assert 0 < cache("prune", "--size", size // 2)["kept"]["bytes"] == bytes_on_disk() <= size // 2

    bystander = Path(os.environ["WARPWHEEL_CACHE_DIR"], "notes.txt")
    bystander.write_text("not warpwheel's")
    assert cache("clear")["kept"] == {"entries": 0, "bytes": 0}
    assert not entry_files()
    assert bystander.exists()


@pytest.mark.parametrize("action", ["prune", "clear"])
def test_only_our_own_files_are_removed(cache, action):
    others = ["mine.json", "objects/ab/mine"]
    ours = ["objects/ab/.0123456789abcdef.partial"]
    root = Path(os.environ["WARPWHEEL_CACHE_DIR"])
    write_files(root, dict.fromkeys(others + ours, "{}"))
    for name in others + ours:
        os.utime(root / name, (0, 0))
    cache(action)
    assert [name for name in others + ours if (root / name).exists()] == others


def test_compiles_keep_the_cache_under_its_cap(compile_c):
    compile_c(0)
    cap = 3 * bytes_on_disk()
    for number in range(1, 10):
        compile_c(number, env={"WARPWHEEL_CACHE_SIZE": cap})
        assert 0 < bytes_on_disk() <= cap


def test_a_damaged_or_unusable_cache_still_compiles(compile_c, tmp_path):
    def result_of(object_file):
        run("gcc", object_file, "-o", tmp_path / "program")
        return run(tmp_path / "program", status=None).returncode

    compile_c(7)
    for file in entry_files():
        file.write_bytes(file.read_bytes()[:-1])
    assert result_of(compile_c(7)) == 7
    (tmp_path / "a-file").write_text("")
    assert result_of(compile_c(8, env={"WARPWHEEL_CACHE_DIR": tmp_path / "a-file"})) == 8


@pytest.mark.parametrize(
    ("words", "size", "message"),
    [
        (["purge"], None, "no action `purge`"),
        (["prune", "--size", "big"], None, "`--size` is `big`"),
        (["clear", "--size", "1G"], None, "is for `cache prune`"),
        (["info"], "lots", "`WARPWHEEL_CACHE_SIZE` is `lots`"),
    ],
)
def test_wrong_usage(words, size, message, warpwheel):
    assert (
        message in warpwheel("cache", *words, status=2, env={"WARPWHEEL_CACHE_SIZE": size}).stderr
    )
