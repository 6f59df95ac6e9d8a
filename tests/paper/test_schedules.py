import pytest

from workbench.paper.schedules import Harmonic, InverseRoot, Ramp, TwoPhase


@pytest.mark.parametrize(
    ("schedule", "values"),
    [
        (Harmonic(6, offset=1), [3, 2, 1.5, 1.2]),
        (InverseRoot(2), [2, 2**0.5, 2 / 3**0.5, 1]),
        (TwoPhase(3, hold=2), [3, 3, 2, 1.5]),
        (Ramp(0, 1, 3), [0, 0.5, 1, 1]),
        (Ramp(0, 1, 4, "cosine"), [0, 0.25, 0.75, 1]),
        (Ramp(8, 1, 4, "geometric"), [8, 4, 2, 1]),
        (Ramp(0, 1, 1), [1, 1, 1, 1]),
    ],
)
def test_first_values(schedule, values):
    assert [schedule(k) for k in (1, 2, 3, 4)] == pytest.approx(values)


def test_a_geometric_ramp_cannot_reach_zero():
    with pytest.raises(ValueError, match="above 0"):
        Ramp(1, 0, 5, "geometric")
