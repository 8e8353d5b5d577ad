"""The JSON Schema, the manual and the examples agree with the program's own validator.

`status` reads the catalog and the ledger, and contacts nothing that the catalog names.
"""
import json
import re

import jsonschema
import pytest

from support import ROOT

SCHEMA = json.loads((ROOT / "docs/catalog.schema.json").read_text())
MANUAL = (ROOT / "man/orphan-sweep-catalog.5").read_text()
EDITOR = jsonschema.Draft7Validator(SCHEMA)

URL = "https://unused.invalid"
HTTP = {"url": URL, "ca_file": "ca.pem", "insecure": False}
CONNECTIONS = {
    "sqlite": {"path": "a.db"}, "postgres": {"url": {"env": "URL"}},
    "d1": {**HTTP, "account": "a", "database": "b", "token": {"file": "t"}, "calls_per_minute": 9}}
TARGETS = [{"table": "a", "column": "k", "schema": "s", "where": "1", "omit": ["x"]},
           {"table": "b", "column": "k", "action": "anonymize", "set": {"x": None}},
           {"table": "c", "column": "k", "action": "retain", "reason": "tax", "subject": "user"}]
OWNERS = [{"table": "a", "column": "k", "path": "$.a[*]", "action": "unlink", "review": "Is it?"},
          {"table": "b", "column": "k", "pattern": "a/{key}", "action": "scrub",
           "set": {"x": {"sql": "id"}}}]
STORES = {
    **CONNECTIONS,
    "sqlite": {"path": "a.db", "targets": TARGETS, "owner": "us", "batch_subjects": 9, "rest": "1s",
               "after": ["SELECT 1"], "vacuum": True, "timeout": "9s", "retries": 1,
               "ignore": [{"table": "d", "column": "k", "schema": "s", "reason": "none"}]},
    "d1": {**CONNECTIONS["d1"], "targets": OWNERS},
    "files": {"path": ".", "targets": [{"pattern": "a/{key}/", "action": "delete"}]},
    "s3": {**HTTP, "bucket": "b", "region": "r", "access_key": "a", "secret_key": "s",
           "session_token": "t", "never_versioned": True, "targets": [{"pattern": "a/{key}/"}]},
    "redis": {"url": {"env": "URL"}, "targets": [{"pattern": "a:{key}"}]},
    "meilisearch": {**HTTP, "token": "t", "task_timeout": "1m",
                    "targets": [{"index": "i", "field": "f"}]},
    "trino": {**HTTP, "user": "u", "password": "p", "catalog": "c", "schema": "s",
              "query_timeout": "1m", "retention": "1d", "remove_orphan_files": False},
    "command": {"argv": ["x"], "lists": True, "exports": True, "keys_per_call": 9,
                "targets": [{"name": "n"}]}}
PARENT = {"table": "a", "column": "k", "action": "lookup"}
LINKED = {
    "follower": {"type": "files", "path": ".", "targets": [
        {"pattern": "{key}", "via": {"store": "app", "table": "a", "column": {"sql": "b"}}},
        {"pattern": "b/{key}", "review": "Is it?",
         "via": {"store": "app", "table": "a", "column": "b"}}]},
    "template of files": {"type": "sqlite", "paths": "*.db"},
    "template of schemas": {"type": "postgres", "url": {"env": "URL"}, "schemas": "a*"}}
TRUTHS = {
    **{name: {**settings, "table": "t"} for name, settings in CONNECTIONS.items()},
    "sqlite": {"path": "a.db", "schema": "s", "table": "t", "column": "id", "where": "1"},
    "postgrest": {**HTTP, "token": "t", "table": "t", "column": "id", "filter": "a=is.null",
                  "concurrency": 2}}
BASE = {
    "$schema": "catalog.schema.json", "version": 1, "job": "j", "day_starts": "23:59",
    "page_size": 9, "time_limit": "1h", "metrics_file": "m", "notify": HTTP, "heartbeat": HTTP,
    "backups": [{"name": "b", "retention": "9d"}],
    "ledger": {"type": "sqlite", "path": "ledger.db", "lease": "1m"},
    "subjects": {"user": {"key": "integer", "keep": [1], "grace": "1d", "match": "1*",
                          "review": "Is it?",
                          "guard": {"max_subjects": 9, "max_share": 0.5, "max_surge": 2},
                          "truth": {"type": "sqlite", "path": "a.db", "table": "t"}}},
    "stores": {"app": {"type": "sqlite", "path": "a.db"}}}


def parts():
    """Each case is a catalog and the path of the object in it that is to be varied."""
    yield pytest.param(BASE, (), id="top")
    for name, settings in STORES.items():
        catalog = {**BASE, "stores": {"app": {"type": name, **settings}}}
        yield pytest.param(catalog, ("stores", "app"), id=f"{name} store")
    for name, store in LINKED.items():
        stores = {"app": {"type": "sqlite", "path": "a.db", "targets": [PARENT]}, "child": store}
        yield pytest.param({**BASE, "stores": stores}, ("stores", "child"), id=name)
    for name, settings in TRUTHS.items():
        subject = {"key": "integer", "truth": {"type": name, **settings}}
        yield pytest.param({**BASE, "subjects": {"user": subject}}, ("subjects", "user", "truth"),
                           id=f"{name} truth")


def at(value, path):
    for step in path:
        value = value[step]
    return value


def paths_below(value, path):
    members = value.items() if isinstance(value, dict) else \
        enumerate(value) if isinstance(value, list) else ()
    for step, member in members:
        yield (*path, step)
        yield from paths_below(member, (*path, step))


def changed(catalog, path, *value):
    """A copy with another value at the path or, without one, with nothing there."""
    catalog = json.loads(json.dumps(catalog))
    if value:
        at(catalog, path[:-1])[path[-1]] = value[0]
    else:
        del at(catalog, path[:-1])[path[-1]]
    return catalog


def accepted(sweep, catalog):
    sweep.catalog = catalog
    return sweep.command("status").status != 2


def known_names(sweep, catalog):
    sweep.catalog = catalog
    return set(re.search(r"Known here: (.*)\.", sweep.command("status").stderr)[1].split(", "))


@pytest.mark.parametrize("catalog, root", parts())
def test_the_schema_and_the_program_accept_the_same(sweep, catalog, root):
    assert EDITOR.is_valid(catalog) and accepted(sweep, catalog)
    for path in paths_below(at(catalog, root), root):
        value = at(catalog, path)
        other = True if isinstance(value, (dict, list)) else \
            "" if isinstance(value, str) else "1" if value is True or value is False else -1
        for variant in (changed(catalog, path), changed(catalog, path, other)):
            if path[-2:] != ("argv", 0):  # an empty argument is the driver's business
                assert EDITOR.is_valid(variant) == accepted(sweep, variant), (path, variant)


@pytest.mark.parametrize("catalog, root", parts())
def test_the_schema_and_the_manual_know_every_setting(sweep, catalog, root):
    in_manual = set(re.findall(r"[$\w]+", " ".join(re.findall(r"\bCm (.*)", MANUAL))))
    for path in (root, *paths_below(at(catalog, root), root)):
        if not isinstance(at(catalog, path), dict) or path[-1:] in [("set",), ("subjects",),
                                                                    ("stores",)]:
            continue
        assert not EDITOR.is_valid(changed(catalog, (*path, "novel"), 1))
        for name in known_names(sweep, changed(catalog, (*path, "novel"), 1)) - {"env", "file"}:
            faults = EDITOR.iter_errors(changed(catalog, (*path, name), None))
            assert "additionalProperties" not in [fault.validator for fault in faults], (path, name)
            assert name in in_manual


def test_the_schema_knows_every_type(sweep):
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    for part, path in [("store", ("stores", "app")), ("truth", ("subjects", "user", "truth")),
                       ("ledger", ("ledger",))]:
        types = known_names(sweep, changed(BASE, (*path, "type"), "novel"))
        assert types == set(SCHEMA["definitions"][part]["properties"]["type"]["enum"])
        assert types == {"store": set(STORES), "truth": set(TRUTHS)}.get(part, types)


@pytest.mark.parametrize("text", [
    (ROOT / "docs/examples/catalog.json").read_text(),
    MANUAL.split(".Bd -literal\n")[1].split(".Ed")[0]], ids=["example", "manual"])
def test_the_examples_are_valid(sweep, text):
    catalog = changed(json.loads(text), ("ledger", "path"), "ledger.db")
    EDITOR.validate(catalog)
    assert accepted(sweep, catalog)
