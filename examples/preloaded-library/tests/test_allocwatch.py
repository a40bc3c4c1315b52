import ctypes
import json
import os
import subprocess
import sys

import pytest

try:
    ctypes.CDLL("libcuda.so.1")
except OSError:
    pytest.skip("needs a CUDA driver", allow_module_level=True)

PROGRAM = """
import sys, torch, allocwatch
assert allocwatch.is_preloaded()
for count in (1000, 24):
    values = torch.arange(count, dtype=torch.float32)
    assert torch.equal(allocwatch.round_trip(values), values)
allocwatch.save_report(sys.argv[1])
"""


def test_the_preloaded_hook_sees_allocations(tmp_path):
    import allocwatch

    assert not allocwatch.is_preloaded()
    report = tmp_path / "new folder" / "report.json"
    env = os.environ | {"LD_PRELOAD": str(allocwatch.HOOK_PATH)}
    subprocess.run([sys.executable, "-c", PROGRAM, report], env=env, check=True)
    assert json.loads(report.read_text()) == {"sizes": [4000, 96]}
