import os
import sys

import bytecount
import pytest


def test_one_variant_is_loaded():
    major = os.environ.get("WARPWHEEL_SELECT_CUDA") or bytecount.CUDA_MAJOR
    loaded = [name for name in sys.modules if name.endswith("._native")]
    assert loaded == [f"bytecount.cu{major}._native"]
    assert bytecount.CUDA_MAJOR == int(major)


@pytest.mark.skipif(bytecount.DEVICE_COUNT == 0, reason="needs a GPU")
def test_values():
    assert bytecount.histogram(b"\0\0\2")[:4] == [2, 0, 1, 0]
