import pickle
import sys
import sysconfig

import pytest
from minicuda import core
from minicuda.bindings import runtime


def test_the_variant_follows_the_bindings():
    assert core.cuda_major() == runtime.runtime_major()


def test_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(core.scale)) is core.scale


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL")
def test_the_gil_stays_off():
    assert not sys._is_gil_enabled()


@pytest.mark.skipif(runtime.device_count() == 0, reason="needs a GPU")
def test_values():
    assert core.scale([1, 2, 3], 0.5) == [0.5, 1, 1.5]
