from @PACKAGE@ import scale


def test_values():
    assert scale(range(1000), 2.5) == [2.5 * value for value in range(1000)]


def test_no_values():
    assert scale([], 2) == []
