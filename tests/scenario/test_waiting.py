"""What may happen while a request or a grace period waits: reused ids, restores, wrong clocks."""
import shutil
from datetime import timedelta

import pytest

from support.basic_setup import GONE, LIVING
from support.ledger import use_ledger
from support.tables import target


@pytest.fixture
def shop(sweep):
    database = sweep.sqlite("shop").create("users", "id integer PRIMARY KEY", range(1, 31))
    database.create("orders", "user_id integer", range(1, 31))
    sweep.subject(database.truth("users"), key="integer")
    sweep.store("app", database.store(target("orders.user_id")))
    return database


def day(number):
    return f"2027-03-{number:02} 12:00"


def state_of(sweep, request):
    return sweep.command("status", "--json", request).json["state"]


@pytest.mark.parametrize("living", [[], ["--living"]])
def test_a_key_seen_absent_and_then_alive_blocks_its_request(sweep, shop, living):
    request = sweep.command("erase", "--json", "--after", "7d", *living, 30,
                            at=day(1)).json["request"]
    shop.execute("DELETE FROM users WHERE id = 30")
    sweep.run(at=day(2)).expect(0, rows=0)
    shop.insert("users", [30])

    assert sweep.run(at=day(3)).expect(3).guards == {"request"}
    sweep.run(at=day(9)).expect(0)
    assert "someone else's" in sweep.command("status", request).stdout
    assert state_of(sweep, request) == "blocked" and shop.count("orders") == 30

    sweep.command("erase", "--json", 30, at=day(10)).expect(3, rows=0)
    sweep.command("erase", "--json", "--living", 30, at=day(10)).expect(0, rows=1)


def test_a_key_that_is_absent_when_a_living_request_is_filed_counts_as_seen(sweep, shop):
    shop.execute("DELETE FROM users WHERE id = 30")
    sweep.command("erase", "--living", "--after", "7d", 30, at=day(1)).expect(0)
    shop.insert("users", [30])

    sweep.run(at=day(9)).expect(3)
    assert shop.count("orders") == 30


def test_the_retry_of_a_living_request_spares_a_newcomer(sweep, shop):
    side = sweep.sqlite("side").create("orders", "user_id integer", range(1, 31))
    sweep.store("side", side.store(target("orders.user_id")))
    shop.execute("DELETE FROM users WHERE id = 30")
    side.path.rename(sweep.folder / "away")
    sweep.command("erase", "--json", "--living", 30).expect(1, state="waiting_retry")
    (sweep.folder / "away").rename(side.path)
    shop.insert("users", [30])

    sweep.run().expect(3)
    assert side.count("orders") == 30


def test_the_truths_database_goes_last_even_behind_a_view(sweep, shop):
    shop.execute("CREATE VIEW people AS SELECT * FROM users")
    sweep.subject(shop.truth("people"), key="integer")
    sweep.store("app", shop.store(target("users.id")))
    sweep.store("side", {"type": "sqlite", "path": "missing.db", "targets": [target("t.user_id")]})

    sweep.command("erase", "--json", "--living", 30).expect(1, rows=0)
    assert shop.count("users") == 30


def test_a_database_that_has_the_view_of_a_rest_truth_goes_last(sweep, supabase):
    supabase.database.create("accounts", "id uuid PRIMARY KEY", LIVING)
    supabase.database.execute("CREATE VIEW profiles AS SELECT * FROM accounts")
    sweep.subject(supabase.serve().truth())
    sweep.store("app", supabase.database.store(target("accounts.id")))
    sweep.store("side", {"type": "sqlite", "path": "missing.db", "targets": [target("t.id")]})

    sweep.command("erase", "--json", "--living", LIVING[5]).expect(1, rows=0)


@pytest.fixture
def revived(sweep, shop):
    """A request that was cancelled after the backup from which the ledger has been restored."""
    request = sweep.command("erase", "--json", "--living", "--after", "1d", 7,
                            at=day(1)).json["request"]
    shutil.copy(sweep.ledger_path, sweep.folder / "backup")
    sweep.command("erase", "--cancel", request, at=day(1)).expect(0)
    shutil.copy(sweep.folder / "backup", sweep.ledger_path)
    return request


def test_a_restored_ledger_does_not_revive_a_cancelled_request(sweep, shop, revived):
    assert "stays so" in sweep.run(at=day(5)).expect(0).stderr
    assert state_of(sweep, revived) == "cancelled" and shop.count("orders") == 30


def test_a_new_request_after_the_restore_is_carried_out(sweep, shop, revived):
    sweep.command("erase", "--living", "--after", "1d", 7, at=day(2)).expect(0)
    sweep.run(at=day(5)).expect(0)
    assert state_of(sweep, revived) == "verified"


def test_a_held_run_names_the_due_requests_and_leaves_them(sweep, shop, revived):
    (sweep.folder / "ledger.db.cancelled").unlink()

    assert revived in sweep.run("--hold", at=day(5)).stderr
    assert state_of(sweep, revived) == "accepted" and shop.count("orders") == 30


def test_a_grace_period_begun_under_a_slow_clock_begins_again(sweep, setup):
    setup.profile["grace"] = "7d"
    sweep.run(at=day(1)).expect(0, rows=0)
    setup.accounts.execute(f"DELETE FROM profiles WHERE id = '{LIVING[0]}'")
    sweep.run(at="2027-01-01 12:00").expect(0, rows=0)

    sweep.run(at=day(9)).expect(0, rows=len(GONE))
    sweep.run(at=day(15)).expect(0, rows=0)
    sweep.run(at=day(17)).expect(0, rows=1)


def test_an_entry_from_the_far_future_stops_no_wait(sweep, setup):
    setup.profile["grace"] = "7d"
    sweep.command("resume", at="2037-01-01 12:00").expect(0)
    sweep.run(at=day(1)).expect(0, rows=0)
    sweep.run(at=day(9)).expect(0, rows=len(GONE))


def test_a_cooling_off_begun_under_a_slow_clock_begins_again(sweep, shop):
    sweep.run(at=day(1)).expect(0)
    shop.execute("DELETE FROM users WHERE id = 7")
    sweep.command("erase", "--after", "7d", 7, at="2027-01-01 12:00").expect(0)

    sweep.run("--only", "app", at=day(2)).expect(0, rows=0)
    for number, left in ((3, 30), (9, 30), (11, 29)):
        sweep.run(at=day(number)).expect(0)
        assert shop.count("orders") == left


def test_a_run_from_the_future_does_not_satisfy_max_age(sweep, setup):
    sweep.run(at=day(20)).expect(0)
    sweep.command("status", "--max-age", "26h", at=day(2)).expect(1)
    sweep.run(at=day(2)).expect(0)
    sweep.command("status", "--max-age", "26h", at=day(3)).expect(0)


def lease_from_the_future(sweep, new_database, **settings):
    ledger = use_ledger(sweep, new_database("postgres"), **settings)
    sweep.run().expect(0)
    [job] = ledger.values("evidence", "job")
    ledger.insert("leases", [(job, "a host with a fast clock", 4_000_000_000)])
    return ledger


def test_a_lease_from_the_future_is_taken_once_it_has_stood_for_a_term(sweep, setup, new_database):
    ledger = lease_from_the_future(sweep, new_database)
    sweep.run("--force").expect(4)
    ledger.execute("UPDATE leases SET expires = expires + 100")
    sweep.run("--force", at=timedelta(minutes=6)).expect(4)
    sweep.run("--force", at=timedelta(minutes=8)).expect(4)
    sweep.run("--force", at=timedelta(minutes=12)).expect(0)


def test_a_short_term_is_watched_to_its_end(sweep, setup, new_database):
    lease_from_the_future(sweep, new_database, lease="1s")
    sweep.run("--force").expect(0)
