"""The guard that learns the usual night."""
from datetime import timedelta

import pytest

from support.keys import uuids


@pytest.fixture
def night(sweep, setup):
    """night(n) adds n orphans and runs the next day's sweep."""
    setup.profile["guard"] = {"max_share": 1}
    days = iter(range(1, 100))

    def run(orphans, *arguments):
        day = next(days)
        setup.app.insert("activity", uuids(orphans, day))
        return sweep.run(*arguments, at=timedelta(days=day))
    return run


def test_a_surge_is_held_once_seven_nights_are_known(sweep, setup, night):
    for _ in range(7):
        night(3).expect(0)

    night(30).expect(0)
    blocked = night(31).expect(3)

    assert blocked.guards == {"max_surge"} and not setup.swept()
    night(0, "--approve", blocked.json["run"]).expect(0, rows=31)


def test_six_nights_and_their_repeats_are_too_few_to_judge(sweep, night):
    for _ in range(6):
        night(1).expect(0)
    for _ in range(3):
        sweep.run("--force", at=timedelta(days=6)).expect(0)

    night(100).expect(0)


def test_up_to_25_orphans_are_no_surge(night):
    for _ in range(8):
        night(0).expect(0)

    night(25).expect(0)
    assert night(26).expect(3).guards == {"max_surge"}
