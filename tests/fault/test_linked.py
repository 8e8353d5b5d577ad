"""The fault loop over stores that follow one another. `test_loop.py` says how points are chosen."""
import pytest

from support.fault_linked import (DOOMED, FAMILIES, FIRST, GONE, KEPT, LIVING, MARK, LinkedSetup,
                                  by_target, catalog_name, rows_of)
from support.fault_setup import KeptConnection
from support.faults import KINDS, SEED, SEQUELS, SOON, try_faults
from support.s3 import SeaweedFS
from support.target_stores import Folder

ARGUMENTS = {"run": ["run", "--json"], "erase": ["erase", "--json", *GONE]}
# The other kinds strike the ledger in test_loop.py, and would double the points here.
ON_THE_LEDGER = {"kill", "lose", "full"}


def found_in(files, texts):
    return [text for text in texts if any(text.encode() in content for content in files.values())]


def check_private(stores, result):
    assert not [text for text in (MARK, *LIVING, *GONE) if text in result.output], "printed a value"
    assert not found_in(stores.files("ledger.db*"), [MARK]), "the ledger holds a followed value"


def check_rows(stores):
    left = stores.rows()
    assert KEPT <= left, f"a living subject lost {KEPT - left}"
    assert left <= FIRST, f"a row was changed to {left - FIRST}"
    reachable = {row for parent, children in FAMILIES if parent in left
                 for row in (parent, *children)}
    assert left <= reachable, f"nothing points to {left - reachable} any more"
    assert stores.empty_albums() <= {row.value for row in left}, "nothing points to a folder"
    for key in GONE:
        for store in {parent.store for parent, _ in FAMILIES}:
            own = {row for row in FIRST if (row.store, row.link) == (store, key)}
            assert own <= left or not own & left, f"{store} has half a subject"
    return left


def check_claims(stores, result):
    """Whatever the program said or wrote down is true."""
    check_private(stores, result)
    left = check_rows(stores)
    ledger = stores.read_ledger()
    claims = ledger.column("SELECT state FROM cron_idempotency_claims") + ledger.run_states
    if result.status == 0 or "verified" in claims:
        assert left == KEPT, f"verified, but {left - KEPT} remain"
    for report in result.json_lines:
        own = left & rows_of([GONE[report["position"] - 1]] if "request" in report else GONE)
        for target in report["targets"]:
            if "verified" in (report["state"], target["state"]):
                assert (target["store"], target["target"]) not in {
                    (catalog_name(row), row.target) for row in own}, f"rows in {target}"
    assert ledger.rows_by_target <= by_target(FIRST - left), "the evidence counts rows that remain"
    erased = {row.link for row in FIRST - left} & set(GONE)
    assert len(ledger.column("SELECT DISTINCT subject FROM tombstones")) >= len(erased), \
        "erased without a tombstone"


def check_finished(stores):
    ledger = stores.read_ledger()
    assert check_rows(stores) == KEPT, "the rerun left rows"
    assert not ledger.open_intents, "an intent is still open"
    assert +ledger.rows_by_target == by_target(DOOMED), \
        f"rows are not counted once: {dict(ledger.rows_by_target)}"
    tombstones = ledger.column("SELECT DISTINCT subject FROM tombstones")
    assert ledger.subjects == len(tombstones) == len(GONE), "subjects are not counted once"
    assert set(ledger.column("SELECT state FROM requests")) <= {"verified", "failed"}, \
        "a request is still open"
    assert not found_in(stores.files("ledger.db*"), LIVING + GONE), "the ledger holds a key"
    values = {text for row in DOOMED for text in row[2:] if text and MARK in text} \
        - {text for row in KEPT for text in row[2:]}
    assert not found_in(stores.files(), values), "erased bytes remain"


@pytest.fixture
def problems(injector, record_property):
    """Runs one loop."""
    def find(stores, command, kind, sequels):
        def spoil(point):
            stores.reset()
            return injector.command(*ARGUMENTS[command], kind=kind, calls=sorted(KINDS[kind]),
                                    point=point, spared="./ledger" * (kind not in ON_THE_LEDGER))

        def check(result, point):
            check_claims(stores, result)
            for sequel, at in sequels[point % len(sequels)]:
                rerun, _ = injector.command(*ARGUMENTS[sequel or command], at=at)
                assert rerun.status == 0, f"the next {sequel} gave {rerun.status}: {rerun.output}"
                check_private(stores, rerun)
            check_finished(stores)

        untouched, seen = spoil(0)
        check_claims(stores, untouched.expect(0))
        check_finished(stores)
        return "\n".join(try_faults(f"linked {command} {kind}", spoil, check, seen,
                                    record_property))
    return find


@pytest.mark.parametrize("command, kind", [
    pytest.param(command, kind, id=f"linked-{command}-{kind}")
    for command in ARGUMENTS for kind in KINDS])
def test_any_fault_strands_nothing_and_a_rerun_finishes(sweep, problems, command, kind):
    stores = LinkedSetup(sweep, sweep.sqlite("app"), Folder(sweep.folder / "media"))
    found = problems(stores, command, kind, SEQUELS)
    assert not found, f"SEED={SEED}\n{found}"


@pytest.mark.extra
@pytest.mark.parametrize("command", ["run"], ids=["night-run-kill"])
def test_a_night_over_four_kinds_of_store_survives_a_kill_at_any_call(sweep, shared, new_database,
                                                                      problems, command):
    stores = LinkedSetup(sweep, KeptConnection(new_database("postgres")),
                         shared(SeaweedFS).new_bucket())
    # The server refuses a request that was signed tomorrow.
    found = problems(stores, command, "kill", [[(None, SOON)]])
    assert not found, f"SEED={SEED}\n{found}"
