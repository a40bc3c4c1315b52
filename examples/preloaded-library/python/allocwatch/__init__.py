"""Records the CUDA driver's allocations. Start Python with LD_PRELOAD set to `HOOK_PATH`."""

from pathlib import Path

import torch  # noqa: F401 (_C needs it loaded)

from ._C import DEBUG, is_preloaded, round_trip, save_report, sizes

__all__ = ["DEBUG", "HOOK_PATH", "is_preloaded", "round_trip", "save_report", "sizes"]

HOOK_PATH = Path(__file__).with_name("liballocwatch_hook.so")
