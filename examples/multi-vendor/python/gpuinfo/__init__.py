"""Counts the devices of each GPU back end that this build has."""

from ._core import *  # noqa: F403 (`as_json` is optional)
from ._core import devices


def main() -> None:
    counts = [f"{backend}: {count}" for backend, count in devices().items()]
    print("\n".join(counts) or "built without a GPU back end")
