"""A request's clock, its receipt, the register, and when someone was erased."""
import csv
import io
import json
from contextlib import closing
from datetime import timedelta

import pytest

from support.people import GONE, HELD, OTHER, PEOPLE, by

DAY = 86400


def register(sweep, *arguments, **options):
    return sweep.command("report", "--requests", "--json", *arguments,
                         **options).expect(0).json["requests"]


def test_a_mere_repeat_leaves_the_receipt_and_the_register_as_they_were(sweep, people, ledger):
    request = people.erase("--reference", "T-1", "--received", "2027-01-02", GONE,
                           at="2027-01-10 10:00").expect(0, rows=1).json["request"]
    before = people.status(request, at="2027-01-11").json

    repeat = people.erase(GONE, at="2027-02-20 10:00").expect(0, rows=0)

    assert repeat.target("notes")["result"] == "already_absent"
    after = people.status(request, at="2027-02-21").json
    for name in "rows", "targets", "reference", "received_at", "accepted_at", "ended_at":
        assert after[name] == before[name]
    assert after["rechecked_at"].startswith("2027-02-20") and after["attempts"] == 2
    assert len(register(sweep, at="2027-02-21")) == 1
    [quarter] = sweep.command("report", "--json", at="2027-02-21").json["quarters"]
    assert (quarter["requests"]["accepted"], quarter["requests"]["verified"]) == (1, 1)
    assert quarter["requests"]["longest_seconds"] // DAY == 8


def test_a_request_that_is_made_again_has_a_line_and_a_clock_of_its_own(sweep, people):
    request = people.erase("--reference", "T-1", GONE, at="2027-01-10 10:00").json["request"]
    people.app.insert("notes", [GONE, GONE])

    people.erase("--reference", "T-2", GONE, at="2027-05-20 10:00").expect(0, rows=2)

    people.status(request, at="2027-05-21").expect(0, rows=3, reference="T-2")
    lines = register(sweep, at="2027-05-21")
    assert [(line["reference"], line["rows"], line["seconds"] < 60) for line in lines] == [
        ("T-1", 1, True), ("T-2", 2, True)]
    assert register(sweep, "--quarter", "2027Q1", at="2027-05-21") == lines[:1]


def test_no_repeat_resets_the_clock_of_an_unfinished_request(sweep, people):
    people.erase("--reference", "T-1", 5, at="2027-01-10 10:00").expect(3)

    later = people.erase("--reference", "T-2", "--received", "2027-01-15", 5, at="2027-01-20")
    earlier = people.erase("--no-wait", "--received", "2027-01-03", 5, at="2027-01-21")

    assert later.json["received_at"].startswith("2027-01-10")
    earlier.expect(0, state="accepted", received_at="2027-01-03T00:00:00Z", reference="T-1")
    assert register(sweep, at="2027-01-22")[0]["further_references"] == ["T-2"]


@pytest.mark.parametrize("point", ["before", "after"])
def test_the_rows_of_a_killed_attempt_are_on_the_receipt_once(sweep, people, gated, point):
    work = gated("erase", GONE, OTHER).until(lambda call: call.erases)
    if point == "after":
        work.until(lambda call: "WITH filed" in call.text)
    work.kill()
    assert people.left() == ({HELD} if point == "after" else {HELD, GONE, OTHER})

    served = sweep.run("--requests").expect(0).json["requests"]

    assert len(served) == 2
    for item in served:
        receipt = people.status(item["request"]).expect(0, rows=1)
        assert receipt.target("notes")["result"] == "erased"


def test_a_failed_request_is_retried_without_its_key_being_given(sweep, people, ledger):
    people.app.execute("ALTER TABLE notes RENAME TO away")
    request = people.erase(GONE).expect(1, state="failed").json["request"]
    assert f"erase --retry {request}" in sweep.command("status").stdout
    people.app.execute("ALTER TABLE away RENAME TO notes")

    people.erase("--retry", request).expect(0, state="verified", rows=1)
    people.erase("--retry", request).expect(0, state="verified", rows=0)

    assert ledger.column("SELECT sealed_key FROM requests") == [None]
    assert people.left() == {HELD, OTHER}


def test_a_retry_does_not_take_a_newcomer_who_has_the_failed_requests_key(sweep, people):
    people.app.execute("ALTER TABLE notes RENAME TO away")
    request = people.erase("--living", 100).expect(1, state="failed").json["request"]
    people.app.execute("ALTER TABLE away RENAME TO notes; DELETE FROM users WHERE id = 100")
    sweep.run().expect(0)
    people.app.insert("users", [100])
    people.app.insert("notes", [100])

    people.erase("--retry", request).expect(3, state="blocked", rows=0)

    assert people.app.count("notes", "user_id = 100")


def test_a_retry_neither_hurries_a_cooling_off_nor_revives_a_cancellation(sweep, people):
    request = people.erase("--after", "7d", GONE).json["request"]

    assert "not yet due" in people.erase("--retry", request).expect(2).stderr
    people.erase("--cancel", request).expect(0)
    assert "cancelled" in people.erase("--retry", request).expect(2).stderr
    people.erase("--retry", "req-0").expect(2)
    people.erase("--retry", request, GONE).expect(2)

    assert GONE in people.left()


def test_the_receipt_names_each_catalog_and_the_targets_that_were_dropped(sweep, people):
    people.add("logs", "user_id integer", [1, GONE], by("logs"))
    people.add("bills", "user_id integer", [1, GONE], by("bills"))
    side = sweep.sqlite("side")
    sweep.store("side", side.store(by("missing")))
    request = people.erase(GONE).expect(1, rows=3).json["request"]

    del sweep.catalog["stores"]["side"], people.store["targets"][1]
    people.store["targets"][1].update(action="retain", reason="tax")
    people.erase("--retry", request).expect(0, state="verified", rows=0)

    receipt = people.status(request).expect(0, rows=3).json
    assert {(line["target"], line["rows"]) for line in receipt["dropped_targets"]} == {
        ("missing", 0), ("logs", 1), ("bills", 1)}
    assert len(receipt["catalogs"]) == 2 and receipt["catalog"] == receipt["catalogs"][0]
    text = sweep.command("status", request).stdout
    assert "side.missing.user_id" in text and all(name in text for name in receipt["catalogs"])


def test_a_target_that_was_dropped_during_the_cooling_off_is_listed(sweep, people):
    people.add("logs", "user_id integer", [1, GONE], by("logs"))
    request = people.erase("--after", "1d", GONE).json["request"]
    del people.store["targets"][1]

    waiting = people.status(request).json
    sweep.run("--requests", at=timedelta(days=2)).expect(0)
    done = people.status(request).expect(0, state="verified").json

    for receipt in waiting, done:
        assert [line["target"] for line in receipt["dropped_targets"]] == ["logs"]


def test_gaps_are_those_of_the_open_stores_and_the_last_nights_elsewhere(sweep, people):
    sweep.store("side", sweep.sqlite("side").create("clicks", "user_id integer", [GONE]).store())
    sweep.run().expect(0)
    people.app.create("likes", "user_id integer", [GONE])

    def gaps(result):
        return {gap["target"] for gap in result.json["gaps"]}

    assert gaps(people.erase("--no-wait", GONE)) == {"clicks"}
    assert gaps(done := people.erase(GONE).expect(0, state="verified")) == {"clicks", "likes"}
    assert gaps(people.status(done.json["request"])) == {"clicks", "likes"}
    assert "app.likes.user_id" in sweep.command("erase", GONE).stdout


def test_the_receipt_can_be_sent_as_it_is(sweep, people):
    sweep.catalog["backups"] = [{"name": "nightly", "retention": "30d"}]
    people.store["owner"] = "platform team"
    people.add("bills", "user_id integer", [GONE, GONE],
               by("bills", action="retain", reason="tax records"))
    request = people.erase("--reference", "T-9", GONE, at="2027-03-01 12:00").json["request"]

    text = sweep.command("status", request, at="2027-03-02").expect(0).stdout

    for said in "T-9", "2 rows: tax records", "copies of erased rows until 2027-03-31":
        assert said in text
    for private in "@", "platform team", "orphan-sweep", str(sweep.folder), f" {GONE}":
        assert private not in text
    assert "@" in sweep.command("status", "-v", request).stdout


@pytest.mark.parametrize("given, meant", [
    ("2026-12-01", "2026-12-01T00:00:00Z"), (" 2026-12-01\n", "2026-12-01T00:00:00Z"),
    ("2026-12-01T09:30Z", "2026-12-01T09:30:00Z"), ("2024-02-29", "2024-02-29T00:00:00Z"),
    ("2026-12-01 00:30:15.25+01:00", "2026-11-30T23:30:15Z"),
    ("2026-12-01T20:00:00-0500", "2026-12-02T01:00:00Z")])
def test_received_takes_an_iso_date(people, given, meant):
    accepted = people.erase("--no-wait", "--received", given, GONE, at="2027-01-01")
    accepted.expect(0, received_at=meant)


@pytest.mark.parametrize("given, cause", [
    ("01/02/2026", "ambiguous"), ("1.2.26", "ambiguous"), ("26-12-01", "ambiguous"),
    ("2026-12-01T09:30", "no zone"), ("2027-01-02", "future"), ("2026-02-30", "does not exist"),
    ("2026-1-5", "ISO"), ("yesterday", "ISO"), ("2026-12-01T25:00Z", "ISO"), ("2026-12-01x", "ISO"),
    ("1900-01-01", "1970"), ("2026-12-01T09:30+99:00", "ISO")])
def test_a_future_or_unclear_date_is_refused_with_the_cause(sweep, people, given, cause):
    assert cause in people.erase("--received", given, GONE, at="2027-01-01").expect(2).stderr
    assert GONE in people.left() and not sweep.ledger_path.exists()


@pytest.mark.parametrize("text", ['=cmd|"/c calc"!A0', "<script>alert(1)</script>", 'a,"b"\r\nc',
                                  "'; DROP TABLE requests; --", "Zoë \x1b[2J"])
def test_a_reference_and_a_reason_stay_text(sweep, people, ledger, text):
    request = people.erase("--no-wait", "--reference", text, GONE).json["request"]
    people.hold(HELD, reason=text)

    assert register(sweep)[0]["reference"] == text
    assert people.status().json["legal_holds"][0]["reason"] == text
    table = sweep.command("report", "--requests", "--format", "csv").stdout
    [line] = csv.DictReader(io.StringIO(table, newline=""))
    assert line["reference"] == "'" * text.startswith("=") + text
    for words in ["report", "--format", "html"], ["report", "--requests", "--format", "html"]:
        assert "<script" not in sweep.command(*words).expect(0).stdout
    for words in ["status"], ["status", request], ["report"], ["report", "--requests"]:
        assert "\x1b" not in sweep.command(*words).expect(0).stdout


def test_a_deadline_is_near_then_overdue_then_missed(sweep, people, new_proxy):
    hook = new_proxy()
    sweep.catalog.update(deadline="30d", notify={"url": hook.url}, metrics_file="sweep.prom")
    request = people.erase("--received", "2027-01-01", 5, at="2027-01-05").expect(3).json["request"]

    def timeliness(at, status):
        return people.status(at=at).expect(status).json["requests"][0]["timeliness"]

    assert timeliness("2027-01-20", 0) == "timely"
    assert timeliness("2027-01-25", 0) == "near"
    assert "near its deadline" in sweep.command("status", "-q", at="2027-01-25").stdout
    sweep.run(at="2027-01-30 04:00").expect(0)
    assert not hook.requests
    assert timeliness("2027-02-01", 1) == "overdue"
    for at in "2027-02-01 04:00", "2027-02-01 09:00", "2027-02-02 04:00":
        sweep.run(at=at).expect(0)
    assert [post.json()["overdue_requests"] for post in hook.requests] == [[request]] * 2
    assert "overdue: 1" in hook.requests[0].json()["text"]
    assert 'overdue_requests{sweep="orphan-sweep"} 1' in (sweep.folder / "sweep.prom").read_text()

    people.app.execute("DELETE FROM users WHERE id = 5")
    sweep.run("--requests", at="2027-02-03 09:00").expect(0)
    people.status(at="2027-02-04").expect(0, requests=[])
    assert register(sweep, at="2027-02-04")[0]["timeliness"] == "late"


def test_a_failed_erase_tells_the_webhook_and_the_metrics_at_once(sweep, people, new_proxy):
    hook = new_proxy()
    sweep.catalog.update(notify={"url": hook.url}, metrics_file="sweep.prom")
    sweep.store("shop", sweep.sqlite("shop").create("other", "id integer").store(
        by("missing"), owner="shop team"))

    request = people.erase(GONE).expect(1, state="failed").json["request"]

    [post] = hook.requests
    assert (post.json()["failed_requests"], post.json()["owners"]) == ([request], ["shop team"])
    assert request in post.json()["text"] and "blocks" not in post.json()
    assert 'state="failed"} 1' in (sweep.folder / "sweep.prom").read_text()


def test_no_wait_needs_neither_store_nor_truth_and_a_burst_goes_in_one_batch(sweep, people, ledger):
    keys = range(200, 1200)
    people.app.insert("notes", keys)
    away = people.app.path.rename(sweep.folder / "away")
    people.erase("--no-wait", "--living", "-", stdin="\n".join(map(str, keys))).expect(0)
    away.rename(people.app.path)

    result = sweep.run("--requests").expect(0, state="served")

    assert [item["state"] for item in result.json["requests"]] == ["verified"] * len(keys)
    assert people.left() == {HELD, GONE, OTHER}
    assert ledger.count("evidence", "kind = 'intent'") == 1
    assert len(register(sweep)) == len(keys)
    people.status("--max-age", "1d").expect(1, runs=[])


def test_frequent_runs_for_requests_neither_fail_one_nor_fill_the_evidence(sweep, people):
    people.store.update(timeout="10ms", retries=0)
    sweep.subject(sweep.sqlite("truth").create("users", "id integer", PEOPLE).truth("users"),
                  "user", "integer")
    people.erase("--no-wait", GONE, 5).expect(0)
    with closing(people.app.connect()) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        for _ in range(7):
            assert sweep.run("--requests").status
    sweep.run("--requests").expect(0)
    entries = sweep.ledger.count("evidence")

    sweep.run("--requests").expect(0, requests=[])

    assert people.left() == {HELD, OTHER} and sweep.ledger.count("evidence") == entries
    assert people.app.values("notes", "user_id") >= set(PEOPLE)


def test_a_run_for_requests_obeys_a_pause_and_takes_no_option_of_a_sweep(sweep, people):
    people.erase("--no-wait", GONE).expect(0)
    sweep.command("pause", "--reason", "a restore").expect(0)

    assert sweep.run("--requests").expect(3).guards == {"paused"}
    sweep.run("--requests", "--dry-run").expect(2)

    assert GONE in people.left()


def test_find_says_when_by_what_and_where_someone_was_erased(sweep, people, ledger):
    sweep.catalog["backups"] = [{"name": "nightly", "stores": ["side"], "retention": "10d"}]
    side = sweep.sqlite("side").create("notes", "user_id integer", [1, GONE])
    sweep.store("side", side.store(by("notes")))
    run = sweep.run(at="2027-01-05 04:00").expect(0).json["run"]
    side.insert("notes", [GONE])
    requests = people.erase(GONE, 900, at="2027-02-01 09:00").expect(0).json_lines

    twice, rowless, never = sweep.command("find", "--json", GONE, 900, 901).expect(0).json_lines

    night, request = twice["erasures"]
    assert (night["run"], night["origin"], night["stores"]) == (run, "sweep", ["side", "app"])
    assert night["restorable_until"].startswith("2027-01-15")
    assert (request["request"], request["stores"]) == (requests[0]["request"], ["side"])
    assert twice["erased_at"] == request["at"] and request["at"].startswith("2027-02-01")
    assert rowless["erasures"][0]["stores"] == [] and rowless["erased_at"]
    assert (never["erased_at"], never["erasures"]) == (None, [])


def test_find_without_the_ledger_does_not_say_never(sweep, people):
    sweep.run().expect(0)
    (sweep.folder / "ledger.db.secret").unlink()

    found = sweep.command("find", "--json", GONE).expect(0).json

    assert "erased_at" not in found and "erasures" not in json.dumps(found)
