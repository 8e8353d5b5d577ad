"""What is particular to PostgreSQL, as a store and as a truth."""
import threading
import uuid
from contextlib import closing
from socketserver import BaseRequestHandler, TCPServer

import pytest

from support.basic_setup import GONE, LIVING
from support.postgres import Postgres, PostgresDatabase, Standby
from support.server import HOST, wait_until
from support.tables import ALIVE, ORPHAN, SECOND_ORPHAN, ids, run_on, target

pytestmark = pytest.mark.usefixtures("setup")
PASSWORD = "pw-7c1e55d0"


@pytest.fixture
def pg(new_database):
    return new_database("postgres")


@pytest.fixture
def visits(pg):
    return pg.create("visits", "profile_id uuid", [ALIVE, ORPHAN])


def new_role(database, grants="SELECT, UPDATE, DELETE"):
    role = f"role_{database.name}"
    database.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';"
                     f"GRANT {grants} ON ALL TABLES IN SCHEMA public TO {role}")
    return role


def waiting_for_a_lock(database):
    return database.count("pg_stat_activity", "application_name = 'orphan-sweep' AND "
                          "wait_event_type = 'Lock' AND datname = current_database()")


@pytest.mark.parametrize("column, key, spell", [
    ("text", "uuid", str.upper), ("char(40)", "uuid", str), ("varchar(36)", "uuid", str),
    ("bytea", "uuid", lambda key: uuid.UUID(key).bytes), ("inner_id", "uuid", str),
    ("uuid", "text", str), ("smallint", "integer", int), ("numeric(20, 2)", "integer", int),
    ("text", "integer", "{:05}".format), ("bigint", "text", int),
])
def test_a_key_is_found_in_a_column_of_any_fitting_type(sweep, pg, column, key, spell):
    numeric = key == "integer" or spell is int
    living, gone = (range(1, 31), range(31, 34)) if numeric else (LIVING[:30], GONE[:3])
    pg.execute("CREATE DOMAIN outer_id AS uuid; CREATE DOMAIN inner_id AS outer_id")
    pg.create("profiles", f"id {column} PRIMARY KEY", map(spell, living))
    for table, index in (("plain", ""), ("indexed", "UNIQUE")):
        pg.create(table, f"profile_id {column} {index}", map(spell, [*living, *gone]))
    pg.create("wide", "profile_id text", [str(living[0]), str(2**40) if numeric else GONE[4]])
    sweep.catalog["page_size"] = 7
    sweep.subject(pg.truth(), key=key)

    run_on(sweep, pg, "plain", "indexed", "wide").expect(0, rows=6 if column == "smallint" else 7)

    assert pg.count("plain") == pg.count("indexed") == 30
    assert pg.count("plain JOIN profiles ON id = profile_id") == 30


def test_a_column_that_cannot_hold_the_keys_is_named(sweep, pg):
    pg.create("visits", "profile_id integer", [1])

    assert "type integer cannot hold uuid keys" in run_on(sweep, pg, "visits").expect(1).stderr


@pytest.mark.parametrize("column", ['text COLLATE "und-x-icu"', "text COLLATE caseless",
                                    "extensions.citext"])
def test_text_keys_are_compared_by_byte_under_any_collation(sweep, pg, column):
    living = ["ann", "Bob", "_x", "é", "Z", "a b"]
    pg.create_loose_collation("caseless", 2)
    pg.execute("CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions")
    pg.create("profiles", "id text PRIMARY KEY", living)
    pg.create("visits", f"profile_id {column}", living + ["ANN", "bob", "NULL"])
    pg.execute("CREATE INDEX ON visits (profile_id)")
    sweep.catalog["page_size"] = 1
    sweep.subject(pg.truth(), key="text")

    run_on(sweep, pg, "visits").expect(0, rows=3)
    assert pg.values("visits") == set(living)


def test_a_citext_truth_off_the_search_path_keeps_its_idea_of_equality(sweep, pg):
    pg.execute("CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions")
    pg.create("profiles", "id extensions.citext PRIMARY KEY", ["ann", "bob"])
    pg.create("visits", "profile_id text", ["ann", "Bob", "cy"])
    sweep.subject(pg.truth(), key="text")

    run_on(sweep, pg, "visits").expect(0, rows=1)
    assert pg.values("visits") == {"ann", "Bob"}


def test_schemas_keep_tables_of_one_name_apart(sweep, visits):
    visits.execute('CREATE SCHEMA auth; CREATE SCHEMA "Old"')
    visits.create("auth.users", "id uuid, deleted_at date", [(ALIVE, None), (ORPHAN, "2026-01-01")])
    visits.create('"Old".visits', "id date PRIMARY KEY, profile_id uuid",
                  [("2026-01-01", ALIVE), ("2026-01-02", ORPHAN)])
    visits.create('"Old".notes', 'id date REFERENCES "Old".visits', ["2026-01-01", "2026-01-02"])
    sweep.subject(visits.truth("users", schema="auth", where="deleted_at IS NULL"))

    run_on(sweep, visits, target("visits.profile_id", schema="Old"),
           target("notes.id", via="visits.id", schema="Old")).expect(0, rows=2)

    assert (visits.values("visits"), visits.values('"Old".visits')) == ({ALIVE, ORPHAN}, {ALIVE})


@pytest.mark.parametrize("layout", [
    "CREATE TABLE visits (day integer, profile_id uuid) PARTITION BY LIST (day);"
    "CREATE TABLE early PARTITION OF visits FOR VALUES IN (0);"
    "CREATE TABLE late PARTITION OF visits FOR VALUES IN (1)",
    "CREATE TABLE visits (day serial PRIMARY KEY, profile_id uuid);"
    "CREATE TABLE early () INHERITS (visits); CREATE TABLE late () INHERITS (visits)",
], ids=["partitions", "inheritance"])
def test_rows_at_the_same_place_in_other_partitions_stay(sweep, pg, layout):
    pg.execute(layout)
    pg.insert("early", [(0, key) for key in GONE[:2] + LIVING[:100]])
    pg.insert("late", [(1, key) for key in LIVING * 5 + GONE[2:]])
    sweep.catalog["page_size"] = 2

    run_on(sweep, pg, "visits").expect(0, rows=5)
    assert (pg.count("early"), pg.count("late")) == (100, 1000)


@pytest.mark.parametrize("listed, referred", [("posts", "posts"), ("posts", "some_posts"),
                                              ("some_posts", "posts")])
def test_a_foreign_key_is_guarded_at_any_level_of_partitioning(sweep, pg, listed, referred):
    pg.execute("CREATE TABLE posts (id integer PRIMARY KEY, profile_id uuid) "
               "PARTITION BY RANGE (id); CREATE TABLE some_posts PARTITION OF posts DEFAULT")
    pg.insert("posts", [(1, ALIVE), (2, ORPHAN), (3, SECOND_ORPHAN)])
    pg.create("pins", f"post_id integer REFERENCES {referred} ON DELETE CASCADE", [2])

    assert run_on(sweep, pg, listed).expect(3).guards == {"foreign_key"}
    assert (ids(pg, "posts"), pg.count("pins")) == ([1, 2], 1)


def test_values_of_any_type_can_be_set(sweep, pg):
    pg.execute("CREATE TYPE mood AS ENUM ('glad', 'gone')")
    pg.create("cards", "id serial PRIMARY KEY, profile_id uuid, helper uuid, shown boolean, "
              "extra json, mood mood, code char(4), price numeric(6, 2)")
    pg.insert("cards (profile_id, helper)", [(ALIVE, ALIVE), (ORPHAN, SECOND_ORPHAN)])
    values = {"shown": False, "extra": "{}", "mood": "gone", "code": "x", "price": 1.5}

    run_on(sweep, pg, target("cards.profile_id", "anonymize", set=values),
           target("cards.helper", "unlink")).expect(0, rows=1)

    assert '(2,,,f,{},gone,"x   ",1.50)' in pg.values("cards", "cards::text")


@pytest.mark.parametrize("table", ["visits", "profiles"])
def test_row_security_is_an_error_and_hides_nothing(sweep, visits, table):
    visits.create("profiles", "id uuid", LIVING[:2]).insert("visits", LIVING[1:2])
    url = visits.url_for(new_role(visits), PASSWORD)
    column = "id" if table == "profiles" else "profile_id"
    visits.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;"
                   f"CREATE POLICY one ON {table} USING ({column} = '{ALIVE}')")
    sweep.subject(visits.truth(url=url))

    result = run_on(sweep, visits, "visits", url=url).expect(1, rows=0)

    assert "row-level security" in result.stderr and "BYPASSRLS" in result.stderr
    assert visits.count("visits") == 3


def test_a_standby_can_be_read_but_neither_erased_nor_believed(sweep, visits):
    visits.create("profiles", "id uuid", [ALIVE])
    with Standby(visits.server) as server:
        standby = PostgresDatabase(server, visits.name)

        run_on(sweep, standby, "visits", arguments=["--dry-run"]).expect(0, rows=1)
        assert "standby" in sweep.run().expect(1, rows=0).stderr
        assert [(finding["check"], finding["remedy"])
                for finding in sweep.command("check", "--json").expect(1).json["findings"]
                if finding["severity"] == "problem"] == [("refusal", 'Point "url" at the primary.')]
        sweep.subject(standby.truth())
        assert "standby" in run_on(sweep, visits, "visits").expect(3).json["blocks"][0]["reason"]
    assert visits.count("visits") == 2


def test_a_materialized_view_is_not_believed(sweep, visits):
    visits.execute(f"CREATE MATERIALIZED VIEW profiles AS SELECT '{ALIVE}'::uuid AS id")
    sweep.subject(visits.truth())

    assert "materialized" in run_on(sweep, visits, "visits").expect(3).json["blocks"][0]["reason"]
    assert visits.count("visits") == 2


def test_a_transaction_pooler_will_do_and_is_left_as_found(sweep, visits, pgbouncer):
    pooled = pgbouncer.pooled(visits.create("profiles", "id uuid", [ALIVE]))
    sweep.subject(pooled.truth())

    run_on(sweep, pooled, "visits", vacuum=True).expect(0, rows=1, warnings=[])

    settings = "SELECT current_setting('row_security'), current_setting('statement_timeout')"
    assert {pooled.rows(settings)[0] for _ in range(4)} == {("on", "0")}


def test_the_sweep_yields_to_a_lock_and_the_retry_finishes(sweep, visits):
    with closing(visits.connect()) as application:
        application.cursor().execute("BEGIN; SELECT * FROM visits FOR UPDATE")
        result = run_on(sweep, visits, "visits", timeout="1s", retries=0).expect(1, rows=0)
        assert "holds a lock" in result.stderr
    sweep.run().expect(0, rows=1)


def test_a_deadlock_is_retried(sweep, pg):
    pg.create("posts", "id integer PRIMARY KEY, profile_id uuid", [(1, ALIVE), (2, ORPHAN)])
    pg.create("pins", "id integer", [1, 2])
    sweep.store("app", pg.store("posts", target("pins.id", via="posts.id"), lock_budget="9s"))
    with closing(pg.connect()) as application:
        cursor = application.cursor()
        cursor.execute("SET deadlock_timeout = '1min'; BEGIN; SELECT * FROM posts FOR UPDATE")
        running = sweep.start("run", "--json", "-v")
        wait_until(lambda: waiting_for_a_lock(pg), "the sweep to reach the parent")
        cursor.execute("SELECT * FROM pins FOR UPDATE; COMMIT")

    assert "deadlock" in running.wait().expect(0, rows=2).stderr


def test_a_child_committed_during_the_delete_is_not_cascaded_away(sweep, pg):
    pg.create("posts", "id integer PRIMARY KEY, profile_id uuid", [(1, ALIVE), (2, ORPHAN)])
    pg.create("pins", "id integer REFERENCES posts ON DELETE CASCADE")
    sweep.store("app", pg.store("posts"))
    with closing(pg.connect()) as application:
        cursor = application.cursor()
        cursor.execute("BEGIN; INSERT INTO pins VALUES (2)")
        running = sweep.start("run", "--json")
        wait_until(lambda: waiting_for_a_lock(pg), "the sweep to reach the parent")
        cursor.execute("COMMIT")

    assert running.wait().expect(3).guards == {"foreign_key"}
    assert ids(pg, "pins") == [2]


def on_delete(database, body, when="TRIGGER meddle BEFORE DELETE ON visits"):
    database.execute(f"""CREATE SEQUENCE tries;
        CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN {body}; RETURN old; END $$;
        CREATE {when} FOR EACH ROW EXECUTE FUNCTION meddle()""")


AT_COMMIT = "CONSTRAINT TRIGGER meddle AFTER DELETE ON visits INITIALLY DEFERRED"


def test_a_connection_lost_at_the_commit_is_looked_up_and_retried(sweep, visits):
    on_delete(visits, "IF nextval('tries') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid());"
              " LOOP END LOOP; END IF", AT_COMMIT)

    run_on(sweep, visits, "visits").expect(0, rows=1)
    assert visits.column("SELECT last_value FROM tries") == [2]


def test_a_refusal_at_the_commit_is_a_failure_that_quotes_no_row(sweep, visits):
    on_delete(visits, "RAISE NOTICE '%', old; RAISE insufficient_privilege USING MESSAGE = old",
              AT_COMMIT)

    assert ORPHAN not in run_on(sweep, visits, "visits").expect(1, rows=0).output
    assert visits.count("visits") == 2


def test_a_batch_that_times_out_is_halved(sweep, visits):
    visits.insert("visits", GONE[1:4])
    # The third row of a transaction never ends.
    on_delete(visits, "IF set_config('my.rows', concat(current_setting('my.rows', true), 'x'),"
              " true) = 'xxx' THEN LOOP END LOOP; END IF")

    run_on(sweep, visits, "visits", timeout="1s").expect(0, rows=4)


def test_a_rule_that_ignores_the_delete_is_not_verified(sweep, visits):
    visits.execute("CREATE RULE keep AS ON DELETE TO visits DO INSTEAD NOTHING")

    assert "would have remained" in run_on(sweep, visits, "visits").expect(1, rows=0).stderr


def test_vacuum_takes_the_tables_changed_and_says_when_it_may_not(sweep, visits):
    visits.create("quiet", "profile_id uuid", [ALIVE])
    url = visits.url_for(new_role(visits), PASSWORD)

    run_on(sweep, visits, "visits", "quiet", vacuum=True).expect(0, warnings=[])
    vacuumed = "SELECT relname FROM pg_stat_user_tables WHERE vacuum_count > 0"
    assert wait_until(lambda: visits.column(vacuumed), "statistics") == ["visits"]

    visits.insert("visits", [SECOND_ORPHAN])
    result = run_on(sweep, visits, "visits", "quiet", vacuum=True, url=url, arguments=["--force"])
    assert 'could not vacuum "visits"' in result.expect(0).json["warnings"][0]


def test_service_and_password_files_are_honoured(sweep, visits):
    role = new_role(visits)
    (sweep.folder / ".pg_service.conf").write_text(
        f"[ops]\nhost={HOST}\nport={visits.server.port}\ndbname={visits.name}\nuser={role}\n")
    passwords = sweep.folder / ".pgpass"
    passwords.write_text(f"*:*:*:{role}:{PASSWORD}\n")
    passwords.chmod(0o600)

    run_on(sweep, visits, "visits", url="service=ops").expect(0, rows=1)


def test_a_malformed_url_is_refused_without_being_repeated(sweep, visits):
    result = run_on(sweep, visits, "visits", url=visits.url_for("me", f"{PASSWORD}%zz")).expect(1)

    assert "not a PostgreSQL connection string" in result.stderr and PASSWORD not in result.output


@pytest.mark.extra
def test_a_server_that_is_too_old_is_refused(sweep):
    with Postgres("too-old") as server:
        old = server.new_database().create("visits", "profile_id uuid", [ALIVE, ORPHAN])

        assert "PostgreSQL 12, and 13 or later" in run_on(sweep, old, "visits").expect(1).stderr
        assert old.count("visits") == 2


@pytest.mark.parametrize("words", [
    "Tenant or user not found", "(ENOTFOUND) tenant/user postgres.abc not found",
    "(ENOIDENTIFIER) no tenant identifier provided (external_id or sni_hostname required)"])
def test_a_pooler_that_knows_no_such_tenant_is_explained_and_not_tried_again(sweep, words):
    calls = []

    class Pooler(BaseRequestHandler):
        def handle(self):
            calls.append(self.request.recv(4096))
            fields = f"SFATAL\0CXX000\0M{words}\0\0".encode()
            self.request.sendall(b"E" + (len(fields) + 4).to_bytes(4, "big") + fields)

    with TCPServer((HOST, 0), Pooler) as pooler:
        threading.Thread(target=pooler.serve_forever, args=(0.01,), daemon=True).start()
        url = f"postgresql://postgres@{HOST}:{pooler.server_address[1]}/x?sslmode=disable"
        sweep.store("app", {"type": "postgres", "url": url + "&gssencmode=disable",
                            "targets": [{"table": "visits", "column": "profile_id"}]})
        result = sweep.run().expect(1, state="failed")
        pooler.shutdown()

    assert "ROLE.PROJECT" in result.stderr and len(calls) == 1
