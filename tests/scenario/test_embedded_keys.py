"""Keys inside JSON, arrays and text: `path` and `pattern`."""
import json
import re

import pytest

from support.tables import ALIVE, ORPHAN, ids, run_on, target, with_users

BIG = 2 ** 53


@pytest.fixture(params=["sqlite", "d1", "postgres json", "postgres jsonb"])
def documents(request, sweep, new_database):
    """documents(texts, ...) is a database whose table `docs` has them in `body`."""
    engine, *column_type = request.param.split()

    def create(texts, **users):
        database = with_users(sweep, new_database(engine), **users)
        database.exact = column_type != ["jsonb"]
        return database.create(
            "docs", f"id integer PRIMARY KEY, body {[*column_type, 'text'][0]}", enumerate(texts))
    return create


def bodies(database):
    return database.column("SELECT CAST(body AS text) FROM docs ORDER BY id")


def test_a_member_is_a_key_only_as_a_string_or_a_whole_number(sweep, documents):
    values = ["1", "61", '"62"', '" 063"', "null", '""', "0", "true", "61.5", "61.0", "[61]",
              '{"id": 61}', '"x"', "1" + "0" * 30]
    database = documents([*(f'{{"by": {{"id": {value}}}}}' for value in values),
                          '{"by": 61}', '{"id": 61}', "[61]", "61", None])

    result = run_on(sweep, database, target("docs.body", path="$.by.id")).expect(0, rows=3)

    assert ids(database, "docs") == [0, *range(4, 19)]
    assert result.target("docs")["malformed_keys"] == 7


def test_a_key_never_passes_through_a_double(sweep, documents):
    database = documents([f'{{"id": {key}}}' for key in (BIG, BIG + 1, BIG + 2, BIG + 3)],
                         living=[BIG + 1, BIG + 2])

    run_on(sweep, database, target("docs.body", path="$.id")).expect(0, rows=2)

    assert ids(database, "docs") == [1, 2]


def test_only_a_string_is_a_text_key(sweep, documents):
    database = documents(map(json.dumps, [{"k": key} for key in ("ann", "b'%_\"é", 7, {}, True)]),
                         key="text", living=["ann", "007"])

    result = run_on(sweep, database, target("docs.body", path="$.k")).expect(0, rows=1)

    assert (ids(database, "docs"), result.target("docs")["malformed_keys"]) == ([0, 2, 3, 4], 3)


@pytest.mark.parametrize("name", ["a b", "it's", "é/ü", "x.y", "0", "?1"])
@pytest.mark.parametrize("ending", ["", "[*]"])
def test_a_members_name_stays_text(sweep, documents, name, ending):
    def document(*keys):
        return {name: {"id": [key for key in keys if key] if ending else keys[-1]}}

    database = documents([json.dumps(document(1)), json.dumps(document(1, 61)),
                          json.dumps(document(1, 61), ensure_ascii=False), '[{"id": 61}]'])

    run_on(sweep, database, target("docs.body", "unlink", path=f'$."{name}".id{ending}')).expect(0)

    assert [json.loads(body) for body in bodies(database)] == [
        document(1), document(1, None), document(1, None), [{"id": 61}]]


@pytest.mark.parametrize("text", ['"\\u00e9\\n"', '"é"'])
def test_unlinking_leaves_every_other_value_exact(sweep, documents, text):
    rest = (f'{BIG + 1},0.10000000000000000001,1.50,123456789012345678901234567890,true,null,'
            f'{text},"1",[61],{{"a":61}}')
    database = documents([f'{{"z":1.50,"by":61,"to":62,"ids":[61,{rest},"62",61],"a":[{rest}]}}',
                          '{"by":1,"to":1,"ids":[1]}'], living=[1, BIG + 1])
    paths = [target("docs.body", "unlink", path=path) for path in ("$.by", "$.ids[*]", "$.to")]

    run_on(sweep, database, *paths).expect(0, rows=1)

    wanted = f'{{"z":1.50,"by":null,"to":null,"ids":[{rest}],"a":[{rest}]}}'
    found = bodies(database)[0]
    assert json.loads(found, parse_float=str) == json.loads(wanted, parse_float=str)
    assert not database.exact or re.sub(r"\s", "", found) == wanted
    sweep.run("--force").expect(0, rows=0)


@pytest.mark.parametrize("engine", ["sqlite", "d1"])
@pytest.mark.parametrize("path, good", [("$.id", '{"id":%s}'), ("$.id[*]", '{"id":[%s]}')])
def test_what_is_not_json_is_malformed_and_left_alone(sweep, new_database, engine, path, good):
    bad = ["", "61 x", (good % 61)[:-1], "{id: 61}", (good % 61)[:-1] + "," + (good % 1)[1:],
           good % r'"61\u0000x"']
    database = with_users(sweep, new_database(engine)).create(
        "docs", "id integer, body", enumerate([*bad, good % 1, (good % 61).encode()]))

    result = run_on(sweep, database, target("docs.body", "unlink", path=path)).expect(0, rows=1)

    assert result.target("docs")["malformed_keys"] == len(bad)
    assert bodies(database)[:-1] == [*bad, good % 1] and "61" not in bodies(database)[-1]
    assert database.count("docs", "typeof(body) = 'blob'") == 1


def test_json_that_postgresql_cannot_read_stops_nobody(sweep, new_database):
    database = with_users(sweep, new_database("postgres"))
    database.create("docs", "id int, body json", enumerate(
        f'{{"id": {key}, "x": "{text}"}}' for key, text in
        [(1, ""), (61, r"\u0000"), (61, r"\ud83d"), (61, r"\ude00"), (61, r"\ud83d\ude00")]))

    result = run_on(sweep, database, target("docs.body", path="$.id")).expect(0, rows=1)

    assert result.target("docs")["malformed_keys"] == 3


@pytest.mark.parametrize("element", ["integer", "bigint", "text", "varchar(9)"])
def test_a_key_is_taken_out_of_an_array(sweep, new_database, element):
    database = with_users(sweep, new_database("postgres")).create(
        "rooms", f"id int, members {element}[] NOT NULL",
        enumerate(["{3,61,NULL,2,62,61}", "{62}", "{}", "{{1,61},{2,3}}"]))

    run_on(sweep, database, target("rooms.members", "unlink", path="$[*]")).expect(
        0, rows=2, orphan_subjects=2)

    assert database.column("SELECT members::text FROM rooms ORDER BY id") == [
        "{3,NULL,2}", "{}", "{}", "{{1,61},{2,3}}"]


def test_each_member_of_a_shared_list_is_erased_again_after_a_restore(sweep, documents):
    database = documents(["[1, 61, 62]"])
    run_on(sweep, database, target("docs.body", "unlink", path="$[*]")).expect(0, rows=1)
    database.execute("UPDATE docs SET body = '[62, 1]'")

    sweep.command("replay", "--json").expect(0, rows=1)

    assert json.loads(*bodies(database)) == [1]


@pytest.mark.parametrize("column, setting", [("text", {"path": "$.a"}), ("int[]", {"path": "$.a"}),
                                             ("integer", {"pattern": "a/{key}"})])
def test_postgresql_needs_a_column_of_the_right_type(sweep, new_database, column, setting):
    database = with_users(sweep, new_database("postgres")).create("docs", f"body {column}")

    assert "needs a" in run_on(sweep, database, target("docs.body", **setting)).expect(1).stderr


def test_a_database_in_utf_16_is_refused(sweep):
    database = sweep.sqlite("wide")
    database.execute("PRAGMA encoding = 'UTF-16'; CREATE TABLE docs (body text)")
    with_users(sweep, database)

    assert "UTF-8" in run_on(sweep, database, target("docs.body", path="$.a")).expect(1).stderr


@pytest.mark.parametrize("pattern, gone, kept, malformed", [
    ("people/{key}", ["people/61", "people/061"],
     ["people/1", "groups/61", "People/61", "people/61/x", "people/x", "x/people/61"], 2),
    ("a%_'/{key}", ["a%_'/61"], ["a%_'/1", "abc'/61"], 0),
    ("u{key}", ["u61"], ["u1", "uu61"], 1),
    ("gid://app/User/{key}", ["gid://app/User/61"], ["gid://app/User/1", "gid://app/Post/61"], 0),
    ("s:{key}:*", ["s:61:a", "s:61:b:1"], ["s:1:61", "s:61"], 0),
    ("x/*/{key}.zip", ["x/2026/61.zip"], ["x/61/1.zip", "x/2026/05/61.zip"], 1)])
def test_a_pattern_takes_just_the_texts_of_an_orphan(sweep, database, pattern, gone, kept,
                                                     malformed):
    with_users(sweep, database).create("grants", "who text", gone + kept)
    sweep.store("app", database.store(target("grants.who", pattern=pattern)))

    assert sweep.command("find", "--json", "61").json["rows"] in (len(gone), 1)
    result = sweep.run().expect(0, rows=len(gone))

    assert database.values("grants", "who") == set(kept)
    assert result.target("grants")["malformed_keys"] == malformed


def test_a_text_key_with_wildcards_of_sql_stays_text(sweep, database):
    with_users(sweep, database, "text", ["ann", "a_n'"]).create(
        "grants", "who text", ["p/ann", "p/a%", "p/a_n", "p/a_n'", "p/*", "p/ann/x", "p/gone/x"])

    run_on(sweep, database, target("grants.who", pattern="p/{key}")).expect(0, rows=3)

    assert database.values("grants", "who") == {"p/ann", "p/a_n'", "p/ann/x", "p/gone/x"}


def test_another_patterns_fixed_text_is_no_key(sweep, database):
    with_users(sweep, database, "text", ["ann"]).create(
        "grants", "who text", ["u:ann:1", "u:index:ann", "u:index:bob", "u:bob:1"])

    run_on(sweep, database, target("grants.who", pattern="u:{key}:*"),
           target("grants.who", pattern="u:index:{key}")).expect(0, rows=2, orphan_subjects=1)

    assert database.values("grants", "who") == {"u:ann:1", "u:index:ann"}


def test_a_uuid_may_follow_a_dash(sweep, setup, database):
    database.create("grants", "who text", [f"user-{ALIVE}", f"user-{ORPHAN.upper()}"])

    run_on(sweep, database, target("grants.who", pattern="user-{key}")).expect(0, rows=1)

    assert database.values("grants", "who") == {f"user-{ALIVE}"}


def test_two_kinds_share_a_column_by_their_patterns(sweep, database):
    with_users(sweep, database).create("teams", "id integer", [61])
    sweep.subject(database.truth("teams"), "team", "integer")
    database.create("grants", "who text", ["user/1", "user/61", "team/1", "team/61"])

    run_on(sweep, database, *(target("grants.who", pattern=f"{kind}/{{key}}", subject=kind)
                              for kind in ("user", "team"))).expect(0, rows=2)

    assert database.values("grants", "who") == {"user/1", "team/61"}


@pytest.mark.parametrize("setting, text", [
    ({"path": "$.id"}, '{"id": %d}'), ({"path": "$[*]", "action": "unlink"}, "[%d]"),
    ({"pattern": "p/{key}/*"}, "p/%d/x")], ids=["member", "list", "pattern"])
def test_the_table_is_read_as_often_for_many_keys_as_for_few(sweep, new_database, setting, text):
    def rows_read(orphans):
        database = with_users(sweep, new_database("d1"), living=range(1, 2001))
        database.create("docs", "body text", [text % key for key in range(orphans, 2001 + orphans)])
        sweep.catalog["ledger"]["path"] = f"ledger-{orphans}.db"
        result = run_on(sweep, database, target("docs.body", **setting)).expect(0, rows=orphans)
        return result.json["stores"][0]["rows_read"]

    sweep.catalog["page_size"] = 10
    assert rows_read(100) < 1.2 * rows_read(2) < 20 * 2000
