import pytest
import saxpy


@pytest.mark.skipif(saxpy.device_count() == 0, reason="needs a GPU")
def test_values():
    x, y = range(1000), range(1000, 0, -1)
    assert saxpy.saxpy(2.5, x, y) == [2.5 * i + (1000 - i) for i in x]


def test_lengths_must_match():
    with pytest.raises(ValueError, match="differ in length"):
        saxpy.saxpy(1, [1, 2], [1])
