"""What is particular to SQLite's tables and files. D1 shares the tests of its SQL."""
import re
from contextlib import closing

import pytest

from support.basic_setup import GONE, LIVING
from support.tables import ALIVE, ORPHAN, ids, run_on, target

pytestmark = pytest.mark.usefixtures("setup")
SECRET = "xylophonist"


@pytest.fixture(params=["sqlite", "d1"])
def either(request, new_database):
    return new_database(request.param)


@pytest.fixture
def file(new_database):
    return new_database("sqlite")


def on_disk(database, text):
    return any(text.encode() in path.read_bytes()
               for path in database.path.parent.glob(database.path.name + "*"))


@pytest.mark.parametrize("definition", [
    "(a integer, b text, profile_id text, PRIMARY KEY (b, a)) WITHOUT ROWID",
    "(rowid integer, _rowid_ text, profile_id text)",
    "(rowid integer, _rowid_ text, profile_id text, oid integer)",
    "(a integer, b text, profile_id text COLLATE NOCASE UNIQUE)",
    "(a integer, b text, profile_id any) STRICT",
])
def test_every_shape_of_table_is_walked_in_full(sweep, file, definition):
    file.execute(f"CREATE TABLE visits {definition}")
    first, second = file.column("SELECT name FROM pragma_table_info('visits') LIMIT 2")
    keys = GONE[:2] + LIVING + GONE[2:]
    file.insert(f"visits ({first}, {second}, profile_id)",
                [(n % 50, f"row {n // 50}", key) for n, key in enumerate(keys)])
    sweep.catalog["page_size"] = 1

    assert run_on(sweep, file, "visits").expect(0, rows=5).target("visits")["keys"] == 205
    assert file.values("visits") == set(LIVING)


def test_an_index_of_mixed_types_is_walked_across_them(sweep, either):
    either.create("users", "id integer PRIMARY KEY", range(1, 41))
    either.create("events", "user_id", [
        *range(1, 41), 41, 42.0, 0.1, *map(str, range(1, 41)), "43", " 44", b"\0", b"\xff"])
    either.execute("INSERT INTO events VALUES (CAST(x'ff00' AS TEXT)), (9e999);"
                   "CREATE INDEX events_user ON events (user_id)")
    sweep.catalog["page_size"] = 1
    sweep.subject(either.truth("users"), key="integer")

    result = run_on(sweep, either, target("events.user_id")).expect(0, rows=4)

    assert result.target("events")["malformed_keys"] == 5
    assert either.count("events") == 85


def test_parent_ids_of_any_type_are_followed_exactly(sweep, either):
    doomed = ["x'00ff'", "CAST(x'ff0061' AS TEXT)", "0.1", str(2**53 + 1), "'abc'", "'007'", "0"]
    spared = ["x'00fe'", "CAST(x'ff0062' AS TEXT)", "0.2", str(2**53), "'ABC'", "7", "''"]
    either.create("posts", "id, profile_id text").create("files", "post_id COLLATE NOCASE, id")
    for owner, values in ((ORPHAN, doomed), (ALIVE, spared)):
        either.execute("; ".join(f"INSERT INTO posts VALUES ({value}, '{owner}'); "
                                 f"INSERT INTO files VALUES ({value}, '{owner}')"
                                 for value in values))

    run_on(sweep, either, "posts", target("files.post_id", via="posts.id")).expect(0, rows=14)

    assert ids(either, "files") == [ALIVE] * 7


@pytest.mark.parametrize("column, spared, doomed", [("text COLLATE NOCASE", "ABC", "abc"),
                                                    ("numeric", 12000, "12e3")])
def test_what_an_index_takes_for_equal_is_not_erased(sweep, either, column, spared, doomed):
    either.create("posts", "id, profile_id text", [(spared, ALIVE), (doomed, ORPHAN)])
    either.create("files", f"id {column} UNIQUE", [spared])

    run_on(sweep, either, "posts", target("files.id", via="posts.id")).expect(0, rows=1)
    assert ids(either, "files") == [spared]


def test_a_cascade_by_the_parents_collation_is_seen(sweep, either):
    either.create("posts", "id text COLLATE NOCASE PRIMARY KEY, profile_id text",
                  [("a", ALIVE), ("b", ORPHAN)])
    either.create("files", "post_id text REFERENCES POSTS (ID) ON DELETE CASCADE", ["B"])

    assert run_on(sweep, either, "posts").expect(3).guards == {"foreign_key"}
    assert either.count("files") == 1


def test_anonymizing_cannot_replace_a_living_persons_row(sweep, either):
    either.create("cards", "profile_id text, email text UNIQUE ON CONFLICT REPLACE",
                  [(ALIVE, "none"), (ORPHAN, "o@example.org")])

    result = run_on(sweep, either, target("cards.profile_id", "anonymize", set={"email": "none"}))

    assert "UNIQUE" in result.expect(1).stderr
    assert either.values("cards") == {ALIVE, ORPHAN}


def test_a_text_key_that_the_truth_holds_as_a_number_or_blob_is_alive(sweep, either):
    either.create("users", "id", ["ann", 7, b"bob"])
    either.create("events", "user_id text", ["ann", "7", "bob", "cy"])
    sweep.subject(either.truth("users"), key="text")

    run_on(sweep, either, target("events.user_id")).expect(0, rows=1)
    assert either.values("events", "user_id") == {"ann", "7", "bob"}


def test_a_truth_may_be_a_view_with_a_where(sweep, either):
    either.create("users", "id text, closed integer", [(ALIVE.upper(), 0), (ORPHAN, 1)])
    either.execute("CREATE VIEW people AS SELECT * FROM users")
    either.create("visits", "profile_id text", [ALIVE, ORPHAN])
    sweep.subject(either.truth("people", where='"closed" = 0'))

    run_on(sweep, either, "visits").expect(0, rows=1)
    assert either.values("visits") == {ALIVE}


def test_a_broken_view_or_a_missing_module_elsewhere_does_no_harm(sweep, file):
    file.create("visits", "profile_id text", [ALIVE, ORPHAN])
    file.execute("""CREATE VIEW broken AS SELECT * FROM nowhere; PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES
            ('table', 'vectors', 'vectors', 0, 'CREATE VIRTUAL TABLE vectors USING vec0(a)')""")

    run_on(sweep, file, "visits").expect(0, rows=1)


@pytest.mark.parametrize("optimized", [False, True])
def test_a_search_index_gives_up_its_words_when_optimized(sweep, file, optimized):
    file.execute("CREATE VIRTUAL TABLE search USING fts5(profile_id UNINDEXED, body)")
    file.insert("search", [(ALIVE, "alpha"), (ORPHAN, SECRET)])
    after = ["INSERT INTO search (search) VALUES ('optimize')"] * optimized

    run_on(sweep, file, "search", after=after).expect(0, rows=1)

    assert on_disk(file, SECRET) != optimized


@pytest.mark.parametrize("vacuum", [False, True])
def test_vacuum_removes_what_the_application_left_in_free_pages(sweep, file, vacuum):
    file.create("visits", "profile_id text, note text", [(ALIVE, ""), (ORPHAN, "")])
    file.create("drafts", "note text", [SECRET * 5000])
    file.execute("PRAGMA secure_delete = OFF; DELETE FROM drafts")

    run_on(sweep, file, "visits", vacuum=vacuum).expect(0, rows=1)

    assert on_disk(file, SECRET) != vacuum


def test_a_reader_that_pins_the_log_is_reported_and_the_next_run_empties_it(sweep, file):
    file.execute("PRAGMA journal_mode = WAL")
    with closing(file.connect()) as reader:
        reader.execute("SELECT * FROM sqlite_master").fetchall()
        file.create("visits", "profile_id text, note text", [(ALIVE, ""), (ORPHAN, SECRET)])
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM visits").fetchall()

        [warning] = run_on(sweep, file, "visits", timeout="300ms").expect(0).json["warnings"]
        assert "write-ahead log" in warning

        reader.execute("COMMIT")
        sweep.run("--force").expect(0, warnings=[])
        assert file.path.with_name(file.path.name + "-wal").stat().st_size == 0


def test_a_cascade_deeper_than_sqlite_allows_is_named_and_erases_nothing(sweep, file):
    file.create("posts", "id integer PRIMARY KEY, profile_id text, parent integer "
                "REFERENCES posts ON DELETE CASCADE",
                [(0, ALIVE, None), (1, ORPHAN, None),
                 *((n + 1, ORPHAN, n) for n in range(1, 1100))])

    assert re.search("too many levels|too deep", run_on(sweep, file, "posts").expect(1).stderr)
    assert file.count("posts") == 1101


def test_a_triggers_own_words_are_not_repeated(sweep, either):
    either.create("visits", "profile_id text", [ALIVE, ORPHAN])
    either.execute("CREATE TRIGGER guard BEFORE DELETE ON visits "
                   f"BEGIN SELECT raise(ABORT, 'no such {SECRET}'); END")

    result = run_on(sweep, either, "visits").expect(1)

    assert "trigger" in result.stderr and SECRET not in result.output
