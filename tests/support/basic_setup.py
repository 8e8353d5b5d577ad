"""The small setting that most scenarios start from."""
import json
from urllib.parse import parse_qs, urlsplit

from .keys import uuids

LIVING = uuids(200, "living")
GONE = uuids(5, "gone")


class BasicSetup:
    """200 living profiles in `accounts`. Store "app" has a row of `activity` for each, and for
    five who are gone."""

    def __init__(self, sweep):
        self.accounts = sweep.sqlite("accounts").create("profiles", "id text PRIMARY KEY", LIVING)
        self.app = sweep.sqlite("app").create("activity", "profile_id text", LIVING + GONE)
        sweep.subject(self.accounts.truth()).store("app", self.app.store("activity"))
        self._sweep = sweep
        self.profile = sweep.catalog["subjects"]["profile"]
        self.store = sweep.catalog["stores"]["app"]

    def add_target(self, table, rows, columns="profile_id text", **settings):
        self.app.create(table, columns, rows)
        self.store["targets"].append({"table": table, "column": "profile_id", **settings})

    def add_store(self, name, rows=LIVING + GONE, **settings):
        database = self._sweep.sqlite(name).create("activity", "profile_id text", rows)
        self._sweep.store(name, database.store("activity", **settings))
        return database

    def untouched(self):
        return self.app.values("activity") >= {*LIVING, *GONE}

    def swept(self):
        return self.app.values("activity") == set(LIVING)


def asked(request):
    """The uuids in a request for a PostgREST table; none if it only finds or tries a canary."""
    [condition] = parse_qs(urlsplit(request.path).query).get("id", [""])[:1]
    if not condition.startswith("in."):
        return []
    keys = [key.strip('"') for key in condition[len("in.("):-1].split(",")]
    return keys if len(keys) > 1 else []


def confirms(request):
    """Whether a request asks about nobody but the gone and a canary."""
    keys = set(asked(request))
    return bool(keys & set(GONE)) and len(keys - set(GONE)) <= 1


def write_after_deletes(front, database, key):
    """Has the proxy before a D1 database add a row of `activity` as each batch commits."""
    def write_again(request):
        reply = request.forward()
        database.insert("activity", [key])
        return reply

    front.inject(write_again, lambda request: "DELETE FROM" in request.text)


def evidence(sweep, kind):
    """The bodies of the ledger's entries of one kind, oldest first."""
    return [json.loads(body) for body in
            sweep.ledger.column("SELECT body FROM evidence WHERE kind = ? ORDER BY seq", kind)]


def recorded(sweep):
    """The subjects and rows that the evidence counts as erased."""
    outcomes = evidence(sweep, "outcome")
    return tuple(sum(outcome[name] for outcome in outcomes) for name in ("new_subjects", "rows"))


def snapshot(folder):
    """Every file in a folder but the catalog, with its bytes."""
    return {path.name: path.read_bytes() for path in folder.iterdir()
            if path.is_file() and path.name != "catalog.json"}
