"""Writes the few shapes of TOML that a translated table needs."""

from __future__ import annotations

import json
import re
from typing import Any

Table = dict[str, Any]
Section = tuple[str, Table]
WIDTH = 100


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007F")


def key_text(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else quote(key)


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key_text(k)} = {value_text(v)}' for k, v in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    return quote(str(value))


def pair_text(key: str, value: Any) -> str:
    line = f"{key} = {value_text(value)}\n"
    if len(line) <= WIDTH or not isinstance(value, list):
        return line
    items = "".join(f"    {value_text(item)},\n" for item in value)
    return f"{key} = [\n{items}]\n"


def table_text(table: Table, prefix: str = "") -> str:
    text = ""
    for key, value in table.items():
        if key == "when" and isinstance(value, dict):
            for condition, inner in value.items():
                text += table_text(inner, f"when.{key_text(condition)}.")
        else:
            text += pair_text(prefix + key_text(key), value)
    return text


def render(sections: list[Section]) -> str:
    """Sections without a key are left out."""
    return "\n".join(f"{header}\n{table_text(table)}" for header, table in sections if table)
