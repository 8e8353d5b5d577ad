"""Only a whole reply that holds the canary proves a key absent, and it must do so twice."""
import json
import threading

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, asked, confirms
from support.keys import uuids


def with_body(change):
    return proxy.rewrite(lambda reply: setattr(reply, "body", change(reply.body)))


def with_range(text):
    return proxy.rewrite(lambda reply: reply.headers.update({"content-range": text}))


def with_rows(change):
    """Changes the rows, and keeps the count in step."""
    def apply(reply):
        rows = change(reply.json())
        reply.body = json.dumps(rows).encode()
        reply.headers["content-range"] = f"0-{len(rows) - 1}/{len(rows)}" if rows else "*/0"
    return proxy.rewrite(apply)


SPOILT_REPLIES = {
    **{f"status {code}": proxy.status(code, []) for code in (401, 402, 404, 500, 503, 540, 544)},
    "an error with the right rows": proxy.rewrite(lambda reply: setattr(reply, "status", 500)),
    "no content": proxy.status(204),
    "HTML": proxy.html(),
    "cut short": proxy.cut_body(),
    "hung up": proxy.hang_up(),
    "empty body": with_body(lambda body: b""),
    "null": with_body(lambda body: b"null"),
    "an object": with_body(lambda body: b'{"data": ' + body + b"}"),
    "unclosed": with_body(lambda body: body.rstrip()[:-1]),
    "trailing text": with_body(lambda body: body + b"[]"),
    "deeply nested": with_body(lambda body: b"[" * 5000 + b"]" * 5000),
    "over 16 MiB": with_body(lambda body: body + b" " * 2**24),
    "no count": proxy.rewrite(lambda reply: reply.headers.pop("content-range")),
    "unknown count": with_range("0-0/*"),
    "higher count": with_range("0-0/999"),
    "lower count": with_range("*/0"),
    "no canary": with_rows(lambda rows: []),
    "an id not asked for": with_rows(lambda rows: rows + [{"id": uuids(1, "stranger")[0]}]),
    "a row without an id": with_rows(lambda rows: rows + [{}]),
    "a null id": with_rows(lambda rows: rows + [{"id": None}]),
    "another column": with_body(lambda body: body.replace(b'"id"', b'"ID"')),
    "a repeated name": with_body(lambda body: body.replace(b"}", b',"id":"x"}')),
    "a NUL in an id": with_body(lambda body: body.replace(b'"}', b'\\u0000x"}')),
    "bad UTF-8": with_body(lambda body: body.replace(b"}", b',"x":"\xff"}')),
}


@pytest.mark.parametrize("when", [asked, confirms])
def test_a_reply_short_of_whole_erases_nothing(sweep, setup, api, when):
    for name, fault in SPOILT_REPLIES.items():
        api.heal()
        api.inject(fault, when)
        result = sweep.run()
        assert result.status in (1, 3), (name, result)
        assert result.json["errors"] or result.json["blocks"], name
        assert setup.untouched(), name
        assert not any(key in result.output for key in LIVING + GONE), name
    api.heal()
    sweep.run().expect(0, rows=5)


def test_a_stranger_in_every_reply_is_no_spelling_of_a_text_key(sweep, setup, api):
    setup.accounts.execute("ALTER TABLE profiles ALTER id TYPE text")
    setup.profile["key"] = "text"
    api.inject(with_rows(lambda rows: rows + [{"id": "stranger"}]), lambda r: "in.(" in r.path)
    assert "not asked for" in sweep.run().expect(1, state="failed").stderr
    assert setup.untouched()


def test_a_reply_that_comes_too_late_erases_nothing(sweep, setup, api):
    setup.profile["truth"]["timeout"] = "1s"
    given_up = threading.Event()
    api.inject(proxy.before(given_up.wait), asked)
    sweep.run().expect(1, state="failed")
    given_up.set()
    assert setup.untouched()


@pytest.mark.parametrize("code", [301, 302, 307])
def test_a_redirect_is_not_followed(sweep, setup, api, new_proxy, code):
    elsewhere = new_proxy()
    api.inject(proxy.redirect(elsewhere.url, code))
    sweep.run().expect(1, state="failed")
    assert setup.untouched() and elsewhere.requests == []


def test_every_request_carries_a_living_key_and_orphans_are_asked_twice(sweep, setup, api):
    sweep.run().expect(0, rows=5)
    questions = [set(keys) for keys in map(asked, api.requests) if keys]
    assert all(question & set(LIVING) for question in questions)
    assert [sum(key in question for question in questions) for key in GONE] == [2] * 5
    assert confirms(api.requests[-1])


def test_each_store_has_its_own_confirmation(sweep, setup, api):
    other = setup.add_store("other")
    api.inject(proxy.before(lambda: setup.accounts.insert("profiles", GONE[:1])), confirms,
               skip=1, times=1)
    sweep.run().expect(0, rows=9)
    assert setup.swept() and other.values("activity") == {*LIVING, GONE[0]}


def test_a_subject_who_comes_alive_before_the_batch_is_spared(sweep, setup, api):
    api.inject(proxy.before(lambda: setup.accounts.insert("profiles", GONE[:2])), confirms, times=1)
    result = sweep.run().expect(0, state="verified", rows=3)
    assert result.json["spared"]["came_alive"] == 2
    assert setup.app.values("activity") == {*LIVING, *GONE[:2]}


def test_a_key_that_one_reply_wrongly_leaves_out_is_saved_by_the_second(sweep, setup, api):
    victim = sorted(LIVING)[100]
    api.inject(with_rows(lambda rows: [row for row in rows if row["id"] != victim]),
               lambda request: victim in asked(request), times=1)
    sweep.run().expect(0, rows=5)
    assert setup.swept()


def test_a_reply_with_living_keys_but_no_canary_proves_nothing(sweep, setup, api):
    def lose_the_canary(request):
        canary = asked(request)[-1]
        return with_rows(lambda rows: [row for row in rows if row["id"] != canary])(request)

    api.inject(lose_the_canary, lambda request: asked(request) and not confirms(request))
    assert sweep.run().expect(3, state="blocked").guards == {"truth"}
    assert setup.untouched()


def test_a_canary_whose_owner_has_just_left_is_replaced(sweep, setup, api):
    def leave(request):
        [canary] = set(asked(request)) - set(GONE)
        setup.accounts.execute(f"DELETE FROM profiles WHERE id = '{canary}'")
        return request.forward()

    api.inject(leave, confirms, times=1)
    sweep.run().expect(0, rows=5)
    assert setup.swept()


def test_a_truth_that_loses_every_canary_blocks_beyond_approval(sweep, setup, api):
    held = sweep.run("--hold").expect(3).json["run"]
    api.inject(with_rows(lambda rows: []), asked)
    assert "truth" in sweep.run("--approve", held).expect(3, state="blocked").guards
    assert setup.untouched()


def test_an_empty_truth_blocks_beyond_approval(sweep, setup):
    held = sweep.run("--hold").expect(3).json["run"]
    setup.accounts.execute("DELETE FROM profiles")
    for options in [], ["--dry-run"], ["--force", "--approve", held]:
        assert sweep.run(*options).expect(3, state="blocked").guards == {"truth"}
    assert setup.untouched()


def test_grace_waits_for_an_absence_seen_long_enough_ago(sweep, setup):
    setup.profile["grace"] = "36h"
    for day in "01", "02":
        result = sweep.run(at=f"2027-03-{day} 04:00").expect(0, state="verified", rows=0)
        assert result.json["spared"]["grace"] == 5 and setup.untouched()
    sweep.run(at="2027-03-03 04:00").expect(0, rows=5)
    assert setup.swept()


def test_grace_starts_again_for_a_key_that_was_alive_in_between(sweep, setup):
    setup.profile["grace"] = "36h"
    sweep.run(at="2027-03-01 04:00").expect(0, rows=0)
    setup.accounts.insert("profiles", GONE[:1])
    sweep.run(at="2027-03-02 04:00").expect(0, rows=0)
    setup.accounts.execute(f"DELETE FROM profiles WHERE id = '{GONE[0]}'")
    sweep.run(at="2027-03-03 04:00").expect(0, rows=4)
    assert setup.app.values("activity") == {*LIVING, GONE[0]}
    sweep.run(at="2027-03-05 04:00").expect(0, rows=1)


def test_grace_starts_again_also_on_a_night_when_another_store_fails(sweep, setup):
    other = setup.add_store("other")
    setup.profile["grace"] = "36h"
    sweep.run(at="2027-03-01 04:00").expect(0, rows=0)
    setup.accounts.insert("profiles", GONE[:1])
    other.execute("ALTER TABLE activity RENAME TO away")
    sweep.run(at="2027-03-02 04:00").expect(1, rows=0)
    other.execute("ALTER TABLE away RENAME TO activity")
    setup.accounts.execute(f"DELETE FROM profiles WHERE id = '{GONE[0]}'")
    sweep.run(at="2027-03-03 04:00").expect(0, rows=8)
    assert setup.app.values("activity") == {*LIVING, GONE[0]}


def test_grace_starts_again_for_a_key_that_had_no_rows_in_between(sweep, setup, ledger):
    setup.profile["grace"] = "36h"
    sweep.run(at="2027-03-01 04:00").expect(0, rows=0)
    setup.app.execute(f"DELETE FROM activity WHERE profile_id = '{GONE[0]}'")
    sweep.run(at="2027-03-02 04:00").expect(0, rows=0)
    setup.app.insert("activity", GONE[:1])
    sweep.run(at="2027-03-03 04:00").expect(0, rows=4)
    assert setup.app.values("activity") == {*LIVING, GONE[0]}


def test_a_dry_run_does_not_start_the_grace(sweep, setup):
    setup.profile["grace"] = "1h"
    sweep.run("--dry-run", at="2027-03-01 04:00").expect(0, rows=0)
    sweep.run(at="2027-03-02 04:00").expect(0, rows=0)


def test_a_sql_truths_where_leaves_out_the_soft_deleted(sweep, setup):
    setup.accounts.execute("ALTER TABLE profiles ADD deleted_at text")
    setup.accounts.insert("profiles", [(key, "2027-01-01") for key in GONE])
    setup.profile["truth"]["where"] = "deleted_at IS NULL"
    sweep.run().expect(0, rows=5)
    assert setup.swept()


@pytest.mark.parametrize("setting", ["column", "table", "path"])
def test_a_misspelt_sqlite_truth_erases_nothing(sweep, setup, setting):
    setup.profile["truth"][setting] += "x"
    result = sweep.run().expect(1, state="failed")
    assert setup.profile["truth"][setting] in result.stderr
    assert setup.untouched() and not (sweep.folder / "accounts.dbx").exists()


def test_a_failed_truth_that_recovers_erases_nothing_that_night(sweep, setup, api):
    api.inject(proxy.status(500), lambda request: GONE[0] in asked(request), times=1)
    sweep.run().expect(1, state="failed", orphan_subjects=0)
    assert setup.untouched()


def test_who_comes_alive_for_a_moment_is_spared_in_every_later_store(sweep, setup, api):
    other = setup.add_store("other")
    api.inject(with_rows(lambda rows: rows + [{"id": GONE[0]}]), confirms, times=1)
    sweep.run().expect(0, rows=8)
    assert setup.app.values("activity") == other.values("activity") == {*LIVING, GONE[0]}


def test_grace_starts_again_for_a_key_that_was_alive_at_its_confirmation(sweep, setup, api):
    setup.profile["grace"] = "36h"
    sweep.run(at="2027-03-01 04:00").expect(0, rows=0)
    api.inject(with_rows(lambda rows: rows + [{"id": GONE[0]}]), confirms, times=1)
    sweep.run(at="2027-03-03 04:00").expect(0, rows=4)
    sweep.run(at="2027-03-04 04:00").expect(0, rows=0)
