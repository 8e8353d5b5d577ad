"""What comes back is exactly what went: every type, and every way to tell rows apart."""
import json
import random
import struct

import pytest

from support.mistake import LOST, Mistake, on
from support.people import by, under

REALS = [0.1, -1 / 3, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 1e22, 1e23, 2.0]
POSTGRES_VALUES = {
    "bigint": "-9223372036854775808", "numeric": "123456789012345678901234567890.12000",
    "numeric(6, 2)": "NaN", "real": "0.1234567", "double precision": "0.30000000000000004",
    "float8": "-0", "money": "-12.34", "boolean": "f", "bytea": r"\x00ff5c", "bpchar": "pad  ",
    "char(5)": "ab", '"char"': "x", "text": 'a\\b"\n\t\x01 é😀', "varchar(3)": "",
    "json": '{ "b":1,"b": 2.50, "u":"\\u0000" }', "jsonb": '{"n": 1.50, "s": "null"}',
    "json ": "null", "xml": "text <a b='1'/>", "int[]": "[0:1][2:3]={{1,NULL},{3,4}}",
    "text[]": '{"NULL",NULL,"a,b",""}', "timestamptz": "2027-03-04 05:06:07.123456+05:45",
    "timestamp": "0044-03-15 12:00:00 BC", "date": "2027-02-03", "timetz": "12:00:00-03:30",
    "interval": "-1 year +2 mons -3 days +04:05:06.7", "inet": "10.0.0.1", "cidr": "10.0.0.0/8",
    "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "bit(3)": "101", "varbit": "10",
    "point": "(0.1,1e-20)", "tsvector": "a:1A b:2", "tstzrange": "[2027-01-02 03:04+01,)",
    "mood": "sad", "pair": '(1,"a ""b")', "positive": "5", "pair[]": '{"(1,x)",NULL}',
}


def random_reals(count):
    chance = random.Random("reals")
    reals = (struct.unpack("d", chance.randbytes(8))[0] for _ in range(count))
    return [real for real in reals if real == real]


def exactly(real):
    """In SQL that does not depend on how SQLite reads digits."""
    whole, power = real.as_integer_ratio()
    shift = max(abs(whole).bit_length() - 53, 0)
    return f"{whole >> shift} * pow(2, {shift - power.bit_length() + 1})"


@on("sqlite", "d1")
def test_every_storage_class_comes_back(mistake):
    values = ["NULL", "0", "9007199254740993", "-9223372036854775807 - 1", "9e999", "-9e999",
              "''", "x''", "x'00ff'", "'007'", "'[1]'", "'{\"b\":\"00\"}'", "'é😀\"\\'",
              "CAST(x'610062' AS TEXT)", "CAST(x'ff41' AS TEXT)", "char(1, 2, 3, 10)",
              *map(exactly, REALS)]
    mistake.add("things", "user_id integer, plain, number numeric, word text, real real",
                [(1, 1, 1, 1, 1)], by("things"))
    mistake.app.execute("INSERT INTO things VALUES " + ", ".join(
        f"({LOST}, {value}, {value}, {value}, {value})" for value in values))
    mistake.expect_round_trip()


@on("sqlite", "d1")
def test_every_bit_of_a_real_comes_back(mistake):
    reals = random_reals(1000)
    mistake.add("reals", "id integer PRIMARY KEY, user_id integer, value", [(0, 1, 0)], by("reals"))
    mistake.app.execute("INSERT INTO reals (user_id, value) VALUES " + ", ".join(
        f"({LOST}, {exactly(real)})" for real in reals))
    mistake.app.execute("CREATE TABLE twin AS SELECT * FROM reals")
    mistake.expect_round_trip()
    assert mistake.app.count("reals JOIN twin USING (id, value)") == len(reals) + 1


@on("postgres")
@pytest.mark.parametrize("key", ["", "id serial PRIMARY KEY,"])
def test_every_type_comes_back_whatever_the_servers_settings(mistake, key):
    app = mistake.app
    columns = {f"c{number}": pair for number, pair in enumerate(POSTGRES_VALUES.items())}
    app.execute("CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (n int, s text); "
                "CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    for table, settings in ("gone", {}), ("blanked", {"action": "anonymize",
                                                      "set": dict.fromkeys(columns)}):
        mistake.add(table, key + "user_id integer, " + ", ".join(
            f"{name} {sort}" for name, (sort, _) in columns.items()), [], by(table, **settings))
        app.insert(f"{table} (user_id, {', '.join(columns)})", [
            (user, *(value for _, value in columns.values())) for user in (1, LOST)])
        app.insert(f"{table} (user_id)", [LOST])
    mistake.sweep.environment["PGOPTIONS"] = (
        "-c extra_float_digits=-3 -c DateStyle=SQL,DMY -c IntervalStyle=sql_standard "
        "-c TimeZone=Asia/Kolkata -c bytea_output=escape")
    mistake.made()
    mistake.sweep.environment["PGOPTIONS"] = "-c DateStyle=SQL,MDY -c TimeZone=America/St_Johns"

    mistake.undo(LOST).expect(0, warnings=[])

    assert mistake.state() == mistake.before


@on()
def test_generated_and_identity_columns_come_back(mistake, engine):
    numbered = "GENERATED ALWAYS AS IDENTITY" * (engine == "postgres")
    mistake.add("items", f"id integer {numbered} PRIMARY KEY, user_id integer, price integer, "
                "doubled integer GENERATED ALWAYS AS (price * 2) STORED", [], by("items"))
    mistake.app.insert("items (user_id, price)", [(1, 3), (LOST, 4), (2, 5)])
    mistake.expect_round_trip()


@on("sqlite", "d1")
def test_rowids_and_tables_without_them_come_back(mistake):
    mistake.add("tags", "name text PRIMARY KEY, user_id integer",
                [("a", LOST), ("b", 1), (None, LOST), (None, LOST), ("c", 2)], by("tags"))
    mistake.app.execute("CREATE TABLE pairs (user_id integer, n blob, PRIMARY KEY (n, user_id)) "
                        "WITHOUT ROWID")
    mistake.app.insert("pairs", [(1, b"a"), (LOST, b"a"), (LOST, 5)])
    mistake.watch("pairs", by("pairs"))
    mistake.expect_round_trip()


@on("sqlite", "d1")
def test_a_hidden_rowid_that_is_taken_is_no_conflict(mistake):
    mistake.add("log", "user_id integer, line text", [(1, "a"), (LOST, "b"), (LOST, "c")],
                by("log"))
    mistake.made()
    mistake.app.insert("log", [(2, "new")])

    mistake.undo(LOST).expect(0)

    assert mistake.app.rows("SELECT rowid, line FROM log") == [
        (1, "a"), (2, "new"), (3, "c"), (4, "b")]


@on()
def test_twins_without_a_key_come_back_in_their_number(mistake):
    twins = [(1, "x"), (None, "x"), *[(LOST, "x")] * 3, (None, "x"), (LOST, None)]
    mistake.add("gone", "user_id integer, what text", twins, by("gone"))
    mistake.add("kept", "user_id integer, what text", twins, by("kept", action="unlink"))
    mistake.expect_round_trip()


@on("postgres")
def test_rows_go_back_to_their_partition_and_to_the_table_that_inherits(mistake):
    mistake.app.execute(f"""
        CREATE TABLE events (user_id int, n int) PARTITION BY RANGE (n);
        CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (5);
        CREATE TABLE late (n int, user_id int);
        ALTER TABLE events ATTACH PARTITION late DEFAULT;
        INSERT INTO events VALUES (1, 1), (1, 9), ({LOST}, 2), ({LOST}, 8), ({LOST}, 8);
        CREATE TABLE docs (id int PRIMARY KEY, user_id int, editor int);
        CREATE TABLE scans (pages int) INHERITS (docs);
        INSERT INTO docs VALUES (1, 1, 1), (2, {LOST}, 1), (3, 1, {LOST});
        INSERT INTO scans VALUES (2, {LOST}, 1, 12), (3, 1, {LOST}, 13)""")
    mistake.watch("events", by("events"), by("late"))
    mistake.watch("docs", by("docs"), by("docs", "editor", action="unlink"))
    mistake.watch("scans")
    mistake.made()

    mistake.undo(LOST).expect(0, rows=8)

    assert mistake.state() == mistake.before


@on()
def test_rows_that_refer_to_each_other_come_back(mistake, engine):
    later = "" if engine == "postgres" else "REFERENCES covers (id)"
    mistake.add("albums", f"id integer PRIMARY KEY, user_id integer, cover integer {later}",
                [], by("albums"))
    mistake.add("covers", "id integer PRIMARY KEY, album integer NOT NULL REFERENCES albums (id), "
                "under integer REFERENCES covers (id)", [], under("covers", "album", "albums"))
    mistake.app.insert("albums", [(1, 1, None), (2, LOST, None)])
    mistake.app.insert("covers", [(1, 1, None), (2, 2, None), (3, 2, 2)])
    if engine == "postgres":
        mistake.app.execute("ALTER TABLE albums ADD FOREIGN KEY (cover) REFERENCES covers")
    mistake.app.execute("UPDATE albums SET cover = id; UPDATE covers SET under = 3 WHERE id = 2")
    mistake.expect_round_trip()


@on()
@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_what_an_expression_gave_at_random_is_taken_back(mistake, engine, key):
    chance = "gen_random_uuid()::text" if engine == "postgres" else "hex(randomblob(8))"
    mistake.add("cards", f"id integer {key}, user_id integer, email text, points integer",
                [(1, 1, "a", 1), (2, LOST, "b", 2), (3, LOST, "c", 3)],
                by("cards", action="anonymize", set={"email": {"sql": chance}, "points": "0"}))
    mistake.expect_round_trip()


@on()
def test_a_key_that_went_to_an_heir_comes_back(mistake):
    mistake.add("members", "team integer NOT NULL, user_id integer NOT NULL, role text, "
                "PRIMARY KEY (team, user_id)", [(1, 2, "a"), (1, LOST, "b"), (2, LOST, "c")],
                by("members", action="anonymize", set={"user_id": {"sql": "team"}}))
    mistake.expect_round_trip()


@on()
def test_json_comes_back_as_it_was_written(mistake, engine):
    written = '{ "ids": [1,  %d, 2.50],\n"by": {"id": %d} }' % (LOST, LOST)
    mistake.add("rooms",
                f"id integer PRIMARY KEY, data {'json' if engine == 'postgres' else 'text'}",
                [(1, json.dumps({"ids": [1], "by": {"id": 1}})), (2, written)],
                by("rooms", "data", path="$.ids[*]", action="unlink"),
                by("rooms", "data", path="$.by.id", action="unlink"))
    mistake.expect_round_trip()


@on()
def test_a_wide_table_with_odd_names_comes_back(mistake):
    names = [f'"c {number}\'s ""$1"' for number in range(98)]
    mistake.app.execute(f'CREATE TABLE wide (value integer, {" text, ".join(names)} text)')
    mistake.app.insert("wide", [(user, *map(str, range(98))) for user in (1, LOST)])
    mistake.store["targets"].append(by("wide", "value"))
    before = mistake.app.rows("SELECT * FROM wide ORDER BY 1")
    mistake.expect_round_trip()
    assert mistake.app.rows("SELECT * FROM wide ORDER BY 1") == before


@on()
def test_more_rows_than_one_statement_takes_come_back(mistake, engine):
    filler = "repeat('x', 4000)" if engine == "postgres" else "hex(zeroblob(2000))"
    mistake.add("pages", "id integer PRIMARY KEY, user_id integer, body text", [(0, 1, "")],
                by("pages"))
    mistake.app.execute(f"INSERT INTO pages SELECT a.id * 100 + b.id, {LOST}, {filler} || b.id "
                        "FROM users a, users b WHERE a.id <= 6")
    mistake.expect_round_trip()


def test_text_comes_back_to_a_database_in_utf_16(sweep):
    app = sweep.sqlite("wide")
    app.execute("PRAGMA encoding = 'UTF-16le'; CREATE TABLE first (one)")
    mistake = Mistake(sweep, app)
    mistake.app.insert("notes", [(LOST, text) for text in ("\t", "é\n\n", "😀")])
    app.execute(f"INSERT INTO notes VALUES ({LOST}, 'a' || char(0) || 'b')")
    assert app.column("PRAGMA encoding") == ["UTF-16le"]
    mistake.expect_round_trip()


@on("postgres")
def test_a_number_fits_a_wider_scale_and_not_a_narrower(mistake):
    mistake.add("bills", "user_id integer, total numeric", [(1, 1), (LOST, "1.25")], by("bills"))
    mistake.made()
    mistake.app.execute("ALTER TABLE bills ALTER total TYPE numeric(9, 1)")
    mistake.expect_left_alone("would alter a saved value")
    mistake.app.execute("ALTER TABLE bills ALTER total TYPE numeric(9, 4)")
    mistake.undo(LOST).expect(0, rows=2)
