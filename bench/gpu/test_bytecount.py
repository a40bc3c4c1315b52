"""examples/two-majors: the variant that run.sh asks for runs its kernel."""

import os
import random

import bytecount


def test_the_kernel_of_this_variant():
    assert bytecount.CUDA_MAJOR == int(os.environ["EXPECTED_CUDA_MAJOR"])
    data = random.Random(1).randbytes(1_000_003)
    assert bytecount.histogram(data) == [data.count(value) for value in range(256)]
