"""Judge the parts of a wheel's metadata for which only Python has the rules or the lists.

Usage: python -c TEXT QUESTIONS.json. The answer is a JSON object with a key for each question that
could be judged here: a list of faults, empty when there are none.
"""

from __future__ import annotations

import importlib
import io
import json
import sys


def judge_rst(texts: list[str]) -> list[str]:
    renderer = importlib.import_module("readme_renderer.rst")
    complaints = io.StringIO()
    if renderer.render(texts[0], stream=complaints) is not None:
        return []
    first = complaints.getvalue().strip().split("\n")[0]
    return [first.replace("<string>:", "line ") or "it renders to nothing"]


def judge_license(expressions: list[str]) -> list[str]:
    licenses = importlib.import_module("packaging.licenses")
    try:
        licenses.canonicalize_license_expression(expressions[0])
    except ValueError as error:
        return [str(error)]
    return []


def judge_classifiers(classifiers: list[str]) -> list[str]:
    known = importlib.import_module("trove_classifiers").classifiers
    return [classifier for classifier in classifiers if classifier not in known]


JUDGES = {"rst": judge_rst, "license": judge_license, "classifiers": judge_classifiers}


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        questions = json.load(file)
    answers = {}
    for name, texts in questions.items():
        try:
            answers[name] = JUDGES[name](texts)
        except ImportError:
            continue
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
