from minicuda.errors import CudaError


def test_the_message_has_the_status():
    assert str(CudaError(2, "out of memory")) == "out of memory (CUDA error 2)"
