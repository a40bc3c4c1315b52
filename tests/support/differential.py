"""Random libraries and users of them, built with and without narrowing, run and compared."""

import random
import re
import subprocess

from support.narrowing import FLAGS, INCLUDES, lay_out
from support.programs import run

COMPILERS = ("g++", "clang++")
PRELUDE = """#include <initializer_list>
#include <typeinfo>
inline int started;
template <class T> struct shared_ptr { T *get() const { return (T *)64; } };
template <int *> struct Tag {};
inline int hash(const char *text) { return *text ? (*text + 31 * hash(text + 1)) % 9973 : 0; }
"""
ANYTHING = (
    "struct Anything { template <class T> operator T() const { return *(T *)room; }"
    "alignas(8) char room[256] = {}; };"
)
VALUES = ["1", "1L", "1.5", '"x"', "nullptr", "{}", "{1, 2}", "list"]
BUILTINS = ["int", "long", "double", "const char *", "const void *", "std::initializer_list<int>"]


class Library:
    """One family of declarations. Each name ends in `@`, which becomes the family's number."""

    def __init__(self, rng):
        self.rng, self.number = rng, 0
        self.spaces = ["a@", "a@::in@", "b@"]
        self.classes, self.callers = [], []
        self.lines = ["namespace a@ { namespace in@ {} } namespace b@ {}"]
        self.add(
            "a@", "struct Late@; using Ptr@ = shared_ptr<Late@>; inline Ptr@ late@() { return {}; }"
        )
        self.add(
            "a@",
            "template <class T, class = void> struct Done@ { enum { n = 1 }; };"
            "template <class T> struct Done@<T, decltype(void(sizeof(T)))> { enum { n = 2 }; };"
            "template <class T> struct Trait@ { enum { n = 0 }; };"
            "template <int N> struct Entry@ { static inline int done = started += N; };",
        )
        self.add(
            "b@",
            "template <class... T> struct Row@ { Row@(int) {} };"
            "template <class T> using Fixed@ = Row@<long>;",
        )
        makers = [self.a_class, self.overload, self.overload, self.operator, self.oddity]
        makers += [self.deducing_overload, self.early_caller]
        self.a_class()
        for _ in range(rng.randint(10, 30)):
            rng.choice(makers)()
        for _ in range(6):
            self.caller()
        self.add("a@", f"struct Late@ : {rng.choice(self.classes)} {{}};")
        self.add(rng.choice(self.spaces), "inline int f@(...) { return 0; }")

    def add(self, space, text):
        self.lines.append(f"namespace {space} {{ {text} }}")

    def result(self):
        self.number += 1
        return f"{{ return {self.number}; }}"

    def effect(self):
        self.number += 1
        return f"{{ started += {self.number}; }}"

    def parameter(self):
        if not self.classes or self.rng.random() < 0.35:
            return self.rng.choice(BUILTINS)
        return self.rng.choice(["{}", "{}", "const {} &", "const {} *"]).format(
            self.rng.choice(self.classes)
        )

    def member(self, name, index):
        return self.rng.choice(
            [
                f"{name}({self.parameter()}) {self.effect()}",
                f"{name}({self.parameter()}) {self.effect()}",
                f"{name}(const {name} &) {self.effect()}",
                f"{self.rng.choice(['', 'virtual '])}~{name}() {self.effect()}",
                f"{self.rng.choice([*self.classes, 'int'])} part{index};",
                f"int operator()() const {self.result()}",
                f"char data{index}[{index + 1}] = {{}};",
                f"int declared{index}(), beside{index};",
                f"enum {{ e{index} }};",
                f"virtual int v{index}@() const {self.result()}",
                f"int v{index}@() const {self.result()}",
                f"int m@({self.parameter()}, char (*)[{index + 1}] = 0) const {self.result()}",
                f"static int s@({self.parameter()}, char (*)[{index + 1}] = 0) {self.result()}",
                f"friend int f@({name}, char (*)[{index + 1}] = 0) {self.result()}",
            ]
        )

    def a_class(self):
        rng, name = self.rng, f"C{len(self.classes)}@"
        space = rng.choice(self.spaces)
        base = f" : {rng.choice(self.classes)}" if self.classes and rng.random() < 0.4 else ""
        members = " ".join(dict.fromkeys(self.member(name, i) for i in range(rng.randint(0, 5))))
        self.add(space, f"struct {name}{base} {{ {name}() {{}} {members} enum {{ last }}; }};")
        self.classes.append(f"::{space}::{name}")

    def overload(self):
        parameters = ", ".join(self.parameter() for _ in range(self.rng.choice([1, 1, 2])))
        lead = self.rng.choice(["inline", "inline", "template <class = void>"])
        self.add(self.rng.choice(self.spaces), f"{lead} int f@({parameters}) {self.result()}")

    def deducing_overload(self):
        header, parameter = self.rng.choice(
            [
                ("class... T", "const ::b@::Row@<T...> &"),
                ("class... T", "::b@::Row@<T>..."),
                ("class T = int", "::b@::Row@<T> &"),
                ("class T = int", "::b@::Row@<T>"),
                ("class T = int", "::b@::Fixed@<T>"),
            ]
        )
        text = f"template <{header}> int f@({parameter}) {self.result()}"
        self.add(self.rng.choice(self.spaces), text)

    def early_caller(self):
        """Overloads may follow it, which only a template finds."""
        name, value = f"early{len(self.callers)}@", f"{self.rng.choice(self.classes)}()"
        text = self.rng.choice(
            [
                f"inline int {name}() {{ return f@({value}); }}",
                f"inline int {name}() {{ return [](auto x) {{ return f@(x); }}({value}); }}",
                f"template <class T = decltype({value})> int {name}() {{ return f@(T()); }}",
            ]
        )
        self.add("a@", text)
        self.callers.append(f"a@::{name}()")

    def operator(self):
        owner = self.rng.choice(self.classes)
        operands = [owner, self.rng.choice([owner, self.parameter(), self.parameter()])]
        self.rng.shuffle(operands)
        text = f"inline int operator{self.rng.choice('+%')}({', '.join(operands)}) {self.result()}"
        self.add(self.rng.choice(self.spaces), text)

    def oddity(self):
        self.number += 1
        rng, n = self.rng, self.number
        text = rng.choice(
            [
                f"using namespace ::{rng.choice(self.spaces)};",
                f"inline int idle{n}@() {{ return ::a@::Entry@<{n}>::done; }}",
                f"inline int idle{n}@() {{ return ::a@::Done@<::a@::Late@>::n; }}",
                f"struct Idle{n}@ {{ using force = Tag<&::a@::Entry@<{n}>::done>; }};",
                f"static const int id{n}@ = started += {n};",
                "inline auto closure@() { return [] {}; }",
                "template <class T> constexpr int adds@ = requires(T t) { t + t; };",
                f"template <> struct Trait@<{rng.choice(self.classes)}> {{ enum {{ n = {n} }}; }};",
            ]
        )
        self.add("a@" if "Trait@" in text else rng.choice(self.spaces), text)

    def caller(self):
        """A function that passes a call on, in a way that the program's own text does not show."""
        rng, owner = self.rng, self.rng.choice(self.classes)
        get = f"{owner} &get{len(self.callers)}@()"
        self.add("b@", f"inline {get} {{ static {owner} one; return one; }}")
        value = rng.choice([f"{owner}()", f"::b@::{get.split('&')[1]}"])
        x = rng.choice(VALUES[:-1])
        call = rng.choice([f".m@({x})", f".s@({x})", f".v{rng.randrange(5)}@()", "()", f" + {x}"])
        name = f"via{len(self.callers)}@"
        lead = rng.choice(["inline", "static", "template <class = void>"])
        self.add("a@", f"{lead} int {name}() {{ auto object = {value}; return object{call}; }}")
        self.callers.append(f"a@::{name}()")

    def use(self, more_values):
        rng = self.rng
        owner, space = rng.choice(self.classes), rng.choice(self.spaces)
        values = [*VALUES, *more_values, "a@::late@().get()", f"{space}::closure@()"]
        values.append("b@::Row@<int>(0)")
        x, y = (rng.choice(rng.choice([values, [f"{c}()" for c in self.classes]])) for _ in "xy")
        expression = rng.choice(
            [
                f"f@({x})",
                f"{space}::f@({x})",
                f"{space}::f@({x}, {y})",
                f"{space}::f@<int>({x})",
                f"{x} + {y}",
                f"{x} % {y}",
                f"{owner}().m@({x})",
                f"{owner}::s@({x})",
                f"{owner}().v{rng.randrange(5)}@()",
                *rng.sample(self.callers, 4),
                f"sizeof({owner})",
                f"hash(typeid({owner}::last).name())",
                f"a@::Trait@<{owner}>::n",
                "a@::Done@<a@::Late@>::n",
                f"{space}::adds@<{owner}>",
                f"{space}::adds@<decltype({x})>",
            ]
        )
        lead = "auto list = {1, 2}; " if "list" in (x, y) else ""
        directive = rng.choice(["", f"using namespace {space}; "])
        return f'{{ {lead}{directive}printf("@: %d\\n", int({expression})); }}'


def generate(seed):
    """The lines of a library, and those of two files that use different parts of it."""
    rng = random.Random(seed)
    library, users = PRELUDE.splitlines(), ([], [])
    more_values = ["Anything()"] if rng.random() < 0.2 else []
    if more_values:
        library.append(ANYTHING)
    for number in range(12):
        family = Library(rng)
        library += [line.replace("@", f"_{number}") for line in family.lines]
        for user in users:
            user.extend(family.use(more_values).replace("@", f"_{number}") for _ in range(4))
    return library, users


def write(folder, library, users):
    lay_out(folder, "\n".join(library), "", ballast="")
    head = f'{INCLUDES}extern "C" int printf(const char *, ...);\n'
    ends = ['void use1(); int main() { use0(); use1(); printf("%d", started); }', ""]
    for number, (user, end) in enumerate(zip(users, ends, strict=True)):
        body = "\n".join(user)
        (folder / f"use{number}.cpp").write_text(
            f"{head}void use{number}() {{\n#line 1\n{body}\n}}\n{end}\n"
        )


def drop_errors(folder, compiler, library, users):
    """Blank the lines that the compiler refuses, such as ambiguous calls, until it refuses none."""
    files = {"library.h": library, "use0.cpp": users[0], "use1.cpp": users[1]}
    limit = "-ferror-limit=0" if "clang" in compiler else "-fmax-errors=0"
    while True:
        write(folder, library, users)
        command = [compiler, *FLAGS, "-w", limit, "-fsyntax-only", "use0.cpp", "use1.cpp"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if not result.returncode:
            return
        errors = re.findall(r"(\w+\.\w+):(\d+):\d+: error", result.stderr)
        first = [error for error in errors if error[0] == "library.h"] or errors
        assert any(files[name][int(line) - 1] for name, line in first), result.stderr
        for name, line in first:
            files[name][int(line) - 1] = ""


def check(warpwheel, folder, compiler, seed):
    """Fail if narrowing changes what the program prints. Gives the number of narrowed files."""
    library, users = generate(seed)
    drop_errors(folder, compiler, library, users)
    flags, narrowed = (*FLAGS, "-w", f"-O{seed % 3}"), 0
    run(compiler, *flags, "use0.cpp", "use1.cpp", "-o", "plain", cwd=folder)
    for name in ("use0", "use1"):
        command = (compiler, *flags, "-c", f"{name}.cpp", "-o", f"{name}.o")
        said = run(
            warpwheel, "cc", "-v", "--no-cache", "--verify", "--", *command, cwd=folder
        ).stderr
        narrowed += "narrowed to" in said
    run(compiler, "use0.o", "use1.o", "-o", "narrowed", cwd=folder)
    expected = run(folder / "plain").stdout
    assert expected.count("\n") >= 10
    assert run(folder / "narrowed").stdout == expected
    return narrowed
