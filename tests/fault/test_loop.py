"""Spoils the first outside call, then the second, and so on until a command passes untouched.

That takes FAULT_POINTS=all, as `make faults` sets it. Otherwise SEED chooses a few points.
"""
from collections import Counter
from functools import partial

import pytest

from support.fault_setup import APP, GONE, LIVING, SIDE
from support.faults import KINDS, NEXT_NIGHT, SEED, SEQUELS, calls_of, try_faults
from support.keys import uuids

ROWLESS = uuids(1, "rowless")
ARGUMENTS = {"run": ["run", "--json"], "erase": ["erase", "--json", *GONE, *ROWLESS]}


def true_rows(erased):
    return Counter({table: len(erased[store])
                    for store, tables in (("app", APP), ("side", SIDE)) for table in tables})


def check_claims(stores, result):
    """Whatever the program said or wrote down is true."""
    erased = stores.erased()
    ledger = stores.read_ledger()
    everywhere = erased["app"] & erased["side"]
    claims = ledger.column("SELECT state FROM cron_idempotency_claims") + ledger.run_states
    if result.status == 0 or "verified" in claims:
        assert everywhere == set(GONE), "verified, but rows remain"
    for report in result.json_lines:
        keys = [(GONE + ROWLESS)[report["position"] - 1]] if "request" in report else GONE
        for target in report["targets"]:
            if "verified" in (report["state"], target["state"]):
                assert set(keys) <= erased[target["store"]] | set(ROWLESS), f"rows in {target}"
    assert ledger.rows_by_target <= true_rows(erased), "the evidence counts rows that remain"
    tombstones = ledger.column("SELECT DISTINCT subject FROM tombstones")
    assert len(tombstones) >= len(erased["app"] | erased["side"]), "erased without a tombstone"
    assert not [key for key in LIVING + GONE + ROWLESS if key in result.output], "printed a key"


def check_finished(stores, settled=True):
    erased = stores.erased()
    ledger = stores.read_ledger()
    assert erased == {"app": set(GONE), "side": set(GONE)}, "the rerun left rows"
    assert not ledger.open_intents, "an intent is still open"
    assert ledger.rows_by_target == true_rows(erased), "rows are not counted once"
    tombstones = ledger.column("SELECT DISTINCT subject FROM tombstones")
    assert ledger.subjects == len(tombstones) >= len(GONE), "subjects are not counted once"
    requests = ledger.column("SELECT state FROM requests")
    assert set(requests) <= {"verified", "failed"}, "a request is still open"
    assert len(tombstones) >= requests.count("verified"), "a verified request has no tombstone"
    kept = ledger.text.encode() + b"".join(stores.files("ledger.db*").values())
    assert not [key for key in LIVING + GONE + ROWLESS if key.encode() in kept], "the ledger's keys"
    side = b"".join(stores.files("side.db*").values())
    assert not (settled and any(key.encode() in side for key in GONE)), "erased bytes remain"


def try_point(stores, injector, command, result, point):
    check_claims(stores, result)
    for sequel, at in SEQUELS[point % len(SEQUELS)]:
        rerun, _ = injector.command(*ARGUMENTS[sequel or command], at=at)
        assert rerun.status == 0, f"the next {sequel} gave {rerun.status}: {rerun.output}"
    # What a warning has left in the files is for the next night to remove.
    check_finished(stores, settled=at == NEXT_NIGHT or "write-ahead log" not in result.stderr)


@pytest.mark.parametrize("engine, command, kind", [
    (engine, command, kind) for engine in ("postgres", "d1", "sqlite") for command in ARGUMENTS
    for kind in KINDS if calls_of(engine, kind)])
def test_any_fault_loses_nothing_and_a_rerun_finishes(new_stores, injector, record_property, engine,
                                                      command, kind):
    stores = new_stores(engine)

    def spoil(point):
        stores.reset()
        return injector.command(*ARGUMENTS[command], kind=kind, calls=calls_of(engine, kind),
                                point=point)

    untouched, calls = spoil(0)
    untouched.expect(0)
    check_finished(stores)
    problems = try_faults(f"{engine} {command} {kind}", spoil,
                          partial(try_point, stores, injector, command), calls, record_property)
    assert not problems, "\n".join([f"SEED={SEED}", *problems])
