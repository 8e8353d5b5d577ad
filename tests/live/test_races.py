"""The application acts at one chosen moment of a batch."""
import os
import shutil
import signal
from contextlib import closing
from datetime import timedelta

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, confirms, evidence, recorded
from support.server import wait_until
from support.tables import ALIVE, ORPHAN, SECOND_ORPHAN, ids, run_on, target
from support.triggers import add_trigger

pytestmark = pytest.mark.usefixtures("setup")
FILES = target("files.post_id", via="posts.id")
LONGER_THAN_FRESH = 1.3  # seconds


def with_posts(database):
    database.create("posts", "id integer PRIMARY KEY, profile_id {uuid}",
                    [(1, ALIVE), (2, SECOND_ORPHAN), (3, ORPHAN)])
    return database.create("files", "id integer, post_id integer", [(1, 1), (2, 2), (3, 3)])


def writes_intent(call):
    return "INTO tombstones" in call.text


def writes_outcome(command):
    return command.until(writes_intent).until(lambda call: "INTO evidence" in call.text)


def is_waiting(database):
    return database.count("pg_stat_activity", "application_name = 'orphan-sweep' AND "
                          "wait_event_type = 'Lock' AND datname = current_database()")


@pytest.mark.parametrize("arguments", [["run"], ["erase", ORPHAN, SECOND_ORPHAN]],
                         ids=["run", "erase"])
@pytest.mark.parametrize("truth", ["profiles", "people"])
def test_an_account_in_the_stores_own_database_is_seen_to_the_last(sweep, database, gated,
                                                                   arguments, truth):
    with_posts(database).create("profiles", "id {uuid} PRIMARY KEY, closed integer",
                                [(ALIVE, 0), (ORPHAN, 1)])
    database.execute("CREATE VIEW people AS SELECT * FROM profiles")
    sweep.subject(database.truth(truth, where="closed = 0"))
    sweep.store("app", database.store("posts", FILES, target("profiles.id")))

    command = gated(*arguments).until(writes_intent)
    database.execute("UPDATE profiles SET closed = 0")
    command.finish()

    assert ids(database, "posts") == ids(database, "files") == [1, 3]
    assert database.count("profiles") == 2 and recorded(sweep) == (1, 2)


def test_an_account_restored_during_a_wait_for_a_row_is_spared(sweep, new_database):
    pg = with_posts(new_database("postgres")).create("profiles", "id uuid", [ALIVE])
    sweep.subject(pg.truth()).store("app", pg.store("posts", FILES))
    with closing(pg.connect()) as application:
        cursor = application.cursor()
        cursor.execute("BEGIN; SELECT FROM posts FOR SHARE;"
                       f"INSERT INTO profiles VALUES ('{ORPHAN}')")
        running = sweep.start("run", "--json")
        wait_until(lambda: is_waiting(pg), "the sweep to wait")
        cursor.execute("COMMIT")

    assert running.wait().expect(0, rows=2).json["spared"]["came_alive"] == 1
    assert ids(pg, "files") == [1, 3]


@pytest.mark.parametrize("replaced", [False, True])
def test_a_batch_that_waited_for_its_lock_asks_the_truth_again(sweep, setup, gated, clock,
                                                               replaced):
    with closing(setup.app.connect()) as application:
        application.execute("BEGIN IMMEDIATE")
        command = gated("run", "--json", env=clock.environment)
        command.until(lambda call: call.text == "WAIT")
        if replaced:
            sweep.sqlite("new").create("profiles", "id text", LIVING + GONE[:1])
            os.rename(sweep.folder / "new.db", setup.accounts.path)
        else:
            setup.accounts.insert("profiles", GONE[:1])
        clock.wait(LONGER_THAN_FRESH)

    command.finish().expect(0, rows=4)
    assert setup.app.values("activity") == {*LIVING, GONE[0]}


def await_look_at_locks(database, running):
    """Until the batch's second connection has asked anew, twice, what the first is waiting for."""
    def looked_or_ended():
        looks.update(database.column(
            "SELECT CAST(asker.query_start AS text) FROM pg_stat_activity asker "
            "JOIN pg_stat_activity waiter USING (datname, application_name) "
            "WHERE application_name = 'orphan-sweep' AND datname = current_database() "
            "AND asker.state = 'idle' AND waiter.wait_event_type = 'Lock' "
            "AND asker.query_start > waiter.query_start"))
        return len(looks) > 2 or running.process.poll() is not None

    looks = set()
    wait_until(looked_or_ended, "a look at the locks")


@pytest.mark.parametrize("after", [False, True])
def test_short_waits_for_rows_add_up(sweep, setup, new_database, clock, after):
    pg = with_posts(new_database("postgres"))
    touches = [f"UPDATE {table} SET id = id" for table in ("files", "posts")]
    sweep.store("app", pg.store("posts", FILES, after=touches * after))
    rows = f"WHERE id = {1 if after else 3} FOR UPDATE"
    with closing(pg.connect()) as first, closing(pg.connect()) as second:
        first.cursor().execute(f"BEGIN; SELECT FROM files {rows}")
        second.cursor().execute(f"BEGIN; SELECT FROM posts {rows}")
        running = sweep.start("run", "--json", env=clock.environment)
        wait_until(lambda: is_waiting(pg), "the sweep to wait")
        setup.accounts.insert("profiles", [ORPHAN])
        for application in first, second:
            await_look_at_locks(pg, running)
            clock.wait(LONGER_THAN_FRESH * 0.6)
            await_look_at_locks(pg, running)
            application.cursor().execute("COMMIT")

    running.wait().expect(0, rows=2)
    assert ids(pg, "posts") == [1, 3]


def test_a_store_that_is_replaced_is_opened_again(sweep, setup, gated):
    command = gated("run", "--json").until(writes_intent)
    shutil.copy(setup.app.path, sweep.folder / "copy.db")
    os.rename(sweep.folder / "copy.db", setup.app.path)

    command.finish().expect(0, rows=5)
    assert setup.swept()


def pause(command, clock, meanwhile):
    command.running.process.send_signal(signal.SIGSTOP)
    meanwhile()
    clock.freeze(LONGER_THAN_FRESH)
    command.running.process.send_signal(signal.SIGCONT)
    return command.finish()


def test_a_process_that_was_stopped_asks_the_truth_again(sweep, setup, database, gated, clock):
    sweep.store("app", with_posts(database).store("posts", FILES))
    command = gated("run", "--json", env=clock.environment).until(writes_intent)
    if database.engine != "d1":
        command.until(lambda call: call.erases)

    pause(command, clock, lambda: setup.accounts.insert("profiles", [ORPHAN])).expect(0, rows=2)
    assert ids(database, "files") == [1, 3]


def test_a_host_that_wakes_without_its_lease_erases_nothing(sweep, setup, gated, clock):
    command = gated("run", "--json", env=clock.environment).until(lambda call: call.erases)

    result = pause(command, clock,
                   lambda: sweep.ledger.execute("UPDATE leases SET holder = 'another'"))

    assert "taken over the lease" in result.expect(1).stderr and setup.untouched()


def test_a_parent_added_between_two_questions_keeps_no_child(sweep, new_database, gated):
    database = with_posts(new_database("sqlite"))
    sweep.store("app", database.store("posts", FILES))
    command = gated("run", "--json").until(lambda call: "sweep_cell" in call.text)
    database.insert("posts", [(4, ORPHAN)])
    database.insert("files", [(4, 4)])

    command.finish().expect(0, rows=6)
    assert ids(database, "files") == [1]


@pytest.mark.parametrize("reaction", ["CASCADE", "SET NULL"])
def test_a_child_that_comes_just_before_its_parents_cascade_is_counted(sweep, new_database, gated,
                                                                       reaction):
    pg = with_posts(new_database("postgres"))
    pg.execute(f"ALTER TABLE files ADD FOREIGN KEY (post_id) REFERENCES posts ON DELETE {reaction}")
    sweep.store("app", pg.store("posts", FILES))
    command = gated("run", "--json").until(lambda call: call.erases and '"posts"' in call.text)

    pg.execute("INSERT INTO files VALUES (4, 3)")

    command.finish().expect(0, state="verified")
    assert ids(pg, "files") == [1] and recorded(sweep) == (2, 5)


def test_a_cascade_that_a_migration_adds_is_judged(sweep, database, gated):
    sweep.store("app", with_posts(database).store("posts", FILES))
    command = gated("run", "--json").until(writes_intent)
    database.create("likes", "post_id integer REFERENCES posts ON DELETE CASCADE", [3])

    assert command.finish().expect(3, erased_rows=2).guards == {"foreign_key"}
    assert database.count("likes") == 1


@pytest.mark.parametrize("limit", [-1, 1], ids=["two connections", "one"])
@pytest.mark.parametrize("change, status, left", [
    ("ALTER TABLE posts ALTER id TYPE bigint", 0, [1]),
    ("ALTER TABLE likes ADD FOREIGN KEY (post_id) REFERENCES posts ON DELETE CASCADE", 3, [1, 3]),
], ids=["rewrite", "cascade"])
def test_a_migration_that_commits_as_the_batch_begins(sweep, new_database, gated, limit, change,
                                                      status, left):
    pg = with_posts(new_database("postgres")).create("likes", "post_id integer", [3])
    pg.execute(f"CREATE ROLE {pg.name} LOGIN PASSWORD 'pw-4e1b7' CONNECTION LIMIT {limit};"
               f"GRANT SELECT, DELETE ON posts, files TO {pg.name};"
               f"GRANT SELECT ON likes TO {pg.name}")
    sweep.store("app", pg.store("posts", FILES, url=pg.url_for(pg.name, "pw-4e1b7")))
    with closing(pg.connect()) as application:
        command = gated("run", "--json", "-v").until(writes_intent)
        application.cursor().execute(f"BEGIN; {change}")
        command.until(lambda call: call.erases or call.text.startswith("LOCK"))
        application.cursor().execute("COMMIT")

    assert ("no second connection" in command.finish().expect(status).stderr) == (limit == 1)
    assert ids(pg, "posts") == ids(pg, "files") == left and pg.count("likes") == 1


def test_a_walk_by_blocks_starts_over_when_the_table_is_rewritten(sweep, new_database, gated):
    pg = new_database("postgres").create("visits", "profile_id uuid", LIVING * 10 + GONE)
    pg.execute("DELETE FROM visits WHERE ctid < '(5,0)'")
    sweep.catalog["page_size"] = 20
    sweep.store("app", pg.store("visits"))
    command = gated("run", "--json").until(lambda call: "ctid >= '(6,0)'" in call.text)
    pg.execute("VACUUM FULL visits")

    command.finish().expect(0, rows=5)


def test_a_child_written_after_the_commit_goes_in_a_further_batch(sweep, database, gated):
    sweep.store("app", with_posts(database).store("posts", FILES))
    command = writes_outcome(gated("run", "--json"))
    database.insert("files", [(4, 3)])

    command.finish().expect(0, state="verified", rows=5)
    assert ids(database, "files") == [1] and not sweep.ledger.count("facts", "name LIKE 'parent%'")


def killed_after_the_commit(sweep, database, gated):
    sweep.store("app", with_posts(database).store("posts", FILES))
    writes_outcome(gated("run")).kill()
    assert ids(database, "posts") == [1]
    database.insert("files", [(4, 3)])


@pytest.mark.parametrize("arguments", [["run"], ["erase", ORPHAN]], ids=["run", "erase"])
def test_parents_ids_outlast_a_kill_in_secret(sweep, database, gated, arguments):
    killed_after_the_commit(sweep, database, gated)
    assert ORPHAN.encode() not in sweep.ledger_path.read_bytes()
    assert ORPHAN.encode().hex().encode() not in sweep.ledger_path.read_bytes()
    sweep.run("--dry-run").expect(0, rows=1)
    sweep.command("find", "--json", ORPHAN).expect(0, rows=1)
    sweep.run("--hold").expect(3, erased_rows=0)

    sweep.command(*arguments).expect(0)

    assert ids(database, "files") == [1]
    sweep.run("--force").expect(0, rows=0)
    assert recorded(sweep) == (2, 5) and not sweep.ledger.count("facts", "name LIKE 'parent%'")


def test_a_kept_id_that_a_parent_has_again_is_dropped(sweep, database, gated):
    killed_after_the_commit(sweep, database, gated)
    database.insert("posts", [(3, ALIVE)])

    [warning] = sweep.run().expect(0, rows=0).json["warnings"]

    assert "in use" in warning and ids(database, "files") == [1, 4]
    assert not sweep.ledger.count("facts", "name LIKE 'parent%'")


def test_kept_ids_pass_the_guards_and_outlast_a_change_of_action(sweep, database, gated):
    killed_after_the_commit(sweep, database, gated)
    database.execute(f"ALTER TABLE files ADD profile_id {database.uuid_type};"
                     f"UPDATE files SET profile_id = '{ALIVE}'")

    result = run_on(sweep, database, "posts", FILES, "files").expect(3)
    assert result.json["targets"][1]["state"] == "blocked" and ids(database, "files") == [1, 4]

    run_on(sweep, database, "posts", {**FILES, "action": "unlink"}, "files").expect(0, rows=1)
    assert database.values("files", "post_id") == {1, None}


def test_damaged_kept_ids_are_an_error(sweep, new_database, gated):
    killed_after_the_commit(sweep, new_database("sqlite"), gated)
    sweep.ledger.execute("UPDATE facts SET value = 'AAAA' || value WHERE name LIKE 'parent%'")

    assert "are damaged" in sweep.run().expect(1).stderr


@pytest.fixture
def shop(sweep):
    """Erasing user 2 frees that id."""
    database = sweep.sqlite("shop").create("users", "id integer PRIMARY KEY, email text",
                                           [(1, "ann"), (2, "bob")])
    database.create("orders", "user_id integer", [1, 2])
    sweep.subject(database.truth("users"), key="integer")
    sweep.store("app", database.store(target("users.id"), target("orders.user_id")))
    return database


@pytest.mark.parametrize("end", ["finish", "kill"])
def test_a_living_request_spares_the_newcomer_who_gets_the_key(sweep, shop, gated, end):
    command = writes_outcome(gated("erase", "--living", 2))
    shop.execute("INSERT INTO users (email) VALUES ('cy'); INSERT INTO orders VALUES (2)")
    getattr(command, end)()

    assert sweep.run().expect(3).guards == {"request"}
    assert shop.values("users", "email") == {"ann", "cy"} and shop.count("orders") == 2


def test_a_living_request_killed_before_its_commit_is_finished(sweep, shop, gated):
    gated("erase", "--living", 2).until(lambda call: call.erases).kill()

    sweep.run().expect(0)
    assert shop.values("users", "email") == {"ann"} and recorded(sweep) == (1, 2)


def test_rows_written_after_a_kill_cost_nobody_their_tombstone(sweep, setup, gated):
    writes_outcome(gated("run")).kill()
    setup.app.insert("activity", GONE[:4])

    sweep.run().expect(0, rows=4)
    assert recorded(sweep)[0] == 5


def test_a_request_between_a_sweeps_plan_and_its_death_counts_once(sweep, setup, api, gated):
    api.inject(proxy.before(lambda: sweep.command("erase", *GONE).expect(0)), confirms, times=1)
    gated("run").until(writes_intent).until(lambda call: call.text == "BEGIN IMMEDIATE").kill()

    sweep.run().expect(0, rows=0)
    assert len(evidence(sweep, "intent")) == 2 and recorded(sweep) == (5, 5)


def test_a_sweep_does_not_claim_what_a_request_has_yet_to_record(sweep, setup, gated):
    gated("run").until(lambda call: call.erases).kill()
    request = gated("erase", *GONE).until(lambda call: call.erases)
    request.until(lambda call: call.text == "COMMIT").until(lambda call: True)

    sweep.run().expect(0, rows=0)
    request.finish().expect(0)
    sweep.run("--force").expect(0)

    assert len(evidence(sweep, "outcome")) == 2 and recorded(sweep) == (5, 5)


def test_a_commit_that_outlives_its_process_is_waited_for(sweep, new_database):
    pg = with_posts(new_database("postgres"))
    # A deferred trigger that defers another runs within the COMMIT itself.
    pg.create("turnstile", "id integer")
    add_trigger(pg, "AFTER INSERT", "turnstile", "PERFORM pg_advisory_xact_lock(1)", deferred=True)
    add_trigger(pg, "AFTER DELETE", "posts", "SET CONSTRAINTS ALL DEFERRED; "
                "INSERT INTO turnstile VALUES (1); PERFORM set_config('lock_timeout', '0', true)",
                name="defers", deferred=True)
    sweep.store("app", pg.store("posts", FILES))
    with closing(pg.connect()) as application:
        application.cursor().execute("SELECT pg_advisory_lock(1)")
        first = sweep.start("run")
        committing = "query = 'COMMIT' AND wait_event = 'advisory'"
        wait_until(lambda: pg.count("pg_stat_activity", committing), "the commit")
        first.process.kill()
        first.process.wait()
        second = sweep.start("run", "--json")
        wait_until(lambda: is_waiting(pg) == 2, "the next run to wait")

    second.wait().expect(0, rows=0)
    assert recorded(sweep) == (2, 4)


@pytest.fixture
def slow_d1(sweep, new_database, new_proxy):
    """A D1 store whose first batch goes unanswered. `deliver()` lets it arrive after all."""
    d1 = with_posts(new_database("d1"))
    front = new_proxy(d1.connection["url"])
    held = []
    front.inject(held.append, when=lambda request: "DELETE" in request.text, times=1)
    sweep.store("app", d1.store("posts", FILES, url=front.url, retries=0))
    sweep.run().expect(1, rows=0)
    assert not evidence(sweep, "outcome")
    d1.deliver = lambda: held[0].forward()
    return d1


def test_a_d1_batch_that_lands_late_is_counted(sweep, slow_d1):
    sweep.run("--hold").expect(3)
    assert not evidence(sweep, "outcome") and slow_d1.deliver().status == 200

    sweep.run().expect(0, rows=0)
    assert recorded(sweep) == (2, 4)


def test_a_d1_batch_that_was_overtaken_cannot_land(sweep, slow_d1):
    sweep.run().expect(0, rows=4)
    slow_d1.insert("posts", [(3, ALIVE)])
    slow_d1.insert("files", [(3, 3)])

    assert slow_d1.deliver().status == 400 and ids(slow_d1, "files") == [1, 3]
    assert len(evidence(sweep, "outcome")) == 2 and recorded(sweep) == (2, 4)


def test_a_d1_batch_that_never_lands_is_closed_after_its_time(sweep, slow_d1):
    sweep.run("--hold", at=timedelta(seconds=75)).expect(3)
    assert [outcome["rows"] for outcome in evidence(sweep, "outcome")] == [0]


def test_on_d1_the_batchs_turn_comes_before_the_confirmation(sweep, api, new_database, new_proxy):
    d1 = new_database("d1").create("visits", "profile_id text", LIVING + GONE)
    front = new_proxy(d1.connection["url"])
    front.inject(proxy.status(429, headers={"retry-after": "2"}),
                 when=lambda request: "DELETE" in request.text, times=1)

    run_on(sweep, d1, "visits", url=front.url).expect(0, rows=5)

    confirmed = [request.time for request in api.requests if confirms(request)]
    refused, sent = [request.time for request in front.requests if "DELETE" in request.text]
    assert confirmed[0] < refused < refused + 2 <= confirmed[-1] < sent
