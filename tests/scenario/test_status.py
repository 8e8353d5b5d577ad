"""What `status` tells, and what it says to do next."""
import shlex
import signal

from support import proxy
from support.basic_setup import GONE, LIVING, confirms
from support.ledger import contents


def status(sweep, *arguments, **options):
    return sweep.command("status", "--json", *arguments, **options)


def attention(sweep):
    return status(sweep).expect(0).json["attention"]


def test_a_good_night_needs_nobody(sweep, setup, ledger):
    run = sweep.run().expect(0).json
    before = contents(ledger)

    result = status(sweep).expect(0, last_verified_run=run["run"], attention=[], requests=[])

    [shown] = result.json["runs"]
    assert (shown["state"], shown["rows"], shown["head"]) == ("verified", 5, run["head"])
    assert run["run"] in sweep.command("status").stdout
    assert sweep.command("status", "-q").output == ""
    assert contents(ledger) == before


def test_max_age_counts_only_verified_full_sweeps(sweep, setup, ledger):
    status(sweep, "--max-age", "26h").expect(1, too_old=True)
    sweep.run(at="2027-01-01 04:00").expect(0)
    sweep.run("--only", "app", at="2027-01-02 04:00").expect(0)
    sweep.command("replay", at="2027-01-02 05:00").expect(0)

    status(sweep, "--max-age", "26h", at="2027-01-02 05:58").expect(0)
    late = sweep.command("status", "-q", "--max-age", "26h", at="2027-01-02 06:02").expect(1)
    assert "1d 2h ago" in late.stdout
    status(sweep, at="2027-03-01 00:00").expect(0)


def test_the_command_shown_for_a_held_run_releases_it(sweep, setup):
    sweep.run("--hold").expect(3)

    [held] = attention(sweep)

    words = shlex.split(held["next"][held["next"].index("orphan-sweep "):])
    sweep.command(*words[1:]).expect(0)
    assert setup.swept() and attention(sweep) == []


def test_a_pause_shows_until_it_ends(sweep, setup):
    sweep.command("pause", "--reason", "a \x1b[2Jrestore").expect(0)
    sweep.run().expect(3)

    assert [item["next"] for item in attention(sweep)] == ["orphan-sweep resume"]
    assert "\x1b" not in sweep.command("status").stdout
    sweep.command("resume").expect(0)
    assert attention(sweep) == []


def test_a_failed_store_is_shown_with_its_owner_until_a_full_run_passes(sweep, setup):
    other = setup.add_store("other", owner="ops team")
    away = other.path.rename(sweep.folder / "away")
    sweep.run().expect(1)
    sweep.run("--only", "app").expect(0)

    [failed] = attention(sweep)
    assert '"other" (owner: ops team)' in failed["problem"]
    away.rename(other.path)
    sweep.run().expect(0)
    assert attention(sweep) == []


def test_a_killed_run_is_unfinished_and_later_interrupted(sweep, setup, api):
    api.inject(proxy.before(lambda: killed.process.kill()), confirms, times=1)
    killed = sweep.start("run")
    assert killed.wait().status == -signal.SIGKILL

    [run] = status(sweep).json["runs"]
    status(sweep, run["run"]).expect(0, state="unfinished", ended_at=None)
    assert [item["next"] for item in attention(sweep)] == ["orphan-sweep run"]
    sweep.run().expect(0)
    assert [run["state"] for run in status(sweep).json["runs"]] == ["verified", "interrupted"]


def test_one_run_is_shown_in_full(sweep, setup, ledger):
    sweep.catalog["backups"] = [{"name": "dump", "retention": "7d"}]
    run = sweep.run(at="2027-01-01 04:00").expect(0).json

    shown = status(sweep, run["run"]).expect(
        0, **{name: run[name] for name in ("state", "rows", "targets", "head")}).json

    [batch] = shown["batches"]
    assert (batch["store"], batch["rows"], batch["restorable_until"][:10]) \
        == ("app", 5, "2027-01-08")
    text = sweep.command("status", run["run"]).stdout
    assert all(word in text for word in (shown["actor"], shown["catalog"], "2027-01-08"))


def test_a_receipt_has_each_target_and_each_step_but_no_key(sweep, setup, ledger):
    setup.add_target("invoices", LIVING + GONE, action="retain", reason="tax records")
    request = sweep.command("erase", "--json", "--after", "1h", GONE[0],
                            at="2027-01-01 01:00").json["request"]
    [waiting] = status(sweep).json["requests"]
    assert (waiting["request"], waiting["state"]) == (request, "accepted")
    outputs = [sweep.command("status", *words).output
               for words in ([], ["--json"], [request], [request, "--json"])]
    sweep.run(at="2027-01-01 04:00").expect(0)

    receipt = status(sweep, request).expect(0, state="verified", rows=1, next=None).json

    assert [target["result"] for target in receipt["targets"]] == ["erased", "retained"]
    assert [step["state"] for step in receipt["history"]] == ["accepted", "running", "verified"]
    outputs.append(sweep.command("status", request).stdout)
    assert "tax records" in outputs[-1] and GONE[0] not in "".join(outputs)
    status(sweep).expect(0, requests=[])


def test_a_failed_request_shows_with_the_stores_owner_until_it_is_repeated(sweep, setup, ledger):
    setup.store["owner"] = "growth team"
    other = setup.add_store("other", owner="ops team")
    other.execute("ALTER TABLE activity RENAME TO renamed")
    request = sweep.command("erase", "--json", GONE[0]).expect(1, state="failed").json["request"]
    other.execute("ALTER TABLE renamed RENAME TO activity")
    sweep.run().expect(0)

    status(sweep, request).expect(0, unfinished_stores=["other"], owners=["ops team"])
    assert f"{request} failed (owner: ops team)" in sweep.command("status", "-q").stdout
    sweep.command("erase", GONE[0]).expect(0)
    status(sweep).expect(0, requests=[], attention=[])


def test_an_unknown_name_is_refused_without_being_repeated(sweep, setup, ledger):
    sweep.run().expect(0)

    for name in GONE[0], f"req-{GONE[0]}", "' OR 1=1 --", "\udcff":
        result = sweep.command("status", name).expect(2)
        assert not result.stdout and name not in result.stderr
