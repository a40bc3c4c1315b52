from importlib.metadata import version

import bindings_client
import pytest
from minicuda.bindings import runtime
from minicuda.errors import CudaError


def test_the_version_names_the_runtime():
    assert version("minicuda-bindings") == f"{runtime.runtime_major()}.0"


def test_another_extension_can_use_the_c_interface():
    assert not bindings_client.is_allocated(runtime.Buffer(b""))
    with pytest.raises(CudaError, match="out of memory"):
        bindings_client.check_status(2)


@pytest.mark.skipif(runtime.device_count() == 0, reason="needs a GPU")
def test_bytes_come_back():
    assert runtime.Buffer(b"there and back").read() == b"there and back"
