"""With the truth in the same PostgreSQL database, the engine drops the living keys. The night is
the same as if each had been asked about."""
from datetime import timedelta

import pytest

from support.keys import uuids
from support.tables import target

KEYS = {"integer": ("bigint", list(range(1, 401)), [0, -1]),
        "uuid": ("uuid", uuids(400, "sifting"), ["00000000-0000-0000-0000-000000000000"]),
        "text": ("text", [f"k'{number},é" for number in range(400)], ["", "x" * 2000])}


@pytest.fixture
def app(sweep, new_database):
    sweep.catalog["page_size"] = 1
    return new_database("postgres")


def arrange(sweep, app, living, tables, key="integer", **settings):
    column = KEYS[key][0]
    app.create("users", f"id {column} PRIMARY KEY, active boolean DEFAULT true")
    app.insert("users (id)", living)
    for table, keys in tables.items():
        app.create(table, f"user_id {column}", keys).execute(f"CREATE INDEX ON {table} (user_id)")
    sweep.subject(app.truth("users", where="active"), "user", key, **settings)
    sweep.store("app", app.store(*(target(f"{table}.user_id") for table in tables)))


def counts(result):
    return [result.json["spared"], *({name: entry.get(name) for name in (
        "keys", "orphan_keys", "malformed_keys", "rows")} for entry in result.json["targets"])]


@pytest.mark.parametrize("rows_a_key", [1, 100])
@pytest.mark.parametrize("key", KEYS)
def test_the_counts_are_those_of_a_walk(sweep, app, key, rows_a_key):
    _, keys, no_keys = KEYS[key]
    arrange(sweep, app, keys[5:] + no_keys,
            {"notes": (keys + no_keys + [None]) * rows_a_key, "tasks": keys[::3]}, key)
    app.rows("UPDATE users SET active = nullif(id = ?, true) WHERE id IN (?, ?) RETURNING 1",
             keys[10], keys[10], keys[11])
    app.execute("ANALYZE")

    sifted = sweep.run("--dry-run", "-v").expect(0)
    sweep.catalog["stores"]["app"]["url"] += "?connect_timeout=9"
    walked = sweep.run("--dry-run", "-v").expect(0)

    assert "sifting" in sifted.stderr and "walking" not in sifted.stderr
    assert "sifting" not in walked.stderr and counts(sifted) == counts(walked)
    assert [sifted.target("notes")[name] for name in ("keys", "rows")] == [400, 6 * rows_a_key]
    assert sifted.json["spared"]["unknown"] == 1


def test_statistics_that_are_out_of_date_lose_no_key(sweep, app):
    arrange(sweep, app, range(1, 500), {"notes": [1]})
    app.execute("ANALYZE; ALTER TABLE notes SET (autovacuum_enabled = false)")
    app.insert("notes", range(2, 503))

    assert sweep.run().expect(0, rows=3).target("notes")["keys"] == 502


def test_a_value_that_is_no_key_does_not_prove_a_column(sweep, app):
    arrange(sweep, app, [0, 1], {"notes": [1], "tasks": [0, 50]})

    assert sweep.run().expect(3, erased_rows=0).guards == {"target_unproven"}


@pytest.mark.parametrize("orphans, status", [(20, 0), (21, 3)])
def test_max_share_is_of_all_the_keys_and_not_of_one_tables(sweep, app, orphans, status):
    gone = list(range(1001, 1001 + orphans))
    arrange(sweep, app, range(1, 181), {"notes": [*range(1, 91), *gone[:10]],
                                        "tasks": [*range(91, 181), *gone[10:20]],
                                        "files": [1, *gone[20:]]})

    result = sweep.run().expect(status)

    assert result.guards == ({"max_share"} if status else set())
    assert [entry["keys"] for entry in result.json["targets"][:2]] == [100, 100]


def test_grace_begins_again_for_a_key_that_was_seen_alive(sweep, app):
    arrange(sweep, app, [1], {"notes": [1, 50]}, grace="36h")
    sweep.store("broken", {"type": "sqlite", "path": "missing.db",
                           "targets": [target("notes.user_id")], "retries": 0})
    sweep.run().expect(1, rows=0)
    app.insert("users (id)", [50])
    sweep.run(at=timedelta(days=1)).expect(1, rows=0)
    app.execute("DELETE FROM users WHERE id = 50")

    sweep.run(at=timedelta(days=2)).expect(1, rows=0)
    sweep.run(at=timedelta(days=4)).expect(1, rows=1)


def test_a_query_that_fails_leaves_the_target_to_the_walk(sweep, app):
    arrange(sweep, app, range(1, 100), {"notes": [*range(80, 100), 500]})
    sweep.catalog["subjects"]["user"]["truth"]["where"] = (
        "1 / (current_setting('enable_hashjoin') = 'on')::integer = 1")

    result = sweep.run("-v").expect(0, rows=1)

    assert "could not sift" in result.stderr and result.target("notes")["keys"] == 21


@pytest.mark.parametrize("rows_a_key", [1, 7, 60])
def test_a_walk_through_partitions_finds_every_key(sweep, app, new_database, rows_a_key):
    app.execute("CREATE TABLE notes (part integer, user_id bigint) PARTITION BY HASH (part);"
                + "".join(f"CREATE TABLE notes_{part} PARTITION OF notes FOR VALUES WITH "
                          f"(MODULUS 3, REMAINDER {part});" for part in range(3))
                + f"INSERT INTO notes SELECT i, 1 + i % 100 FROM generate_series(1, "
                f"{100 * rows_a_key}) i; CREATE INDEX ON notes (user_id)")
    accounts = new_database("sqlite").create("users", "id integer PRIMARY KEY",
                                             [key for key in range(1, 101) if key % 10])
    sweep.subject(accounts.truth("users"), "user", "integer")

    result = sweep.store("app", app.store(target("notes.user_id"))).run()

    assert result.expect(0, rows=10 * rows_a_key).target("notes")["keys"] == 100
