"""Spoils each outside call of a sweep that saves its rows, and of the undo that puts them back."""
import json
from datetime import timedelta

import pytest

from support.fault_setup import APP, GONE, LIVING, SIDE
from support.faults import KINDS, SEED, SOON, calls_of, try_faults

LATER = SOON + timedelta(minutes=6)


def arrange(stores):
    """`keep` stands in for accounts that have come back, since the truth is not reset."""
    stores.reset()
    stores.sweep.catalog["undo"] = {"keep": "1d"}
    stores.sweep.catalog["subjects"]["profile"]["keep"] = []


def revive(stores):
    stores.sweep.catalog["subjects"]["profile"]["keep"] = GONE


def check_undone(stores):
    ledger = stores.read_ledger()
    entries = [json.loads(body) for body in
               ledger.column("SELECT body FROM evidence WHERE kind = 'undo'")]
    assert stores.erased() == {"app": set(), "side": set()}, "rows are missing"
    assert not ledger.column("SELECT seq FROM undo_copies"), "a copy is left"
    assert not ledger.open_intents, "an intent is still open"
    return [sum(entry[name] for entry in entries) for name in ("new_subjects", "rows")]


@pytest.mark.parametrize("engine, command, kind", [
    (engine, command, kind) for engine in ("postgres", "d1", "sqlite")
    for command in ("run", "undo") for kind in KINDS if calls_of(engine, kind)])
def test_whatever_went_comes_back_after_any_fault(new_stores, injector, record_property, engine,
                                                  command, kind):
    stores = new_stores(engine)
    undo = ["undo", "--json", *GONE]

    def spoil(point):
        arrange(stores)
        if command == "undo":
            stores.sweep.run().expect(0)
            revive(stores)
        return injector.command(*(undo if command == "undo" else ["run", "--json"]), kind=kind,
                                calls=calls_of(engine, kind), point=point)

    def check(result, point):
        erased = stores.erased()
        assert not [key for key in LIVING + GONE if key in result.output], "printed a key"
        assert command == "run" or result.status or not any(erased.values()), "done, but not back"
        revive(stores)
        rerun, _ = injector.command(*undo, at=LATER)
        whole = command == "undo" or erased["app"] | erased["side"] == set(GONE)
        assert rerun.status in ((0,) if whole else (0, 1)), rerun.output
        counts = check_undone(stores)
        assert command == "run" or counts == [len(GONE), len(GONE) * (len(APP) - 1 + len(SIDE))]

    untouched, calls = spoil(0)
    check(untouched.expect(0), 0)
    problems = try_faults(f"{engine} {command} {kind} with undo", spoil, check, calls,
                          record_property)
    assert not problems, "\n".join([f"SEED={SEED}", *problems])
