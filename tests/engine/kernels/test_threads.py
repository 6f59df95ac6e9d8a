import pytest

from workbench.engine.kernels.threads import slices, spread


@pytest.mark.parametrize("count", [0, 1, 2, 11])
def test_spread_keeps_the_order(count):
    assert spread(lambda task: task**2, range(count)) == [task**2 for task in range(count)]


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        spread(lambda task: 1 / task, [1, 0])


@pytest.mark.parametrize(("length", "size"), [(0, 5), (10, 3), (10, 10), (7, 0)])
def test_slices_cover_the_range_once(length, size):
    pieces = [range(length)[piece] for piece in slices(length, size)]
    assert [index for piece in pieces for index in piece] == list(range(length))
    assert max(map(len, pieces)) <= max(size, 1)
