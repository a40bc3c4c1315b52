"""A few of the seeds that `make fuzz` goes through."""

import pytest
from support import warpwheel_program
from support.differential import COMPILERS, check


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("seed", range(4))
def test_a_random_program_prints_the_same(tmp_path, compiler, seed):
    assert check(warpwheel_program(), tmp_path, compiler, seed) > 0
