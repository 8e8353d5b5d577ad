"""A legal hold that is placed while a run is under way."""
from subprocess import TimeoutExpired

import pytest

from support.people import GONE, HELD, OTHER, two_columns


@pytest.mark.parametrize("command", [["run"], ["erase", GONE, OTHER]])
def test_a_hold_that_has_returned_is_obeyed_whenever_it_came(sweep, people, gated, command):
    two_columns(people)
    first = {path: path.read_bytes() for path in sweep.folder.glob("*.db")}
    sweep.command("resume").expect(0)
    steps = sum(1 for _ in gated(*command).calls())
    outcomes = set()

    for step in range(0, steps, 7):
        sweep.ledger.execute("DELETE FROM legal_holds; DELETE FROM cron_idempotency_claims")
        sweep.ledger.execute("DELETE FROM facts WHERE name LIKE 'recall:%'")
        for path, content in first.items():
            path.write_bytes(content)
        work = gated(*command)
        for _ in zip(range(step), work.calls()):
            pass
        placing = sweep.start("legal-hold", "--reason", "now", HELD)
        seen = None
        for _ in work.calls():
            if seen is None and returned(placing):
                seen = people.left()
        work.finish()
        assert "may still" not in placing.wait().expect(0).stderr
        if seen is not None:
            assert (GONE in seen) == (GONE in people.left())
            outcomes.add(GONE in seen)
    assert outcomes == {True, False}


def returned(running):
    """A hold that waits for the batch must not hold the batch up in turn."""
    try:
        running.process.wait(0.02)
    except TimeoutExpired:
        return False
    return True


def test_a_hold_between_the_plan_and_the_intent_starts_the_batch_over(sweep, people, gated):
    two_columns(people)
    work = gated("run", "--json").until(lambda call: "WITH filed" in call.text)

    people.hold(HELD)

    assert work.finish().expect(0, state="verified").json["spared"]["legal_hold"] == 2
    assert people.left() == {HELD, GONE}


def test_a_hold_reaches_a_batch_that_waits_for_a_lock(sweep, people, gated, clock):
    with people.app.connect() as writer:
        writer.execute("BEGIN IMMEDIATE")
        work = gated("run", "--json", env=clock.environment).until(lambda call: call.text == "WAIT")
        placing = sweep.start("legal-hold", "--json", "--reason", "now", GONE)
        while not sweep.ledger.count("legal_holds"):
            assert not returned(placing)
        clock.wait(2)

    work.finish().expect(0, state="verified")
    placing.wait().expect(0, batches_under_way=0)
    assert people.left() == {GONE}


def test_a_hold_waits_for_a_batch_that_is_past_recall_and_says_so(sweep, people, gated, clock):
    work = gated("run").until(lambda call: call.erases)
    placing = sweep.start("legal-hold", "--json", "--reason", "now", GONE, env=clock.environment)
    while placing.process.poll() is None:
        clock.wait(1)

    assert "may still take effect" in placing.wait().expect(0, batches_under_way=1).stderr

    work.kill()
    people.hold(GONE).expect(0, batches_under_way=0)
