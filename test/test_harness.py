"""The comparisons that every other test relies on can fail."""

import pytest

from harness import Outcome

ONE, TWO = ("1",), ("2",)


@pytest.mark.parametrize(
    ("ours", "ordered", "differs"),
    [
        (Outcome([ONE, ONE, TWO]), True, False),
        (Outcome([TWO, ONE, ONE]), False, False),
        (Outcome([TWO, ONE, ONE]), True, True),
        (Outcome([ONE, TWO, TWO]), False, True),
        (Outcome([ONE, ("1.0",), TWO]), False, True),
        (Outcome([ONE, ONE, TWO], types=[20]), False, True),
        (Outcome(error=("22012", "division by zero")), False, True),
    ],
)
def test_difference(ours, ordered, differs):
    assert (ours.difference(Outcome([ONE, ONE, TWO]), ordered) is not None) == differs


def test_check_notices_another_answer(db):
    with pytest.raises(AssertionError, match="only ours"):
        db.check("SELECT current_setting('hybrid_sched.enabled')", "cpu", expect="declines")


def test_check_notices_that_stock_ran(db):
    with pytest.raises(AssertionError, match="declines"):
        db.check("SELECT 1", "cpu")
