"""Placing, keeping and ending a legal hold."""
import json
from datetime import timedelta

import pytest

from support.ledger import contents, use_ledger
from support.people import GONE, HELD, OTHER


def test_a_hold_runs_out_and_its_key_is_never_readable(sweep, setup, ledger):
    key = setup.app.column("SELECT profile_id FROM activity")[-1]
    sweep.command("legal-hold", "--reason", "audit", "--for", "90d", key).expect(0)
    sweep.command("legal-hold", "--reason", "audit", "--for", "1d", key).expect(0)
    [sealed] = ledger.column("SELECT sealed_key FROM legal_holds")
    assert key.encode() not in contents(ledger)

    sweep.run(at=timedelta(days=89)).expect(0, rows=4)
    sweep.run(at=timedelta(days=91)).expect(0, rows=1)

    assert sealed.encode() not in contents(ledger)
    assert ledger.column("SELECT state FROM evidence WHERE kind = 'hold' ORDER BY seq") == [
        "placed", "placed", "expired"]
    sweep.command("audit").expect(0)


def test_a_slow_clock_does_not_shorten_a_hold(sweep, people):
    sweep.command("resume").expect(0)
    people.hold(OTHER)
    people.hold("--for", "5d", HELD, at=timedelta(days=-30))

    sweep.run(at=timedelta(days=4)).expect(0)

    assert people.left() == {HELD, OTHER}


def test_each_reason_is_a_hold_of_its_own(sweep, people):
    people.hold(HELD, reason="first")
    people.hold(HELD, reason="second")

    people.lift("--reason", "first", HELD).expect(0)

    assert [hold["reason"] for hold in people.status().json["legal_holds"]] == ["second"]
    assert sweep.command("find", "--json", HELD).json["legal_hold"]
    sweep.run().expect(0)
    assert people.left() == {HELD}


def test_a_hold_binds_every_job_of_the_ledger(sweep, people):
    people.hold(HELD)
    sweep.catalog["job"] = "another"

    sweep.run().expect(0)

    assert people.left() == {HELD}


@pytest.mark.parametrize("trouble", ["renamed", "damaged"])
def test_a_hold_that_cannot_be_read_stops_every_erasure(sweep, people, trouble):
    people.hold(HELD)
    if trouble == "renamed":
        sweep.catalog["subjects"] = {"member": sweep.catalog["subjects"]["user"]}
    else:
        sweep.ledger.execute("UPDATE legal_holds SET sealed_key = 'AAAA' || sealed_key")

    assert sweep.run().expect(3).guards == {"legal_hold"}
    people.erase(GONE).expect(3)

    assert people.left() == {HELD, GONE, OTHER}


@pytest.mark.parametrize("arguments, cause", [
    (["--reason", "x", "10x"], "not a valid integer"), (["--reason", "x", 0], "nobody"),
    ([HELD], "needs --reason"), (["--reason", " ", HELD], "empty"),
    (["--reason", "x" * 1001, HELD], "longer"), (["--reason", "x", "--for", "0d", HELD], "0"),
    (["--reason", "x", "--for", "soon", HELD], "duration"),
    (["--lift", OTHER, GONE], "key 2 is under no legal hold"),
    (["--lift", "--reason", "another", OTHER], "for that reason"),
    (["--lift", "--for", "1d", OTHER], "no --for")])
def test_bad_input_is_an_error_and_changes_no_hold(sweep, people, arguments, cause):
    people.hold(OTHER)

    assert cause in sweep.command("legal-hold", *arguments).expect(2).stderr

    assert len(people.status().json["legal_holds"]) == 1


def test_a_hold_on_someone_already_erased_says_so(sweep, people, new_database):
    use_ledger(sweep, new_database("postgres"))
    sweep.run().expect(0)

    result = people.hold(GONE, 5)

    assert "1 of these subjects had been erased" in result.stderr
    assert str(GONE) not in json.dumps([hold["position"] for hold in result.json["holds"]])
