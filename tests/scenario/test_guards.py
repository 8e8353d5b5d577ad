"""Guards act before the first erasure, and an approval releases exactly what was seen."""
from datetime import timedelta

import pytest

from support.basic_setup import GONE, LIVING
from support.keys import uuids

MANY = uuids(30, "many")


def approve(sweep, blocked, **options):
    return sweep.run("--approve", blocked.json["run"], **options)


def test_too_many_orphans_stop_the_whole_kind_until_approved(sweep, setup):
    other = setup.add_store("other", LIVING + GONE[:1])
    setup.profile["guard"] = {"max_subjects": 4}
    blocked = sweep.run().expect(3, state="blocked", orphan_subjects=5, rows=6)
    assert blocked.guards == {"max_subjects"}
    assert f"--approve {blocked.json['run']}" in blocked.json["blocks"][0]["release"]
    assert setup.untouched() and other.count("activity") == 201
    approve(sweep, blocked).expect(0, state="verified", rows=6)
    assert setup.swept()


def test_exactly_max_subjects_pass(sweep, setup):
    setup.profile["guard"] = {"max_subjects": 5}
    sweep.run().expect(0, rows=5)


@pytest.mark.parametrize("orphans, share, status", [(10, 0.01, 0), (11, 0.01, 3), (50, 0.2, 0),
                                                    (51, 0.2, 3)])
def test_the_share_counts_above_ten_orphans(sweep, setup, orphans, share, status):
    setup.app.insert("activity", uuids(orphans - len(GONE), "more"))
    setup.profile["guard"] = {"max_share": share}
    result = sweep.run().expect(status, rows=orphans)
    assert ("max_share" in result.guards) == setup.untouched() == bool(status)


def test_a_truth_that_knows_nobody_in_the_stores_blocks(sweep, setup):
    setup.app.execute("DELETE FROM activity WHERE rowid <= 200")
    blocked = sweep.run().expect(3)
    assert "no_living_key" in blocked.guards and setup.app.count("activity") == 5
    approve(sweep, blocked).expect(0, rows=5)


@pytest.mark.parametrize("setting", ["table", "where", "path"])
def test_a_changed_truth_blocks_every_night_until_approved(sweep, setup, setting):
    sweep.run().expect(0)
    setup.accounts.create("copy", "id text", LIVING[1:])
    copy = sweep.sqlite("copy").create("profiles", "id text", LIVING[1:])
    setup.profile["truth"][setting] = {"table": "copy", "where": "rowid > 1",
                                       "path": str(copy.path)}[setting]
    for day in 1, 2:
        blocked = sweep.run(at=timedelta(days=day)).expect(3)
        assert blocked.guards == {"truth_changed"} and setup.swept()
    approve(sweep, blocked, at=timedelta(days=2)).expect(0, rows=1)
    sweep.run(at=timedelta(days=3)).expect(0, state="verified")


def test_a_new_token_is_no_change_of_truth_but_a_filter_is(sweep, setup, api):
    sweep.run().expect(0)
    (sweep.folder / "key").write_text(setup.profile["truth"]["token"])
    setup.profile["truth"].update(token={"file": "key"}, timeout="20s")
    sweep.run("--force").expect(0)
    setup.profile["truth"]["filter"] = "id=not.is.null"
    assert sweep.run("--force").expect(3).guards == {"truth_changed"}


def test_a_blocked_kind_does_not_stop_another(sweep, setup):
    setup.accounts.create("teams", "id integer", [1, 2])
    sweep.subject(setup.accounts.truth("teams"), kind="team", key="integer")
    setup.store["targets"][0]["subject"] = "profile"
    setup.add_target("boards", [1, 2, 3], "profile_id integer", subject="team")
    setup.profile["guard"] = {"max_subjects": 1}
    sweep.run().expect(3)
    assert setup.untouched() and setup.app.values("boards") == {1, 2}


def test_a_held_target_spares_its_subjects_throughout_that_database_only(sweep, setup):
    setup.add_target("likes", LIVING[:20] + MANY[:11])
    setup.app.insert("activity", MANY[:11])
    other = setup.add_store("other", LIVING + MANY[:11])
    blocked = sweep.run().expect(3, state="blocked")
    assert blocked.guards == {"target_share"} and blocked.target("likes")["state"] == "blocked"
    assert setup.app.values("activity") == {*LIVING, *MANY[:11]} and setup.app.count("likes") == 31
    assert other.values("activity") == set(LIVING)
    approve(sweep, blocked).expect(0, rows=22)
    assert setup.swept()


def test_a_column_that_never_showed_a_living_key_is_held_until_approved_once(sweep, setup):
    setup.add_target("orders", MANY[:3])
    blocked = sweep.run().expect(3)
    assert blocked.guards == {"target_unproven"}
    assert setup.swept() and setup.app.count("orders") == 3
    approve(sweep, blocked).expect(0, rows=3)
    setup.app.insert("orders", MANY[3:5])
    sweep.run(at=timedelta(days=30)).expect(0, rows=2)


def test_a_column_that_once_showed_a_living_key_stays_trusted(sweep, setup):
    setup.add_target("orders", LIVING[:1])
    sweep.run().expect(0)
    setup.accounts.execute(f"DELETE FROM profiles WHERE id = '{LIVING[0]}'")
    sweep.run(at=timedelta(days=1)).expect(0, rows=2)


def test_trust_does_not_pass_to_another_column(sweep, setup):
    setup.add_target("orders", [(LIVING[0], MANY[0])], "profile_id text, id text")
    sweep.run().expect(0)
    setup.store["targets"][1]["column"] = "id"
    assert sweep.run("--force").expect(3).guards == {"target_unproven"}


def test_empty_and_retained_targets_alarm_no_guard(sweep, setup):
    setup.add_target("drafts", [])
    setup.add_target("invoices", MANY, action="retain", reason="tax records")
    setup.profile["guard"] = {"max_subjects": 5}
    sweep.run().expect(0, state="verified", orphan_subjects=5, rows=5)
    assert setup.app.count("invoices") == 30


def test_store_by_store_runs_are_judged_as_one_day(sweep, setup):
    other = setup.add_store("other", LIVING + MANY[:4])
    setup.profile["guard"] = {"max_subjects": 8}
    sweep.run("--only", "app").expect(0, rows=5)
    assert sweep.run("--only", "other").expect(3).guards == {"max_subjects"}
    assert other.count("activity") == 204


@pytest.mark.parametrize("action", ["ON DELETE CASCADE", "ON DELETE RESTRICT", ""])
def test_a_foreign_key_that_no_target_covers_holds_beyond_approval(sweep, setup, action):
    setup.add_target("posts", list(enumerate(LIVING + GONE)),
                     "id integer PRIMARY KEY, profile_id text")
    setup.app.create("replies", f"post_id integer REFERENCES posts {action}", [0, 200])
    blocked = sweep.run().expect(3)
    assert blocked.guards == {"foreign_key"} and "replies" in blocked.json["blocks"][0]["release"]
    assert approve(sweep, blocked).status in (2, 3)
    assert setup.app.values("activity") == setup.app.values("posts") == {*LIVING, GONE[0]}
    setup.store["targets"].append({"table": "replies", "column": "post_id",
                                   "via": {"table": "posts", "column": "id"}})
    sweep.run().expect(0, rows=3)
    assert setup.app.values("replies", "post_id") == {0}


@pytest.mark.parametrize("author, settings", [
    (LIVING[0], {}), (GONE[0], {"action": "retain", "reason": "evidence"})],
    ids=["a living person's", "a retained one"])
def test_a_reply_that_must_stay_holds_the_post(sweep, setup, author, settings):
    setup.add_target("posts", list(enumerate(LIVING + GONE)),
                     "id integer PRIMARY KEY, profile_id text")
    setup.add_target("replies", [(200, author), (0, LIVING[1])],
                     "post_id integer REFERENCES posts ON DELETE CASCADE, profile_id text",
                     **settings)
    setup.store["targets"].append({"table": "replies", "column": "post_id",
                                   "via": {"table": "posts", "column": "id"}})
    assert sweep.run().expect(3).guards == {"reaches_others"}
    assert setup.app.count("replies") == 2 and setup.app.values("posts") == {*LIVING, GONE[0]}


def test_hold_stops_for_review_and_prints_the_command_that_releases(sweep, setup):
    held = sweep.command("run", "--hold").expect(3)
    assert setup.untouched()
    run = held.output.split("--approve ")[1][:len("20270101T040000Z-0000")]
    sweep.run("--approve", run).expect(0, rows=5)


def test_hold_has_nothing_to_stop_without_orphans(sweep, setup):
    setup.accounts.insert("profiles", GONE)
    sweep.run("--hold").expect(0, state="verified")


def test_approved_orphans_are_confirmed_again(sweep, setup):
    held = sweep.run("--hold").expect(3)
    setup.accounts.insert("profiles", GONE[:1])
    approve(sweep, held).expect(0, rows=4)
    assert setup.app.values("activity") == {*LIVING, GONE[0]}


def test_the_guards_still_judge_orphans_that_the_approved_run_did_not_see(sweep, setup):
    held = sweep.run("--hold").expect(3)
    setup.accounts.execute("DELETE FROM profiles WHERE rowid <= 100")
    assert "max_share" in approve(sweep, held).expect(3).guards
    assert setup.app.values("activity") >= set(LIVING)


def test_an_approval_needs_a_known_run_of_the_same_catalog_within_seven_days(sweep, setup):
    setup.profile["guard"] = {"max_subjects": 1}
    blocked = sweep.run().expect(3)
    sweep.run("--approve", "20270101T040000Z-0000").expect(2)
    approve(sweep, blocked, at=timedelta(days=7, minutes=5)).expect(2)
    setup.store["targets"][0]["where"] = "1 = 1"
    approve(sweep, blocked).expect(2)
    assert setup.untouched()
    del setup.store["targets"][0]["where"]
    approve(sweep, blocked, at=timedelta(days=6, hours=23)).expect(0, rows=5)


def test_neither_force_nor_a_retry_lifts_a_guard(sweep, setup):
    setup.profile["guard"] = {"max_subjects": 1}
    for options in ["--dry-run"], [], [], ["--force"]:
        sweep.run(*options).expect(3, state="blocked", rows=5)
    assert setup.untouched()


def test_blocked_wins_over_failed(sweep, setup):
    setup.add_store("other").path.unlink()
    sweep.catalog["stores"]["other"]["retries"] = 0
    assert sweep.run("--hold").expect(3, state="blocked").json["errors"]


def test_what_a_changed_truth_calls_alive_earns_a_column_no_trust(sweep, setup):
    sweep.run().expect(0)
    setup.add_target("orders", MANY[:3])
    setup.accounts.create("others", "id text", LIVING + MANY[:1])
    setup.profile["truth"]["table"] = "others"
    assert sweep.run("--force").expect(3).guards == {"truth_changed"}
    setup.profile["truth"]["table"] = "profiles"
    assert sweep.run().expect(3).guards == {"target_unproven"}
    assert setup.app.count("orders") == 3


def test_an_approved_target_is_still_judged_for_new_orphans(sweep, setup):
    setup.add_target("likes", LIVING[:20] + MANY[:11])
    setup.profile["guard"] = {"max_share": 0.15}
    blocked = sweep.run().expect(3)
    setup.app.insert("likes", MANY[11:22])
    assert approve(sweep, blocked).expect(3).guards == {"target_share"}
    assert setup.app.values("likes") == {*LIVING[:20], *MANY[11:22]}


def test_an_approval_does_not_reach_a_target_that_its_run_found_empty(sweep, setup):
    setup.add_target("orders", [])
    held = sweep.run("--hold").expect(3)
    setup.app.insert("orders", GONE)
    assert approve(sweep, held).expect(3).guards == {"target_unproven"}
    assert setup.app.count("orders") == 5


def test_an_approval_does_not_pass_to_a_truth_at_another_address(sweep, setup, api, new_proxy):
    setup.profile["truth"]["url"] = {"env": "TRUTH"}
    held = sweep.run("--hold", env={"TRUTH": api.url}).expect(3)
    moved = approve(sweep, held, env={"TRUTH": new_proxy(api.url).url}).expect(3)
    assert moved.guards == {"truth_changed"} and setup.untouched()


@pytest.mark.parametrize("scope", [(), ("--only", "app")])
def test_the_printed_command_releases_a_forced_run_on_a_finished_day(sweep, setup, scope):
    sweep.run().expect(0)
    setup.app.insert("activity", GONE)
    [block] = sweep.run("--force", "--hold", *scope).expect(3).json["blocks"]
    sweep.command(*block["release"].split()[1:]).expect(0)
    assert setup.swept()
