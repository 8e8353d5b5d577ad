"""`erase`: one request for each key, from acceptance to its end."""
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, confirms, evidence, recorded, write_after_deletes
from support.keys import uuids
from support.postgres import Postgres

KEY = GONE[0]


def erase(sweep, *arguments, **options):
    return sweep.command("erase", "--json", *arguments, **options)


def request_row(sweep, column):
    [value] = sweep.ledger.column(f"SELECT {column} FROM requests")
    return value


def results(result):
    return {(target["store"], target["target"]): (target["result"], target["rows"])
            for target in result.json["targets"]}


def test_a_request_erases_one_subject_and_gives_a_result_for_each_target(sweep, setup):
    setup.add_target("sessions", LIVING)
    setup.add_target("invoices", [KEY, KEY], action="retain", reason="tax records")
    setup.add_store("shop", [KEY.upper(), KEY.replace("-", ""), *LIVING])

    result = erase(sweep, KEY).expect(0, state="verified", rows=3)

    assert results(result) == {
        ("app", "activity"): ("erased", 1), ("app", "sessions"): ("already_absent", 0),
        ("app", "invoices"): ("retained", 2), ("shop", "activity"): ("erased", 2)}
    assert setup.app.values("activity") == {*LIVING, *GONE[1:]}
    assert setup.app.count("invoices") == 2
    assert recorded(sweep) == (1, 3)
    assert KEY not in result.output
    assert KEY.encode() not in sweep.ledger_path.read_bytes()


def test_a_request_works_on_every_engine(sweep, setup, database):
    database.create("orders", "profile_id {uuid}", [KEY, KEY, LIVING[0]])
    sweep.store("shop", database.store("orders"))

    erase(sweep, KEY).expect(0, state="verified", rows=3)

    assert database.values("orders") == {LIVING[0]}


def test_a_receipt_says_until_when_backups_hold_the_rows(sweep, setup):
    sweep.catalog["backups"] = [{"name": "nightly", "stores": ["app"], "retention": "30d"}]

    result = erase(sweep, KEY, at="2027-03-01 12:00").expect(0)

    assert result.target("activity")["restorable_until"].startswith("2027-03-31T12:00")


def test_a_repeat_is_the_same_request_and_erases_what_has_appeared(sweep, setup):
    first = erase(sweep, KEY).expect(0, rows=1)
    erase(sweep, KEY).expect(0, request=first.json["request"], state="verified", rows=0)
    setup.app.insert("activity", [KEY, KEY])

    erase(sweep, KEY.upper()).expect(0, request=first.json["request"], state="verified", rows=2)

    assert recorded(sweep) == (1, 3)


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"])
def test_concurrent_requests_erase_each_row_once(sweep, setup, new_database, ledger):
    if ledger == "postgres":
        sweep.catalog["ledger"] = {**new_database("postgres").connection, "secret": "s" * 32}
    started = [sweep.start("erase", "--json", key) for key in [KEY] * 4 + GONE[1:]]

    replies = [running.wait().expect(0, state="verified").json for running in started]

    assert len({reply["request"] for reply in replies}) == len(GONE)
    assert sum(reply["rows"] for reply in replies) == len(GONE)
    assert setup.swept()
    sweep.command("audit").expect(0)


def test_a_living_subject_is_blocked_unless_the_caller_insists(sweep, setup):
    result = erase(sweep, LIVING[0]).expect(3, state="blocked", rows=0)
    assert "--living" in result.json["reason"]
    assert setup.untouched()

    erase(sweep, "--living", LIVING[0]).expect(0, request=result.json["request"], rows=1)

    assert LIVING[0] not in setup.app.values("activity")
    assert LIVING[0] in setup.accounts.values("profiles", "id")


def test_a_living_subject_without_rows_is_blocked_and_gets_no_tombstone(sweep, setup):
    setup.app.execute(f"DELETE FROM activity WHERE profile_id = '{LIVING[0]}'")

    erase(sweep, LIVING[0]).expect(3, state="blocked")

    assert sweep.ledger.count("tombstones") == 0


def test_a_kept_key_is_never_erased(sweep, setup):
    setup.profile["keep"] = [KEY]

    erase(sweep, "--living", KEY).expect(3, state="blocked")

    assert setup.untouched()


def test_a_subject_who_comes_alive_before_the_batch_is_spared(sweep, setup, api):
    api.inject(proxy.before(lambda: setup.accounts.insert("profiles", [KEY])), confirms,
               skip=1, times=1)

    erase(sweep, KEY).expect(3, state="blocked")

    assert setup.untouched()


def test_one_reply_that_shows_the_subject_alive_blocks_the_request(sweep, setup, api):
    setup.accounts.insert("profiles", [KEY])
    api.inject(proxy.before(lambda: setup.accounts.execute(
        f"DELETE FROM profiles WHERE id = '{KEY}'")), confirms, skip=1, times=1)

    erase(sweep, KEY).expect(3, state="blocked")

    assert setup.untouched()


def test_a_truth_that_is_down_erases_nothing_and_the_request_waits(sweep, setup, api):
    api.inject(proxy.status(503))
    erase(sweep, KEY).expect(1, state="waiting_retry")
    assert setup.untouched()


def test_the_truths_own_row_goes_last(sweep, setup):
    own_row = setup.accounts.store({"table": "profiles", "column": "id"})
    sweep.catalog["stores"] = {"accounts": own_row, "app": setup.store}
    setup.store.update(timeout="50ms", retries=0)
    with closing(setup.app.connect()) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        erase(sweep, "--living", LIVING[0]).expect(1, state="waiting_retry", rows=0)
    assert LIVING[0] in setup.accounts.values("profiles", "id")

    erase(sweep, "--living", LIVING[0]).expect(0, state="verified", rows=2)

    assert LIVING[0] not in setup.accounts.values("profiles", "id")


def test_the_next_run_finishes_only_what_a_stopped_server_left(sweep, setup, new_database, shared):
    shop = new_database("postgres").create("orders", "profile_id uuid", [KEY, *LIVING])
    sweep.store("shop", shop.store("orders", retries=0))
    setup.app.execute(f"DELETE FROM activity WHERE profile_id IN {tuple(GONE[1:])}")
    sweep.run("--force", at=timedelta(0)).expect(0)
    setup.app.insert("activity", [KEY])
    shop.insert("orders", [KEY])
    shared(Postgres).stop()

    waiting = erase(sweep, KEY).expect(1, state="waiting_retry", rows=1)
    assert results(waiting) == {("app", "activity"): ("erased", 1),
                                ("shop", "orders"): ("to_retry", 0)}
    shared(Postgres)
    setup.app.path.rename(sweep.folder / "out-of-reach.db")

    sweep.run().expect(0, state="skipped",
                       requests=[{"request": waiting.json["request"], "state": "verified"}])
    assert shop.values("orders") == set(LIVING)
    receipt = sweep.command("status", "--json", waiting.json["request"])
    assert KEY not in receipt.output and "verified" in receipt.stdout


def test_a_request_fails_when_its_retries_are_spent_and_a_repeat_revives_it(sweep, setup):
    shop = setup.add_store("shop", timeout="10ms", retries=0, owner="shop team")
    with closing(shop.connect()) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        request = erase(sweep, KEY).expect(1, state="waiting_retry").json["request"]
        states = [sweep.run().expect(1).json["requests"] for _ in range(5)]
    assert [[item["state"] for item in served] for served in states] == [
        ["waiting_retry"], ["waiting_retry"], ["waiting_retry"], ["failed"], []]
    assert request_row(sweep, "sealed_key") and KEY.encode() not in sweep.ledger_path.read_bytes()
    status = sweep.command("status").stdout
    assert request in status and "shop team" in status

    erase(sweep, KEY).expect(0, request=request, state="verified")


def test_a_permanent_error_fails_the_request_at_once(sweep, setup):
    setup.add_store("shop").execute("DROP TABLE activity")

    result = erase(sweep, KEY).expect(1, state="failed", rows=1)

    assert results(result)["shop", "activity"] == ("needs_review", 0)


def test_a_hold_needs_review_and_spares_that_database(sweep, setup):
    setup.add_target("posts", [(KEY, 1)], "profile_id text, id integer PRIMARY KEY")
    setup.app.create("likes", "post integer REFERENCES posts ON DELETE CASCADE", [1])

    result = erase(sweep, KEY).expect(3, state="blocked", rows=0)

    assert "likes" in result.json["reason"]
    assert setup.untouched() and setup.app.count("likes") == 1


def test_cooling_off_spares_the_subject_until_a_run_finds_it_due(sweep, setup):
    accepted = erase(sweep, "--after", "7d", KEY).expect(0, state="accepted", rows=0)
    erase(sweep, "--after", "7d", KEY, at=timedelta(days=5)).expect(
        0, due_at=accepted.json["due_at"])

    early = sweep.run(at=timedelta(days=6)).expect(0, state="verified", orphan_subjects=4)
    assert early.json["spared"]["requested"] == 1
    assert setup.app.values("activity") == {*LIVING, KEY}

    sweep.run(at=timedelta(days=8)).expect(0, state="verified", orphan_subjects=0)
    assert setup.swept()
    assert (request_row(sweep, "state"), request_row(sweep, "sealed_key")) == ("verified", None)


def test_adding_living_to_a_blocked_request_keeps_the_cooling_off(sweep, setup):
    erase(sweep, LIVING[0]).expect(3)
    erase(sweep, "--living", "--after", "7d", LIVING[0]).expect(0, state="accepted")

    sweep.run(at=timedelta(days=6)).expect(0, requests=[])
    assert LIVING[0] in setup.app.values("activity")
    sweep.run(at=timedelta(days=8)).expect(0)
    assert LIVING[0] not in setup.app.values("activity")


def test_a_sooner_repeat_does_not_inherit_living(sweep, setup):
    erase(sweep, "--living", "--after", "7d", LIVING[0]).expect(0)

    erase(sweep, LIVING[0]).expect(3, state="blocked")

    assert setup.untouched()


def test_a_request_keeps_the_catalog_that_it_was_accepted_under(sweep, setup):
    erase(sweep, "--after", "1d", KEY).expect(0)
    digest = request_row(sweep, "catalog")
    setup.add_target("sessions", [KEY, *LIVING])

    sweep.run(at=timedelta(days=2)).expect(0)

    assert setup.app.values("sessions") == set(LIVING)
    assert request_row(sweep, "catalog") == digest != evidence(sweep, "run")[0]["catalog"]


def test_a_subject_alive_when_due_blocks_one_run_and_warns_on_later_ones(sweep, setup):
    erase(sweep, "--after", "1d", LIVING[0]).expect(0)

    assert sweep.run(at=timedelta(days=2)).expect(3).guards == {"request"}
    later = sweep.run(at=timedelta(days=3)).expect(0, state="verified")

    assert any("is blocked" in warning for warning in later.json["warnings"])
    assert setup.swept()


def test_a_changed_truth_blocks_requests_until_it_is_approved(sweep, setup):
    sweep.run().expect(0)
    erase(sweep, "--after", "1d", LIVING[0]).expect(0)
    staging = sweep.sqlite("staging").create("profiles", "id text PRIMARY KEY", LIVING[2:])
    setup.profile["truth"] = staging.truth()

    assert "another address" in erase(sweep, LIVING[1]).expect(3, state="blocked").json["reason"]
    blocked = sweep.run(at=timedelta(days=2)).expect(3)
    assert setup.swept()

    approved = sweep.run("--approve", blocked.json["run"], at=timedelta(days=2)).expect(0)
    assert [request["state"] for request in approved.json["requests"]] == ["verified"] * 2
    assert setup.app.values("activity") == set(LIVING[2:])


def test_a_pause_stops_the_requests_of_a_run_that_is_under_way(sweep, setup, api):
    erase(sweep, "--after", "1s", KEY, at=timedelta(days=-1)).expect(0)
    api.inject(proxy.before(lambda: sweep.command("pause", "--reason", "restore").expect(0)),
               confirms, times=1)

    assert sweep.run().expect(3).guards == {"paused"}

    assert setup.untouched() and request_row(sweep, "state") == "waiting_retry"


def test_a_request_that_was_blocked_looks_in_every_store_again(sweep, setup):
    setup.profile["grace"] = "30d"
    shop = setup.add_store("shop")
    away = shop.path.rename(sweep.folder / "away.db")
    erase(sweep, KEY).expect(1, state="waiting_retry", rows=1)
    away.rename(shop.path)
    setup.accounts.insert("profiles", [KEY])
    setup.app.insert("activity", [KEY])
    assert sweep.run().expect(3).guards == {"request"}
    setup.accounts.execute(f"DELETE FROM profiles WHERE id = '{KEY}'")

    sweep.run(at=timedelta(days=2)).expect(0)

    assert request_row(sweep, "state") == "verified"
    assert KEY not in setup.app.values("activity") | shop.values("activity")


def test_a_request_walks_a_target_where_a_sweep_met_unusual_spellings(sweep, setup):
    setup.app.insert("activity", [f"{LIVING[0]} ", f"\t{LIVING[0].upper()}", f"{LIVING[1]} "])
    sweep.run().expect(0)

    erase(sweep, "--living", LIVING[0]).expect(0, state="verified", rows=3)

    assert setup.app.values("activity") == {*LIVING[1:], f"{LIVING[1]} "}


def test_a_cancelled_request_erases_nothing_and_forgets_its_key(sweep, setup):
    request = erase(sweep, "--living", "--after", "7d", LIVING[0]).json["request"]

    erase(sweep, "--cancel", request).expect(0, state="cancelled")
    erase(sweep, "--cancel", request).expect(0, state="cancelled")

    sweep.run(at=timedelta(days=8)).expect(0, requests=[])
    assert setup.swept()
    assert LIVING[0].encode() not in sweep.ledger_path.read_bytes()


def test_an_unknown_or_finished_request_cannot_be_cancelled(sweep, setup):
    request = erase(sweep, KEY).json["request"]

    assert "too late" in erase(sweep, "--cancel", request).expect(2).stderr
    assert KEY not in erase(sweep, "--cancel", KEY).expect(2).output


def test_requests_work_during_a_sweep_and_each_row_counts_once(sweep, setup, api):
    reached, released = threading.Event(), threading.Event()
    setup.add_store("shop")
    api.inject(proxy.before(lambda: (reached.set(), released.wait(60))), confirms, times=1)
    night = sweep.start("run", "--json")
    assert reached.wait(60)

    erase(sweep, KEY).expect(0, state="verified", rows=2)
    erase(sweep, "--after", "7d", GONE[1]).expect(0, state="accepted")
    released.set()

    night.wait().expect(0, state="verified")
    assert sweep.sqlite("shop").values("activity") == {*LIVING, GONE[1]}
    erased = 2 * len(GONE) - 1 - setup.app.count("activity", f"profile_id = '{GONE[1]}'")
    assert recorded(sweep)[1] == erased
    sweep.command("audit").expect(0)


def test_an_old_attempt_cannot_overwrite_a_newer_state(sweep, setup, api):
    def move_on():
        with closing(sqlite3.connect(sweep.ledger_path, isolation_level=None)) as ledger:
            ledger.execute("UPDATE requests SET version = version + 1, state = 'accepted'")
    api.inject(proxy.before(move_on), confirms, times=1)

    erase(sweep, KEY).expect(1, state="waiting_retry")

    assert request_row(sweep, "state") == "accepted"


def test_a_key_without_rows_leaves_a_tombstone(sweep, setup):
    [stranger] = uuids(1, "stranger")
    erase(sweep, stranger).expect(0, state="verified", rows=0)

    assert sweep.command("filter", "--field", "id", stdin=f'{{"id":"{stranger}"}}\n').stdout == ""


def test_the_night_counts_rows_that_came_back(sweep, setup):
    erase(sweep, KEY).expect(0)
    setup.app.insert("activity", [KEY, KEY])

    sweep.run().expect(0, rows=6, returned_rows=2)


def test_a_tenant_is_erased_by_its_own_kind(sweep, setup):
    setup.accounts.create("tenants", "id integer PRIMARY KEY", [1])
    setup.app.create("projects", "tenant integer", [1, 2, 2])
    sweep.subject(setup.accounts.truth("tenants"), "tenant", "integer")
    setup.store["targets"][0]["subject"] = "profile"
    setup.store["targets"].append({"table": "projects", "column": "tenant", "subject": "tenant"})
    erase(sweep, "2").expect(2)

    result = erase(sweep, "--subject", "tenant", "2").expect(0, rows=2)

    assert list(results(result)) == [("app", "projects")]
    assert setup.app.values("projects", "tenant") == {1}


@pytest.mark.parametrize("text", [
    "\ufeff{0}\r\n\r\n  {1}\t\r\n", "{0}\r{1}\r", '"{0}"\n"{1}"', "\u00a0{0}\u00a0\n{1}\n{0}\n"])
def test_a_list_as_people_save_it_names_the_same_keys(sweep, setup, text):
    result = erase(sweep, "-", stdin=text.format(GONE[0].upper(), GONE[1])).expect(0)

    assert {line["state"] for line in result.json_lines} == {"verified"}
    assert setup.app.values("activity") == {*LIVING, *GONE[2:]}


@pytest.mark.parametrize("text, cause", [
    (f"{KEY}\r\n\r\n{KEY[:-1]}\r\n".encode(), "line 3"),
    (f"id\n{KEY}\n".encode(), "line 1"),
    (f"{KEY}\n00000000-0000-0000-0000-000000000000\n".encode(), "line 2 names nobody"),
    (f"{KEY}\n".encode("utf-16"), "UTF-16"),
    (b"\n\n", "no key"),
    (f"{KEY}\n".encode() * 100_001, "more than 100000"),
], ids=["short", "heading", "nil", "utf-16", "empty", "too-many"])
def test_a_bad_list_is_refused_before_anything_is_erased(sweep, setup, text, cause):
    result = erase(sweep, "-", stdin=text).expect(2)

    assert cause in result.stderr and KEY[:-1] not in result.output
    assert setup.untouched() and not sweep.ledger_path.exists()


def test_a_living_key_that_the_truth_spells_otherwise_is_blocked(sweep, setup):
    setup.accounts.insert("profiles", [f" {KEY.upper()} "])
    erase(sweep, KEY).expect(3, state="blocked")
    assert setup.untouched()


def test_cooling_off_that_begins_during_a_sweep_spares_the_stores_still_to_come(sweep, setup, api):
    other = setup.add_store("other")
    api.inject(proxy.before(lambda: erase(sweep, "--after", "7d", KEY)), confirms, times=1)
    sweep.run().expect(0)
    assert other.values("activity") == {*LIVING, KEY}


def test_a_request_whose_rows_remain_is_not_verified(sweep, setup, new_database, new_proxy):
    database = new_database("d1").create("activity", "profile_id text", [KEY])
    front = new_proxy(database.server.url)
    write_after_deletes(front, database, KEY)
    sweep.store("app", database.store("activity", url=front.url))
    erase(sweep, KEY).expect(1, state="waiting_retry")
