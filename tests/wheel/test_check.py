"""`check` on the wheel itself: RECORD, metadata, tags and PyPI's rules."""

import io
import re
import sys
import zipfile

import pytest
from support import ROOT, run
from support.extensions import demo
from support.specimens import DESCRIPTION, MACHINE, PYTHON, Checked, library, pack

PURE = "py3-none-any"
HEAD = "Metadata-Version: 2.4\nName: demo\nVersion: 1.0\n"
ENTRY_POINTS = "demo-1.0.dist-info/entry_points.txt"
RST = HEAD + "Description-Content-Type: text/x-rst\n\n"


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return library(tmp_path_factory.mktemp("module") / "_C.so", "void PyInit__C(void) {}")


def test_a_sound_wheel_has_no_findings(warpwheel, tmp_path):
    result = warpwheel("check", "--strict", "--pypi", pack(tmp_path, tag=PURE))
    assert result.stdout.splitlines() == [
        "demo-1.0-py3-none-any.whl: passed",
        "  built for any Python on any system; no GPU code",
    ]


def edit_row(pattern, replacement):
    return lambda text: re.sub(r"(?m)^(demo/a\.txt,)" + pattern, replacement, text)


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda text: "demo/,,\n" + text, "record-directory"),
        (edit_row(r"([^,]+)", r"\1\2="), "record-encoding"),
        (edit_row(r"(.*\n)", r"\1\2\1\2"), "record-repeated"),
        (edit_row(r"[^,]+", r"\1sha256=" + "A" * 43), "record-hash"),
        (edit_row(r"[^,]+", r"\1"), "record-hash"),
        (edit_row(r"([^,]+),\d+", r"\1\2,999"), "record-size"),
        (edit_row(r"(.*)", r"\1\2,more"), "record-malformed"),
        (edit_row(r".*\n", ""), "record-unlisted"),
        (lambda text: text + "demo/gone.py,,\n", "record-absent"),
    ],
)
def test_each_fault_of_record_is_named(warpwheel, tmp_path, edit, code):
    wheel = pack(tmp_path, {"demo/a.txt": "text"}, tag=PURE, record=edit)
    assert Checked(warpwheel, wheel).errors == {code}


def test_the_fix_for_a_changed_member_works(warpwheel, tmp_path):
    stale = edit_row(r"[^,]+", r"\1sha256=" + "A" * 43)
    wheel = pack(tmp_path, {"demo/a.txt": "text"}, tag=PURE, record=stale)
    assert "`unzip`" in Checked(warpwheel, wheel).says("record-hash")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "tree")
    warpwheel("pack", tmp_path / "tree", "-o", tmp_path / "out")
    assert Checked(warpwheel, tmp_path / "out" / wheel.name).passed


@pytest.mark.parametrize(
    "metadata",
    [
        HEAD + DESCRIPTION,
        HEAD,
        HEAD + "\nA description without a type\n",
        HEAD + "Description-Content-Type: text/plain\n\nUNKNOWN\n",
        HEAD + "Description-Content-Type: text/html\n\ntext\n",
        HEAD + "Description-Content-Type: text/markdown; variant=Other\n\ntext\n",
        HEAD + "Description-Content-Type: text/markdown; charset=UTF-8; variant=GFM\n\ntext\n",
        RST + "Title\n=====\n\ntext\n",
        RST + "A `broken link <\n",
        HEAD + "Colour: blue\n" + DESCRIPTION,
        HEAD + "Summary: one\nSummary: two\n" + DESCRIPTION,
        HEAD + "Summary: one\n two\n" + DESCRIPTION,
        HEAD + "Requires-Dist: torch >= = 2\n" + DESCRIPTION,
        HEAD + "Requires-Python: 3.9\n" + DESCRIPTION,
        HEAD + "Provides-Extra: no spaces\n" + DESCRIPTION,
        HEAD + "Dynamic: Version\n" + DESCRIPTION,
        HEAD + "Dynamic: requires-dist\n" + DESCRIPTION,
        HEAD + "License-Expression: MIT OR\n" + DESCRIPTION,
        HEAD + "License-Expression: Made-Up-1.0\n" + DESCRIPTION,
        HEAD + "License-File: ../LICENSE\n" + DESCRIPTION,
        HEAD + "Project-URL: Home, a\nProject-URL: Home, b\n" + DESCRIPTION,
        HEAD + "Import-Name: demo\n" + DESCRIPTION,
        HEAD.replace("2.4", "2.5") + "Import-Name: demo.class\n" + DESCRIPTION,
        HEAD.replace("2.4", "2.1") + "License-File: LICENSE\n" + DESCRIPTION,
        HEAD.replace("2.4", "2.1") + "License-Expression: MIT\n" + DESCRIPTION,
        HEAD.replace("2.4", "2.0") + DESCRIPTION,
        HEAD.replace("Name: demo\n", "") + DESCRIPTION,
    ],
    ids=lambda metadata: re.sub(r"\W+", "-", metadata.replace(HEAD, ""))[:50],
)
def test_strict_agrees_with_twine(warpwheel, tmp_path, metadata):
    from twine.commands.check import check
    from twine.exceptions import InvalidDistribution

    wheel = pack(tmp_path, tag=PURE, metadata=metadata)
    try:
        twine_passes = not check([str(wheel)], strict=True)
    except InvalidDistribution:
        twine_passes = False
    checked = Checked(warpwheel, wheel, "--strict")
    assert checked.passed == twine_passes, checked.findings
    assert "not-judged" not in checked.codes


def test_it_says_when_markup_was_not_judged(warpwheel, tmp_path):
    alone = tmp_path / "bin" / "warpwheel"
    alone.parent.mkdir()
    alone.write_bytes(warpwheel.path.read_bytes())
    alone.chmod(0o755)
    wheel = pack(tmp_path, tag=PURE, metadata=RST + "A `broken link <\n")
    output = run(alone, "check", "--strict", wheel, env={"PATH": alone.parent}).stdout
    assert "reStructuredText description was not judged" in output
    assert "readme_renderer" in output


def test_a_local_version_only_in_the_file_name_fails_until_retagged(warpwheel, tmp_path):
    wheel = pack(tmp_path, tag=PURE).rename(tmp_path / f"demo-1.0+cu12torch2.5-{PURE}.whl")
    checked = Checked(warpwheel, wheel)
    assert checked.errors == {"version-mismatch"}
    assert "retag --local-version cu12torch2.5" in checked.says("version-mismatch")
    warpwheel("retag", "--local-version", "cu12torch2.5", wheel, "-o", tmp_path / "out")
    assert Checked(warpwheel, tmp_path / "out" / wheel.name).passed


@pytest.mark.parametrize(
    ("name", "code"),
    [
        (f"other-1.0-{PURE}.whl", "name-mismatch"),
        ("demo-1.0-py2-none-any.whl", "tag-mismatch"),
        (f"demo-1.0-7-{PURE}.whl", "tag-mismatch"),
        ("demo.whl", "wheel-unreadable"),
    ],
)
def test_a_renamed_file_disagrees_with_its_contents(warpwheel, tmp_path, name, code):
    assert Checked(warpwheel, pack(tmp_path, tag=PURE).rename(tmp_path / name)).errors == {code}


@pytest.mark.parametrize(
    ("member", "tag", "code"),
    [
        ("_C.so", PURE, "tag-platform"),
        ("_C.so", f"{PYTHON}-{PYTHON}-manylinux_2_28_s390x", "tag-platform"),
        ("_C.so", f"{PYTHON}-{PYTHON}-win_amd64", "tag-platform"),
        ("_C.cpython-311-x86_64-linux-gnu.so", f"cp312-cp312-linux_{MACHINE}", "tag-python"),
        ("_C.cpython-314-x86_64-linux-gnu.so", f"cp314-cp314t-linux_{MACHINE}", "tag-python"),
        ("_C.cpython-312-x86_64-linux-gnu.so", f"cp312-abi3-linux_{MACHINE}", "tag-python"),
        ("_D.abi3.so", f"cp310-abi3-linux_{MACHINE}", "module-name"),
    ],
)
def test_tags_must_agree_with_the_binaries(warpwheel, tmp_path, module, member, tag, code):
    checked = Checked(warpwheel, pack(tmp_path, {f"demo/{member}": module}, tag=tag))
    assert checked.codes == ({code, "tag-purelib"} if tag == PURE else {code})


def test_a_module_may_come_once_for_each_python(warpwheel, tmp_path, module):
    files = {f"demo/_C.cpython-{number}-x86_64-linux-gnu.so": module for number in (311, 312)}
    wheel = pack(tmp_path, files, tag=f"cp311.cp312-cp311.cp312-linux_{MACHINE}")
    assert Checked(warpwheel, wheel).codes == set()
    generic = f"py3-none-linux_{MACHINE}"
    assert Checked(warpwheel, pack(tmp_path, files, tag=generic)).codes == set()
    files.popitem()
    for pythons, codes in ((">=3.11", {"tag-python"}), (">=3.11.2,<3.12", set())):
        wheel = pack(tmp_path, files, tag=generic, fields=f"Requires-Python: {pythons}\n")
        assert Checked(warpwheel, wheel).codes == codes


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"version": "1.0+cu130"}, "pypi-local-version"),
        ({"tag": "py3-none-linux_x86_64"}, "pypi-platform"),
        ({"tag": "py3-none-macosx_14_2_arm64"}, "pypi-platform"),
        ({"tag": "py3-none-macosx_16_0_arm64"}, "pypi-platform"),
        ({"tag": "py3-none-macosx_14_0_aarch64"}, "pypi-platform"),
        ({"tag": "py3-none-manylinux_2_28_arm64"}, "pypi-platform"),
        ({"tag": "py3-none-manylinux2010_aarch64"}, "pypi-platform"),
        ({"fields": "Author-email: someone\n"}, "pypi-metadata"),
        ({"fields": "Author-email: Some One <someone@localhost>\n"}, "pypi-metadata"),
        ({"fields": 'Maintainer-email: "One, Some" <a..b@example.org>\n'}, "pypi-metadata"),
        ({"fields": "Maintainer-email: a@host.local (Some One)\n"}, "pypi-metadata"),
        ({"fields": "Project-URL: Source, example.org/demo\n"}, "pypi-metadata"),
        ({"fields": "Project-URL: https://example.org\n"}, "pypi-metadata"),
        ({"fields": "Home-page: git@example.org:demo.git\n"}, "pypi-metadata"),
        ({"fields": "Download-URL: https://example.org:port/\n"}, "pypi-metadata"),
        ({"fields": "Obsoletes-Dist: a b\n"}, "pypi-metadata"),
        ({"files": {ENTRY_POINTS: "[gui_scripts]\nc++ = demo:main\n"}}, "pypi-metadata"),
        ({"fields": f"Summary: {'x' * 513}\n"}, "pypi-metadata"),
        ({"fields": "Requires-Dist: a @ https://example.org/a.whl\n"}, "pypi-metadata"),
        ({"fields": f"Project-URL: {'x' * 33}, https://example.org\n"}, "pypi-metadata"),
        ({"fields": "Classifier: Private :: Do Not Upload\n"}, "pypi-metadata"),
        ({"fields": "License-File: LICENSE\n"}, "pypi-metadata"),
        ({"files": {ENTRY_POINTS: "a = b\n"}}, "pypi-metadata"),
        ({"files": {"demo/zeros": bytes(65 << 20)}}, "pypi-zip"),
    ],
)
def test_pypi_adds_what_the_upload_refuses(warpwheel, tmp_path, options, code):
    wheel = pack(tmp_path, **{"tag": PURE, **options})
    assert Checked(warpwheel, wheel).passed
    assert Checked(warpwheel, wheel, "--pypi").errors == {code}


@pytest.mark.parametrize(
    "platform", ["macosx_10_13_universal2", "macosx_26_0_arm64", "musllinux_1_2_riscv64"]
)
def test_pypi_takes_what_the_upload_takes(warpwheel, tmp_path, platform):
    fields = (
        'Author-email: "One, Some" <some.one+tag@mail.example.org>\n'
        "Maintainer-email: A <a@example.org>, b@example.org\n"
        "Home-page: HTTPS://user@example.org:8080/a?b#c\n"
        "Project-URL: Bug Tracker, http://example.org/a,b\n"
    )
    files = {ENTRY_POINTS: "[console_scripts]\ndé-mo_1.0 = demo:main\n[other]\nc++ = demo:c\n"}
    wheel = pack(tmp_path, files, tag=f"py3-none-{platform}", fields=fields)
    assert Checked(warpwheel, wheel, "--pypi").passed


def test_a_name_cannot_be_a_namespace_too(warpwheel, project, tmp_path):
    fields = "Import-Name: demo; private\nImport-Namespace: demo\n"
    wheel = pack(tmp_path, tag=PURE, metadata=HEAD.replace("2.4", "2.5") + fields + DESCRIPTION)
    assert "`demo` is both" in Checked(warpwheel, wheel).says("metadata-invalid")
    keys = 'import-names = ["demo ; private"]\nimport-namespaces = ["demo"]\n'
    said = warpwheel("build", project(demo(before=keys)), status=2).stderr
    assert "`demo` is in both `import-names` and `import-namespaces`" in said


@pytest.mark.parametrize("build", ["", "-7"])
def test_a_variant_wheel_is_refused_as_one(warpwheel, tmp_path, build):
    wheel = pack(tmp_path, tag=PURE).rename(tmp_path / f"demo-1.0{build}-{PURE}-cu13.whl")
    for command in ("check", "inspect", "repair"):
        said = warpwheel(command, wheel, status=1)
        assert "is a variant wheel, with the label `cu13`" in said.stdout + said.stderr


def test_pypi_refuses_an_unknown_classifier(warpwheel, tmp_path):
    pytest.importorskip("trove_classifiers")
    fields = "Classifier: Environment :: GPU\nClassifier: Environment :: Abacus\n"
    text = Checked(warpwheel, pack(tmp_path, tag=PURE, fields=fields), "--pypi").says(
        "pypi-metadata"
    )
    assert "Abacus" in text
    assert "GPU" not in text


def test_pypi_refuses_a_zip_that_was_streamed(warpwheel, tmp_path):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    wheel, pipe = pack(tmp_path, tag=PURE), Pipe()
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(pipe, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    wheel.write_bytes(pipe.getvalue())
    assert Checked(warpwheel, wheel).passed
    assert "data descriptor" in Checked(warpwheel, wheel, "--pypi").says("pypi-zip")


def test_damage_is_a_finding_and_other_wheels_are_still_judged(warpwheel, tmp_path, module):
    flipped = pack(tmp_path / "flipped", {"demo/_C.so": module})
    with zipfile.ZipFile(flipped) as archive:
        place = archive.getinfo("demo/_C.so").header_offset + 300
    data = bytearray(flipped.read_bytes())
    data[place] ^= 0x10
    flipped.write_bytes(data)
    assert Checked(warpwheel, flipped).errors == {"member-damaged"}

    short = pack(tmp_path / "short", {"demo/_C.so": module.read_bytes()[:2000]})
    assert Checked(warpwheel, short).errors == {"binary-damaged"}
    assert "demo/_C.so" in warpwheel("inspect", short, status=1).stderr

    flipped.write_bytes(data[:-30])
    output = warpwheel("check", flipped, pack(tmp_path, tag=PURE), status=1).stdout
    assert "error[wheel-unreadable]" in output
    assert f"demo-1.0-{PURE}.whl: passed" in output


def test_the_data_folder_and_its_scripts(warpwheel, tmp_path):
    files = {"demo-1.0.data/other/a": "", "demo-1.0.data/scripts/run": "#!/build/env/bin/python\n"}
    checked = Checked(warpwheel, pack(tmp_path, files, tag=PURE))
    assert checked.codes == {"data-layout", "build-path"}


def test_findings_are_silenced_by_code(warpwheel, tmp_path):
    wheel = pack(tmp_path, tag=PURE, metadata=HEAD)
    warpwheel("check", wheel)
    warpwheel("check", "--strict", wheel, status=1)
    output = warpwheel("check", "--strict", "--ignore", "description-missing", wheel).stdout
    assert "passed (1 silenced)" in output
    warpwheel("check", "--strict", wheel, env={"WARPWHEEL_CHECK_IGNORE": "description-missing"})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--ignore", "record-hahs"], "did you mean `record-hash`"),
        (["--gpu", "Voodoo"], "`Voodoo`"),
        (["--driver", "12.4"], "not a driver version"),
        (["--glibc", "new"], "not a glibc version"),
    ],
)
def test_wrong_options_are_usage_errors(warpwheel, tmp_path, flags, message):
    assert message in warpwheel("check", *flags, pack(tmp_path, tag=PURE), status=2).stderr


def test_the_interpreter_must_take_the_wheel(warpwheel, tmp_path):
    def codes(**options):
        return Checked(warpwheel, pack(tmp_path, **options), "--python", sys.executable).codes

    assert codes() == codes(tag=f"cp38-abi3-linux_{MACHINE}") == set()
    assert codes(tag=f"cp37-cp37m-linux_{MACHINE}") == {"python-mismatch"}
    assert codes(fields="Requires-Python: <3\n") == {"python-mismatch"}
    assert codes(fields="Requires-Dist: torch==1.0.*\n") == {"requirement-unmet"}
    assert codes(fields="Requires-Dist: not-installed\n") == {"requirement-absent"}
    assert codes(fields='Requires-Dist: not-installed; extra == "x"\n') == set()


def test_the_manual_lists_every_code_with_its_severity():
    source = (ROOT / "src" / "wheel" / "check" / "codes.h").read_text()
    codes = {(code, kind.lower()) for code, kind in re.findall(r'"([\w-]+)", ([A-Z]+)\)', source)}
    manual = (ROOT / "docs" / "wheels.md").read_text()
    rows = re.findall(r"^\| (.*) \| (error|warning|note) \|", manual, re.M)
    assert {(code.strip("`"), kind) for row, kind in rows for code in row.split(", ")} == codes
