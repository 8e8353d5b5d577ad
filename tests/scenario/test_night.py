"""The night of the demo: 847 deleted customers and 3,505 rows, exactly."""
import itertools
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support import ROOT, demo_night, proxy
from support.basic_setup import evidence, recorded
from support.demo_night import ORPHAN_ROWS, Night
from support.server import wait_until
from support.sweep import BINARY


def sqlite_night(sweep):
    accounts = sweep.sqlite("accounts").create("profiles", "id text PRIMARY KEY",
                                               demo_night.living())
    sweep.subject(accounts.truth())
    return Night(sweep, **{name: sweep.sqlite(name) for name in ("social", "messaging", "loyalty")})


def three_engine_night(sweep, new_database):
    accounts = sweep.sqlite("accounts").create("profiles", "id text PRIMARY KEY",
                                               demo_night.living())
    sweep.subject(accounts.truth())
    return Night(sweep, social=new_database("postgres"), messaging=new_database("d1"),
                 loyalty=new_database("sqlite"))


def expect_the_night(result, state="verified"):
    result.expect(0, state=state, orphan_subjects=847, rows=3505, warnings=[])
    assert {target["target"]: target["rows"] for target in result.json["targets"]} == ORPHAN_ROWS


def test_the_demo_plans_erases_skips_and_undoes_a_mistake(sweep):
    for _ in range(2):  # it starts afresh each time
        shown = subprocess.run([ROOT / "scripts/demo", BINARY, sweep.folder], check=True, text=True,
                               env=sweep.environment, capture_output=True).stdout
    _, dry, real, retry, mistake, undone = shown.split("\n# ")
    assert "planned" in dry and "3,505" in dry
    assert "verified" in real and "3,505" in real
    assert "skipped" in retry
    assert "4 rows erased" in mistake and "Put back 4 rows" in undone
    assert recorded(sweep) == (848, 3509)


def test_the_night_against_postgrest_behind_nginx(sweep, supabase):
    stores = sqlite_night(sweep)
    sweep.subject(supabase.with_profiles(demo_night.living()).truth())
    result = sweep.run()
    expect_the_night(result)
    assert result.target("customer_activity")["orphan_keys"] == 790
    assert result.target("customer_activity")["keys"] == 12790
    stores.assert_exact()


def test_the_night_on_sqlite_postgresql_and_d1(sweep, new_database):
    stores = three_engine_night(sweep, new_database)
    expect_the_night(sweep.run("--dry-run"), "planned")
    expect_the_night(sweep.run())
    stores.assert_exact()
    assert recorded(sweep) == (847, 3505)


@contextmanager
def writer(database, tables):
    """Adds, changes and removes rows of the living in every table. Gives its count of rounds."""
    done = threading.Event()
    rounds = []

    def write():
        for key in itertools.cycle(demo_night.living()):
            for table in tables:
                database.execute(
                    f"INSERT INTO {table} (id, profile_id) VALUES (-1, '{key}');"
                    f"UPDATE {table} SET profile_id = profile_id WHERE profile_id = '{key}'")
                database.execute(f"DELETE FROM {table} WHERE id = -1")
            rounds.append(key)
            if done.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield rounds
        finally:
            done.set()
        writing.result()


def test_the_night_is_exact_beside_a_writer_on_the_same_tables(sweep, database):
    database.create("profiles", "id {uuid} PRIMARY KEY", demo_night.living())
    if database.engine == "sqlite":
        database.execute("PRAGMA journal_mode = WAL")
    stores = Night(sweep.subject(database.truth()), social=database, messaging=database,
                   loyalty=database)
    with writer(database, ORPHAN_ROWS) as rounds:
        wait_until(lambda: rounds, "the writer")
        result = sweep.run()

    result.expect(0, state="verified", orphan_subjects=847, rows=3505)
    stores.assert_exact()
    assert recorded(sweep) == (847, 3505)


@pytest.mark.parametrize("name", ["social", "messaging"])
def test_a_server_that_stops_in_mid_run_is_caught_up_by_the_retry(sweep, new_database, new_proxy,
                                                                  name):
    stores = three_engine_night(sweep, new_database)
    server = stores.databases[name].server
    front = new_proxy(stores.databases["messaging"].server.url)
    sweep.catalog["stores"]["messaging"]["url"] = front.url
    # By D1's first DELETE every store has been walked. PostgreSQL's turn comes after it.
    sweep.catalog["stores"]["social"] = sweep.catalog["stores"].pop("social")
    front.inject(proxy.before(server.stop), lambda request: "DELETE FROM" in request.text, times=1)
    for store in sweep.catalog["stores"].values():
        store["retries"] = 0
    result = sweep.run().expect(1, state="partial")
    assert [store["store"] for store in result.json["stores"] if store["state"] != "verified"] \
        == [name]
    server.start()
    sweep.run().expect(0, state="verified", rows=3505 - result.json["rows"])
    stores.assert_exact()
    assert recorded(sweep) == (847, 3505)


def test_a_truth_that_stops_in_mid_run_erases_nothing_until_it_is_back(sweep, supabase, new_proxy):
    stores = sqlite_night(sweep)
    front = new_proxy(supabase.with_profiles(demo_night.living()).roomy_url)
    sweep.subject(supabase.truth(url=front.url, retries=0))
    front.inject(proxy.before(supabase.server.stop), skip=10, times=1)
    sweep.run().expect(1, state="failed")
    assert recorded(sweep) == (0, 0)
    supabase.server.start()
    expect_the_night(sweep.run())
    stores.assert_exact()


def test_eight_runs_started_together_do_the_work_once(sweep):
    stores = sqlite_night(sweep)
    runs = [sweep.start("run", "--json") for _ in range(8)]
    results = [run.wait() for run in runs]
    [worker] = [result for result in results if result.json["state"] == "verified"]
    expect_the_night(worker)
    assert {(result.status, result.json["state"]) for result in results if result is not worker} \
        <= {(4, "busy"), (0, "skipped")}
    stores.assert_exact()
    assert recorded(sweep) == (847, 3505)
    assert len(evidence(sweep, "run")) == 1
