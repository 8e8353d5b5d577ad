"""One verified run a day, one run at a time, and none while paused."""
import pytest

from support import proxy
from support.basic_setup import GONE, confirms, evidence


def claims(sweep):
    return sweep.ledger.rows("SELECT job, day, state FROM cron_idempotency_claims ORDER BY 1, 2")


def test_a_retry_on_the_same_day_contacts_nothing(sweep, setup, api):
    sweep.run(at="2027-03-01 04:00").expect(0, state="verified")
    api.requests.clear()
    setup.app.path.unlink()
    sweep.run(at="2027-03-02 03:50").expect(0, state="skipped", rows=0)
    assert api.requests == []
    assert claims(sweep) == [("orphan-sweep", "2027-03-01", "verified")]


@pytest.mark.parametrize("day_starts, first, second, state", [
    ("04:00", "01 04:09", "02 03:56", "verified"),
    ("04:00", "01 03:56", "01 04:01", "skipped"),
    ("04:00", "01 03:54", "01 04:00", "verified"),
    ("04:00", "01 23:59", "02 00:01", "skipped"),
    ("00:00", "01 12:00", "01 23:56", "verified"),
    ("22:30", "01 22:30", "02 04:00", "skipped")])
def test_a_day_begins_five_minutes_before_day_starts_in_utc(sweep, setup, day_starts, first, second,
                                                            state):
    sweep.catalog["day_starts"] = day_starts
    sweep.run(at=f"2027-03-{first}", env={"TZ": "Asia/Tokyo"}).expect(0, state="verified")
    sweep.run(at=f"2027-03-{second}", env={"TZ": "America/Denver"}).expect(0, state=state)


def test_force_sweeps_again_under_the_same_claim(sweep, setup):
    sweep.run().expect(0)
    setup.app.insert("activity", GONE[:1])
    sweep.run("--force").expect(0, state="verified", rows=1)
    assert len(claims(sweep)) == 1


def test_a_forced_run_that_fails_reopens_the_claim(sweep, setup):
    sweep.run().expect(0)
    setup.app.execute("ALTER TABLE activity RENAME TO away")
    sweep.run("--force").expect(1)
    setup.app.execute("ALTER TABLE away RENAME TO activity")
    sweep.run().expect(0, state="verified")


def test_only_sweeps_one_store_and_does_not_finish_the_claim(sweep, setup):
    other = setup.add_store("other")
    sweep.run("--only", "other").expect(0, rows=5)
    assert setup.untouched() and other.count("activity") == 200
    sweep.run().expect(0, state="verified", rows=5)
    assert "other" in sweep.run("--force", "--only", "othr").expect(2).stderr


def test_a_retry_takes_up_only_the_unfinished_stores(sweep, setup):
    other = setup.add_store("other")
    other.execute("ALTER TABLE activity RENAME TO away")
    sweep.run().expect(1, state="partial", rows=5)
    other.execute("ALTER TABLE away RENAME TO activity")
    setup.app.path.unlink()
    result = sweep.run().expect(0, state="verified", rows=5)
    assert result.target("activity", "app")["state"] == "skipped"
    sweep.run().expect(0, state="skipped")


def test_a_retry_sweeps_a_finished_store_that_has_gained_a_target(sweep, setup):
    setup.add_store("other")
    sweep.run("--only", "app").expect(0)
    setup.add_target("likes", setup.app.values("activity") | set(GONE))
    sweep.run().expect(0, state="verified", rows=10)


def test_jobs_that_share_a_ledger_have_their_own_claims(sweep, setup):
    for job in "first", "second":
        sweep.catalog["job"] = job
        sweep.run().expect(0, state="verified")
    assert [claim[0] for claim in claims(sweep)] == ["first", "second"]


def test_a_second_run_is_busy_even_with_force_but_a_dry_run_is_not(sweep, setup, api):
    others = []
    api.inject(proxy.before(lambda: others.extend(
        sweep.run(*options) for options in ([], ["--force"], ["--dry-run"]))), confirms, times=1)
    sweep.run().expect(0, rows=5)
    assert [(other.status, other.json["state"]) for other in others] \
        == [(4, "busy"), (4, "busy"), (0, "planned")]


def test_a_run_that_has_lost_its_lease_starts_no_batch(sweep, setup, api):
    api.inject(proxy.before(lambda: sweep.ledger.execute("DELETE FROM leases")), confirms, times=1)
    assert "lease" in sweep.run().expect(1).stderr
    assert setup.untouched()


def test_a_pause_blocks_every_run_until_resume(sweep, setup):
    sweep.command("pause", "--reason", "restoring Friday's backup").expect(0)
    for options in [], ["--force"], ["--dry-run"]:
        result = sweep.run(*options).expect(3, state="blocked")
        assert result.guards == {"paused"} and "restoring Friday's backup" in result.stdout
    assert setup.untouched()
    sweep.command("resume").expect(0)
    sweep.run().expect(0, rows=5)
    assert [entry["reason"] for entry in evidence(sweep, "pause")] == ["restoring Friday's backup"]
    assert len(evidence(sweep, "resume")) == 1


def test_a_pause_beats_a_finished_claim(sweep, setup):
    sweep.run().expect(0)
    sweep.command("pause", "--reason", "restore").expect(0)
    sweep.run().expect(3, state="blocked")


def test_a_pause_stops_a_run_that_is_under_way(sweep, setup, api):
    api.inject(proxy.before(lambda: sweep.command("pause", "--reason", "restore").expect(0)),
               confirms, times=1)
    assert sweep.run().expect(3).guards == {"paused"}
    assert setup.untouched()


def test_pause_needs_a_reason_but_no_credentials(sweep, setup):
    setup.profile["truth"] = {"type": "postgres", "url": {"env": "UNSET"}, "table": "users",
                              "column": "id"}
    assert "--reason" in sweep.command("pause").expect(2).stderr
    sweep.command("pause", "--reason", "restore", "--json").expect(0, paused=True)
    for _ in range(2):
        sweep.command("resume", "--json").expect(0, paused=False)
