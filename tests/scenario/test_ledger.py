"""Both ledgers under many processes, and the PostgreSQL one shared by several hosts."""
import signal
from datetime import timedelta

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, confirms
from support.ledger import CommitLoser, contents, use_ledger
from support.rest import ROLES
from support.server import wait_until

AFTER_THE_LEASE = timedelta(minutes=6)


@pytest.fixture
def shared_ledger(sweep, new_database):
    """The runs that use it have no file in common, as on several hosts."""
    return use_ledger(sweep, new_database("postgres"))


def totals(sweep, **options):
    quarters = sweep.command("report", "--json", **options).expect(0).json["quarters"]
    sweep.command("audit").expect(0)
    return tuple(sum(quarter[name] for quarter in quarters) for name in ("orphan_subjects", "rows"))


def test_eight_runs_create_one_ledger_and_do_the_night_once(sweep, setup, ledger):
    sweep.catalog["ledger"]["retries"] = 0
    results = [running.wait() for running in [sweep.start("run", "--json") for _ in range(8)]]

    states = [result.json["state"] for result in results]
    assert states.count("verified") == 1 and set(states) <= {"verified", "busy", "skipped"}, results
    assert setup.swept() and totals(sweep) == (5, 5)


def test_eight_writers_keep_one_chain(sweep, setup, ledger):
    sweep.catalog["ledger"]["retries"] = 0
    for running in [sweep.start("erase", "--after", "1d", key) for key in LIVING[:8]]:
        running.wait().expect(0)

    sweep.command("audit", "--json").expect(0, entries=8)


def test_eight_processes_agree_on_the_secret_that_one_of_them_makes(sweep, setup):
    for running in [sweep.start("pause", "--reason", "a test") for _ in range(8)]:
        running.wait().expect(0)

    sweep.command("audit", "--json").expect(0, entries=8)
    assert {path.name: path.stat().st_mode & 0o777 for path in sweep.folder.glob("ledger*")} \
        == {"ledger.db": 0o600, "ledger.db.secret": 0o600}


def test_a_newer_ledger_is_refused_untouched(sweep, setup, ledger):
    sweep.command("resume").expect(0)
    ledger.execute("INSERT INTO ledger_versions VALUES (1000)")
    before = contents(ledger)

    for command in ["run"], ["run", "-n"], ["erase", GONE[0]], ["report"], ["status"], ["audit"]:
        result = sweep.command(*command).expect(2)
        assert "newer" in result.stderr and not result.stdout

    assert contents(ledger) == before and setup.untouched()


def test_reading_a_ledger_that_does_not_exist_creates_nothing(sweep, setup, ledger):
    before = contents(ledger)

    for command in ["run", "-n"], ["report"], ["status"], ["audit"]:
        sweep.command(*command).expect(0)

    assert contents(ledger) == before


def test_a_requests_key_is_encrypted_and_leaves_the_ledger_with_it(sweep, setup, ledger):
    replies = sweep.command("erase", "--json", "--after", "1h", *GONE).expect(0).json_lines
    sealed = ledger.column("SELECT sealed_key FROM requests")
    assert not any(key.encode() in contents(ledger) for key in GONE)
    assert all(text.encode() in contents(ledger) for text in sealed)

    sweep.command("erase", "--cancel", replies[0]["request"]).expect(0)
    sweep.run(at=timedelta(hours=2)).expect(0)

    assert not any(text.encode() in contents(ledger) for text in [*GONE, *sealed])


def test_a_dead_hosts_lease_is_taken_over_once_it_expires(sweep, setup, api, shared_ledger):
    api.inject(proxy.before(lambda: dead.process.kill()), confirms, times=1)
    dead = sweep.start("run")
    assert dead.wait().status == -signal.SIGKILL

    sweep.run(at=timedelta(minutes=4)).expect(4, state="busy")
    assert setup.untouched()
    sweep.run(at=AFTER_THE_LEASE).expect(0, state="verified", rows=5)
    assert totals(sweep, at=AFTER_THE_LEASE) == (5, 5)


def test_a_stalled_host_that_wakes_starts_nothing_more(sweep, setup, api, shared_ledger):
    def stall():
        stalled.process.send_signal(signal.SIGSTOP)
        frozen.append(True)

    frozen = []
    setup.store["batch_subjects"] = 2
    api.inject(proxy.before(stall), confirms, skip=1, times=1)
    stalled = sweep.start("run", "--json")
    wait_until(lambda: frozen, "the second batch")
    sweep.run(at=AFTER_THE_LEASE).expect(0, state="verified", rows=3)
    entries = shared_ledger.count("evidence")
    setup.app.insert("activity", GONE)

    stalled.process.send_signal(signal.SIGCONT)

    assert "taken over" in stalled.wait().expect(1).stderr
    assert setup.untouched() and shared_ledger.count("evidence") == entries
    assert shared_ledger.column("SELECT state FROM cron_idempotency_claims") == ["verified"]
    assert totals(sweep, at=AFTER_THE_LEASE) == (5, 5)


def test_a_slow_host_keeps_its_lease_by_renewing_it(sweep, setup, api, shared_ledger):
    def outlast_the_first_term():
        [first] = shared_ledger.column("SELECT expires FROM leases")
        wait_until(lambda: shared_ledger.count("leases", f"extract(epoch FROM now()) > {first}"),
                   "the end of the term")
        rivals.append(sweep.run())

    rivals = []
    sweep.catalog["ledger"]["lease"] = "3s"
    api.inject(proxy.before(outlast_the_first_term), confirms, times=1)

    sweep.run().expect(0, state="verified", rows=5)
    rivals[0].expect(4, state="busy")


def test_a_commit_whose_reply_is_lost_is_not_written_twice(sweep, setup, shared_ledger):
    with CommitLoser(shared_ledger) as relay:
        sweep.catalog["ledger"]["url"] = relay.url
        sweep.run().expect(0, state="verified", rows=5)
        assert relay.commits >= 12
        sweep.command("erase", "--json", "--after", "1d", GONE[0]).expect(0, state="accepted")
        assert totals(sweep) == (5, 5)

    assert shared_ledger.column("SELECT kind FROM evidence ORDER BY seq") \
        == ["start", "intent", "outcome", "run", "request"]


def test_the_ledger_works_through_a_transaction_pooler(sweep, setup, shared_ledger, pgbouncer):
    use_ledger(sweep, pgbouncer.pooled(shared_ledger))

    sweep.run().expect(0, state="verified")
    sweep.run().expect(0, state="skipped")
    assert totals(sweep) == (5, 5)


def test_nothing_is_erased_while_the_ledgers_server_is_down(sweep, setup, shared_ledger):
    sweep.catalog["ledger"]["retries"] = 0
    shared_ledger.server.stop()

    assert "ledger" in sweep.run().expect(1, state="failed").stderr
    assert setup.untouched()
    shared_ledger.server.start()
    sweep.run().expect(0, rows=5)


def test_supabases_public_roles_cannot_reach_the_ledger(sweep, setup, shared_ledger):
    shared_ledger.execute(ROLES)
    sweep.run().expect(0)

    assert set(shared_ledger.column("SELECT grantee FROM information_schema.table_privileges "
                                    "WHERE table_schema = 'public'")) \
        == {"postgres", "service_role"}


def test_a_role_with_its_own_schema_holds_the_ledger_and_select_is_enough_to_read(sweep, setup,
                                                                                  shared_ledger):
    owner, reader = (f"{shared_ledger.name}_{role}" for role in ("owner", "reader"))
    shared_ledger.execute("".join(f"CREATE ROLE {role} LOGIN PASSWORD 'a-password';"
                                  f"ALTER ROLE {role} SET search_path = sweep_ledger;"
                                  for role in (owner, reader))
                          + f"CREATE SCHEMA sweep_ledger AUTHORIZATION {owner};"
                          "CREATE TABLE requests (id integer)")
    sweep.catalog["ledger"]["url"] = shared_ledger.url_for(owner, "a-password")
    sweep.run().expect(0, state="verified")

    shared_ledger.execute(f"GRANT USAGE ON SCHEMA sweep_ledger TO {reader};"
                          f"GRANT SELECT ON ALL TABLES IN SCHEMA sweep_ledger TO {reader}")
    sweep.catalog["ledger"]["url"] = shared_ledger.url_for(reader, "a-password")
    sweep.run("--dry-run").expect(0, state="planned")
    sweep.command("status", "--max-age", "1h").expect(0)
    assert totals(sweep) == (5, 5)


def test_an_applications_table_is_never_taken_for_the_ledgers(sweep, setup, ledger):
    ledger.create("requests", "id integer", [1])
    before = ledger.rows("SELECT * FROM requests")

    assert "ledger" in sweep.run().expect(1, state="failed").stderr
    assert setup.untouched() and ledger.rows("SELECT * FROM requests") == before
