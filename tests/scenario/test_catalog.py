"""Catalogs as people save them work, and a bad one is named before anything is touched."""
import json

import pytest

from support.basic_setup import GONE, LIVING


@pytest.fixture
def app(sweep):
    database = sweep.sqlite("données de l'app").create("profiles", "id text", LIVING)
    database.create("posts", "id integer, profile_id text", list(enumerate(LIVING + GONE)))
    path = {"path": database.path.name}
    sweep.subject(database.truth(**path)).store("app", database.store("posts", **path))
    return database


def assert_refused(sweep, app, *words):
    result = sweep.run().expect(2)
    assert result.stdout == "" and all(word in result.stderr for word in words), result.stderr
    assert app.count("posts") == len(LIVING + GONE) and not sweep.ledger_path.exists()


@pytest.mark.parametrize("save", [
    lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n") + "\r\n",
    lambda text: text.replace("  ", "\t"), lambda text: json.dumps(json.loads(text)),
    lambda text: text.replace("{", '{"note": "// why, }",')],
    ids=["bom", "crlf", "tabs", "escapes", "notes"])
def test_the_way_it_was_saved_makes_no_difference(sweep, app, save):
    sweep.catalog = save(json.dumps(sweep.catalog, indent=2, ensure_ascii=False))
    sweep.run().expect(0, state="verified", rows=len(GONE))


def test_paths_start_at_the_catalogs_folder(sweep, app):
    folder = sweep.folder / "réglages 2026"
    folder.mkdir()
    app.path.rename(folder / app.path.name)
    (folder / "c.json").write_text(json.dumps(sweep.catalog))
    sweep.run("-c", "réglages 2026/c.json").expect(0, state="verified", rows=len(GONE))
    assert (folder / "ledger.db").exists()


@pytest.mark.parametrize("old, new, words", [
    ('"version": 1,', '"version": 1, // first', ["line 2, column 17", "comments", '"note"']),
    ('"version": 1,', '# mine\n"version": 1,', ["line 2, column 3", "comments", '"note"']),
    ('"ledger.db"', '"ledger.db",', ["line 5, column 24", "trailing comma", "Remove"]),
    ('"version": 1,', '"version": 1', ["line 3, column 3", "not valid JSON"]),
    ('"version"', '“version”', ["line 2, column 3", "straight double quotes"]),
    ('"ledger.db"', '"C:\\data"', ["line 5", "backslash"]),
    ('"table": "posts"', '"table": "posts", "wher": "id = 0"',
     ["catalog.json: stores.app.targets[0].wher", 'Did you mean "where"?']),
    ('"table": "posts"', '"table": "posts", "where": "id = 0", "where": "1"', ["where: repeated"]),
    ('"table": "posts"', '"table": "posts", "where": "1) OR (1"', ["targets[0].where"]),
    ('"table": "posts"', '"table": "posts", "where": "1; DROP TABLE posts"', ["semicolon"]),
    ('"table": "posts"', '"table": "posts", "via": {"table": "x", "column": "id"}', ["via: table"]),
    ('"table": "profiles"', '"table": "profiles", "where": "1 --"', ["truth.where", "comment"]),
    ('"ledger.db"', '"ledger.db", "secret": {"env": "UNSET"}', ["ledger.secret", "UNSET"])])
def test_a_slip_is_named_with_its_place(sweep, app, old, new, words):
    sweep.catalog = json.dumps(sweep.catalog, indent=2).replace(old, new)
    assert_refused(sweep, app, *words)


@pytest.mark.parametrize("save, cause", [
    (lambda text: text.encode("utf-16"), "UTF-8"), (lambda text: text.encode("latin-1"), "UTF-8"),
    (lambda text: "", "empty"), (lambda text: text[:-1], "ends too early"),
    (lambda text: text + " " * 2**20, "limit of 1024 KiB"), (lambda text: "[" * 10**5, "JSON")],
    ids=["utf-16", "latin-1", "empty", "cut", "huge", "deep"])
def test_an_unreadable_file_is_refused_with_the_cause(sweep, app, save, cause):
    sweep.catalog = save(json.dumps(sweep.catalog, ensure_ascii=False))
    assert_refused(sweep, app, cause)


def test_too_many_targets_are_refused(sweep, app):
    sweep.catalog["stores"]["app"]["targets"] *= 2001
    assert_refused(sweep, app, "limit of 2000 targets")


def test_a_secret_file_may_come_from_any_editor(sweep, app):
    sweep.catalog["ledger"]["secret"] = {"file": "secret"}
    (sweep.folder / "secret").write_text("a long and private sentence")
    sweep.run().expect(0, state="verified")
    (sweep.folder / "secret").write_text("\ufeffa long and private sentence\r\n")
    sweep.run("--force").expect(0, state="verified")


VIA = {"via": {"table": "posts", "column": "id"}}
BAD_PATHS = ["a.b", "$", "$.", "$..a", "$.a[0]", "$.a[*].b", "$.a[", "$.*", '$."a', "$a", "[*]",
             "$.a b", '$.""', "$" + ".a" * 17]


@pytest.mark.parametrize("settings, place, cause", [
    *(({"path": path, "action": "unlink"}, ".path", "cannot be read") for path in BAD_PATHS),
    ({"path": "$.a[*]"}, ".path", "all the others"),
    ({"path": "$.a", "pattern": "a/{key}"}, ".pattern", "cannot go with"),
    ({"path": "$.a", **VIA}, ".path", "cannot go with"),
    ({"pattern": "people/"}, ".pattern", "{key}"),
    ({"pattern": "people/{key}*"}, ".pattern", "ambiguous"),
    ({"pattern": "p/{key}", "action": "anonymize", "set": {"k": f"p/{GONE[0]}"}},
     ".set.k", "orphan"),
    ({"others": "include"}, ".others", 'needs "via"'),
    ({"dangling": "erase"}, ".dangling", 'needs "via"'),
    ({"dangling": "delete", **VIA}, ".dangling", "unknown value"),
    ({"column": ["a", "b"]}, ".column", 'needs "via"'),
    ({"column": [], **VIA}, ".column", "empty"),
    ({"column": ["a", "a"], **VIA}, ".column", "twice"),
    ({"column": ["a", "b"], **VIA}, ".via.column", "names 1 column, but the target names 2"),
    ({"action": "scrub"}, "", '"scrub" needs columns under "set"'),
    ({"action": "scrub", "set": {"k": None}}, ".set.k", "anonymize"),
    ({"action": "scrub", "set": {"a": {"sql": "1); DROP TABLE posts"}}},
     ".set.a.sql", "parenthesis"),
    ({"action": "scrub", "set": {"a": {"sq": "1"}}}, ".set.a.sq", "sql"),
    ({"review": ""}, ".review", "empty")])
def test_a_bad_way_to_find_or_change_a_row_is_named(sweep, app, settings, place, cause):
    sweep.catalog["stores"]["app"]["targets"].append({"table": "likes", "column": "k", **settings})

    assert_refused(sweep, app, f"catalog.json: stores.app.targets[1]{place}: ", cause)


@pytest.mark.parametrize("targets, cause", [
    ([{"pattern": "user{key}"}], "punctuation"),
    ([{"pattern": "{key}@example.org"}], "punctuation"),
    ([{}, {"pattern": "user/{key}"}], "reads the whole column"),
    ([{**VIA, "dangling": "erase"}, {"via": {"table": "posts", "column": "other"}}],
     "same values")])
def test_targets_that_would_misread_a_column_are_refused(sweep, app, targets, cause):
    sweep.catalog["subjects"]["profile"]["key"] = "text"
    sweep.catalog["stores"]["app"]["targets"] += [{"table": "likes", "column": "k", **settings}
                                                  for settings in targets]

    assert_refused(sweep, app, cause)
