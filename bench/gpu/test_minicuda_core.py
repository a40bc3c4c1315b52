"""examples/multi-package: the variant that suits the installed bindings runs its kernel."""

import os

from minicuda import core
from minicuda.bindings import runtime


def test_the_kernel_of_this_variant():
    assert core.cuda_major() == runtime.runtime_major() == int(os.environ["EXPECTED_CUDA_MAJOR"])
    assert core.scale(range(100_003), 2.5) == [2.5 * i for i in range(100_003)]
