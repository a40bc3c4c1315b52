"""Random sources that strain a preprocessor, and the comparison of ours with gcc's."""

import random
import re

from support.programs import probe_program, run

MARKER = re.compile(r'# (\d+) (".*")( [12])?(.*)')
OBJECTS, FUNCTIONS = ["A", "B", "C", "EMPTY"], {"F": 1, "G": 2, "H": 0, "V": 2, "W": 1}
VARIADIC = "VW"
ATOMS = [
    *"a b1 _c L u8 e 1 0x1e 1.5 1'000 . + - = < > << : :: & | / * % ! ; -> [ ] { }".split(),
    *['"s"', '"\\"\\\\"', "'c'", 'L"w"', '"u"_x', 'R"(r")"', '"/*"', "__LINE__", "__COUNTER__"],
    *["__FILE__", "__INT_MAX__", "__SIZE_TYPE__", "__INT64_C(1)", "FROM_FLAG"],
]
PRAGMAS = [
    *["unroll 4", "pack(A)", "omp parallel  for", "GCC diagnostic push", "GCC diagnostic pop"],
    *['push_macro("A")', 'pop_macro("A")', 'push_macro("F")', 'pop_macro("F")', 'message("m")'],
]
NUMBERS = "0 1 2 63 010 0xffffffffffffffff 1u 9223372036854775807 1L true unknown".split()
OPERATORS = "+ - * / % << >> < > <= >= == != & ^ | && || and or".split()
# Later folders are searched later, and the last two are a system's.
FOLDERS = ["", "quoted/", "own/", "system/", "after/"]
SEARCH = ["-iquote", "quoted", "-Iown", "-Imissing", "-isystem", "system", "-idirafter", "after"]
HEADERS = ["one.h", "two.h", "sub/three.h", "four.h"]
FLAGS = [
    *(["-std=c++20"], ["-std=gnu++20"], ["-std=c++17"], ["-fopenmp"], ["-g"], ["-Wall", "-Wextra"]),
    *(["-include", "two.h"], ["-ffile-prefix-map=own/=x/", "-ffile-prefix-map=o=y"], ["-O2"]),
    ["-U__SSE__", "-DEMPTY=1", "-UEMPTY"],
]


class Generator:
    """Most of what it writes is valid. The rest must make our preprocessor give up."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def chance(self, probability):
        return self.random.random() < probability

    def gap(self, in_directive):
        gaps = [" "] * 12 + ["  ", "\t", "/**/", " /* a\n b */ ", " \\\n  "]
        return self.pick(gaps if in_directive else [*gaps, "\n", " // c\n   ", "\n" * 9])

    def call(self, name, depth, parameters):
        count = FUNCTIONS[name] + (self.pick([-1, 0, 0, 1]) if name in VARIADIC else 0)
        arguments = [self.words(depth + 1, parameters, 2) for _ in range(count)]
        opening = self.pick(["(", "(", "( ", self.gap(parameters is not None) + "("])
        return name + opening + self.pick([",", ", "]).join(arguments) + self.pick([")", " )"])

    def word(self, depth, parameters):
        kind = self.random.random()
        if kind < 0.3 and depth < 3:
            return self.call(self.pick(list(FUNCTIONS)), depth, parameters)
        if kind < 0.45:
            return self.pick([*OBJECTS, "F", "W"])
        if kind < 0.47:
            return '_Pragma("{}")'.format(self.pick(PRAGMAS).replace('"', '\\"'))
        if kind < 0.48 and parameters is None:
            return self.pick(["\n#ifdef B\nin\n#else\nout\n#endif\n", "\n#pragma unroll\n"])
        if kind < 0.75 and parameters:
            return self.parameter_use(parameters)
        return self.pick(ATOMS)

    def parameter_use(self, parameters):
        x, y = self.pick(parameters), self.pick(parameters)
        uses = [x] * 8 + [f"#{x}", f"# {x}", f"({x})", f"-{x}", f"{x}-"]
        if self.chance(0.3):
            uses = [f"{x}##{y}", f"p ## {x}", f"{x}##1", f"{x} ## {y}##z", "A##B", f"L###{x}"]
        if "__VA_ARGS__" in parameters:
            uses += ["(0, ##__VA_ARGS__)", f"__VA_OPT__({x} o)", f"__VA_OPT__( (,) {x})"]
        return self.pick(uses)

    def words(self, depth, parameters, most):
        text = ""
        for _ in range(self.random.randint(0, most)):
            touches = not text or (text[-1] in ")];" and self.chance(0.5))
            text += ("" if touches else self.gap(parameters is not None)) + self.word(
                depth, parameters
            )
        return text

    def definition(self, name):
        parameters = ["x", "y"][: FUNCTIONS.get(name, 0)]
        if name in VARIADIC:
            parameters[-1] = "__VA_ARGS__"
        head = f"({', '.join(parameters)})".replace("__VA_ARGS__", "...") * (name in FUNCTIONS)
        body = "" if name == "EMPTY" else self.words(2, parameters, 3)
        return f"#undef {name}\n" * self.chance(0.98) + f"#define {name}{head} {body}\n"

    def condition(self, depth=0):
        kind = self.random.random()
        if kind < 0.3 and depth < 3:
            left, right = self.condition(depth + 1), self.condition(depth + 1)
            return f"{left} {self.pick(OPERATORS)} {right}"
        if kind < 0.45 and depth < 3:
            inner, other = self.condition(depth + 1), self.condition(depth + 1)
            return self.pick([f"!{inner}", f"-({inner})", f"~{inner}", f"({inner} ? {other} : 0)"])
        tests = ["defined A", "defined(F)", f"__has_include({self.header_name()})"]
        tests += ["__has_builtin(__builtin_expect)", "__has_cpp_attribute(gnu::cold)", "__LINE__"]
        return self.pick(tests if kind < 0.7 else NUMBERS)

    def header_name(self, choices=HEADERS):
        return self.pick(['"{}"', "<{}>"]).format(self.pick(choices))

    def inclusion(self, later):
        name = self.header_name(later)
        return self.pick([f"#include {name}\n", f"#undef N\n#define N {name}\n# include N // c\n"])

    def lines(self, later, count):
        text = ""
        for _ in range(count):
            kind = self.random.random()
            if kind < 0.2:
                text += self.definition(self.pick([*OBJECTS, *FUNCTIONS]))
            elif kind < 0.3:
                text += f"#if {self.condition()}\n{self.lines(later, 1)}"
                text += f"#elif {self.condition()}\n{self.lines(later, 1)}" * self.chance(0.3)
                text += f"#else\n{self.lines(later, 1)}" * self.chance(0.5) + "#endif\n"
            elif kind < 0.5 and later:
                text += self.inclusion(later)
            elif kind < 0.55:
                text += f"#pragma {self.pick(PRAGMAS)}\n"
            else:
                text += self.pick(["", " ", "    "]) + self.words(0, None, 3) + ";\n"
        return text

    def header(self, folder, index):
        name, guard = HEADERS[index], f"GUARD_{folder[:2]}_{index}"
        text = self.lines(HEADERS[index + 1 :], 2)
        text += f"#include_next <{name}>\n" * (folder != FOLDERS[-1] and self.chance(0.3))
        frames = ["{}", "#pragma once\n{}", "#pragma once\n{}", "#pragma GCC system_header\n{}"]
        for test in f"ifndef {guard}", f"if !defined({guard})":
            start = f"#{test}\n#define {guard}\n{{}}"
            frames += [f"{start}#endif", f"{start}#endif\nlast\n", f"{start}#else\nagain\n#endif\n"]
        return self.pick(frames).format(text)

    def project(self):
        files = {
            folder + name: self.header(folder, index)
            for index, name in enumerate(HEADERS)
            for folder in FOLDERS
            if folder == FOLDERS[-1] or self.chance(0.4)
        }
        definitions = "".join(map(self.definition, [*OBJECTS, *FUNCTIONS]))
        files[self.pick([*FOLDERS[:1], *FOLDERS[2:]]) + "macros.h"] = definitions
        files["main.cpp"] = '#include "macros.h"\n' + self.lines(HEADERS, 6)
        return files

    def edit(self, files):
        """Changes the source, or adds, replaces or removes one header."""
        folder, index = self.pick(FOLDERS), self.random.randrange(len(HEADERS))
        kind = self.random.random()
        if kind < 0.3:
            name = self.pick([*OBJECTS, *FUNCTIONS])
            start, _, rest = files["main.cpp"].partition("\n")
            files["main.cpp"] = f"{start}\n{self.definition(name)}{rest}"
        elif kind < 0.5:
            files["main.cpp"] = '#include "macros.h"\n' + self.lines(HEADERS, 6)
        elif kind < 0.85 or folder == FOLDERS[-1]:
            files[folder + HEADERS[index]] = self.header(folder, index)
        else:
            files.pop(folder + HEADERS[index], None)

    def flags(self):
        chosen = [word for flags in self.random.sample(FLAGS, 3) for word in flags]
        return [*SEARCH, "-DFROM_FLAG=flag A", *chosen]


def read_output(path):
    """Each line that is not blank, with its file, number and flags; and the files entered."""
    lines, entered, name, number, flags = [], set(), "", 0, ""
    for line in path.read_text(errors="surrogateescape").split("\n"):
        if line.startswith("# ") and (marker := MARKER.fullmatch(line)):
            number, name, flags = int(marker[1]), marker[2], marker[4]
            entered |= {name.strip('"')} if marker[3] == " 1" else set()
            continue
        if line.strip(" "):
            lines.append((name, number, flags, line.rstrip(" ")))
        number += 1
    return lines, entered


def preprocess(folder, compiler, *flags, source="main.cpp"):
    """Writes `ours.ii`, and prints the inputs or a doubt."""
    command = [compiler, "-E", "-x", "c++", *flags, source, "-o", "ours.ii"]
    probe = probe_program("preprocess_probe")
    return run(probe, folder / "scratch", *command, cwd=folder, status=None)


def compare(folder, compiler, *flags, source="main.cpp"):
    """Gives our doubt. If there is none, gcc must be silent, and read and write the same."""
    command = [compiler, "-E", "-x", "c++", *flags, source, "-o"]
    ours = preprocess(folder, compiler, *flags, source=source)
    if ours.returncode == 1 and not ours.stderr:
        return ours.stdout
    assert ours.returncode == 0, ours.stderr
    assert run(*command, "gcc.ii", cwd=folder).stderr == ""
    our_lines, (lines, entered) = read_output(folder / "ours.ii")[0], read_output(folder / "gcc.ii")
    for our_line, line in zip([*our_lines, None], [*lines, None], strict=False):
        assert our_line == line, f"in {folder}: {our_line} != {line}"
    read = {line[3:] for line in ours.stdout.splitlines() if line[:2] in ("Fo", "Fs")}
    assert read == entered | {str(source)}
    return None
