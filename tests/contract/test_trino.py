"""Iceberg tables: the SQL store's actions, and erasure from the files themselves."""
import re
import uuid
from datetime import datetime, timedelta, timezone

import pytest

from support import proxy
from support.keys import uuids
from support.trino import Trino

pytestmark = pytest.mark.extra
LIVING, GONE = uuids(2, "lake")
ROWS = [(LIVING, "the neighbour's secret"), (GONE, "the orphan's secret")]


@pytest.fixture
def new_lake(sweep, alive, shared):
    def create(catalog="lake", **settings):
        lake = shared(Trino).new_database(catalog)
        lake.create("events", "profile_id varchar, detail varchar", ROWS)
        alive([LIVING])
        sweep.store("lake", lake.store("events", **settings))
        return lake
    return create


def days_until_gone(result):
    until = datetime.fromisoformat(result.json["stores"][0]["restorable_until"])
    return round((until - datetime.now(timezone.utc)) / timedelta(days=1))


def test_an_erased_value_leaves_the_parquet_files(sweep, new_lake):
    lake = new_lake()
    lake.insert("events", [(LIVING, "in a file of its own")])
    lake.insert("events", [(GONE, "the orphan's secret, alone")])
    untouched = lake.files_holding("in a file of its own")
    assert untouched and lake.files_holding("the orphan's secret")
    sweep.run().expect(0, state="verified", rows=2, warnings=[])
    assert not lake.files_holding("the orphan's secret") and not lake.files_holding(GONE)
    assert lake.files_holding("the neighbour's secret")
    assert lake.files_holding("in a file of its own") == untouched


def test_old_files_stay_for_the_retention_and_a_later_run_removes_them(sweep, new_lake):
    lake = new_lake(retention="3d")
    assert days_until_gone(sweep.run().expect(0, state="verified", rows=1, warnings=[])) == 4
    assert lake.files_holding("the orphan's secret")
    sweep.catalog["stores"]["lake"]["retention"] = "0s"
    sweep.run(at=timedelta(days=1)).expect(0, state="verified", rows=0, warnings=[])
    assert not lake.files_holding("the orphan's secret")


def test_a_refused_clean_up_is_a_warning_beside_the_verified_deletion(sweep, new_lake):
    lake = new_lake("archive", retention="1d")
    [warning] = sweep.run().expect(0, state="verified", rows=1).json["warnings"]
    assert "may stay in the files" in warning and '"retention"' in warning
    assert lake.values("events") == {LIVING}


def test_every_action_and_key_column_works(sweep, new_lake):
    lake = new_lake()
    lake.execute("CREATE TABLE posts (id bigint, profile_id uuid, day integer) "
                 "WITH (partitioning = ARRAY['day'])")
    lake.execute(f"INSERT INTO posts VALUES (1, UUID '{LIVING}', 1), (2, UUID '{GONE}', 1), "
                 f"(3, UUID '{GONE}', 2), (4, UUID '{GONE}', 3)")
    lake.create("likes", "post_id decimal(20, 0)", [1, 2, 3, 4])
    lake.create("reviews", "profile_id varbinary, author varchar, shown boolean",
                [(uuid.UUID(key).bytes, "a name", True) for key in (LIVING, GONE)])
    column = {"column": "profile_id"}
    sweep.store("lake", lake.store(
        {"table": "events", **column, "action": "retain", "reason": "audit"},
        {"table": "posts", **column, "where": "day < 3"},
        {"table": "likes", "column": "post_id", "via": {"table": "posts", "column": "id"}},
        {"table": "reviews", **column, "action": "anonymize",
         "set": {"author": "it's nobody", "shown": False}}))
    sweep.run().expect(0, state="verified", rows=5, warnings=[])
    assert lake.values("posts", "id") == {1, 4}
    assert lake.values("likes", "post_id") == {"1", "4"}
    assert lake.rows("SELECT author, shown FROM reviews WHERE profile_id IS NULL") == [
        ("it's nobody", False)]
    assert lake.count("events") == 2


@pytest.mark.parametrize("catalog", ["system", "missing"])
def test_only_an_iceberg_catalog_is_swept(sweep, new_lake, catalog):
    new_lake()
    sweep.catalog["stores"]["lake"]["catalog"] = catalog
    assert "no Iceberg catalog" in sweep.run().expect(1, state="failed").stderr


def test_a_query_that_breaks_off_is_run_again_and_counted_once(sweep, new_lake, new_proxy):
    front = new_proxy(new_lake().server.url)
    sweep.catalog["stores"]["lake"].update(url=front.url, password="lake-password")
    broken = set()

    def break_once(request):
        reply = request.forward()
        statement = [r for r in front.requests if r.method == "POST"][-1].body.split(b" ")[:2]
        kind = b" ".join(statement)
        if kind in {b"SELECT DISTINCT", b"DELETE FROM"} - broken and "data" in reply.json():
            broken.add(kind)
            return proxy.Reply(500)
        return reply

    def forget_password(request):
        assert request.headers.pop("authorization") == "Basic c3dlZXA6bGFrZS1wYXNzd29yZA=="
        return break_once(request) if request.method == "GET" else request.forward()

    front.inject(forget_password)
    sweep.run().expect(0, state="verified", rows=1)
    assert len(broken) == 2


def test_an_empty_reply_is_not_an_empty_table(sweep, new_lake, new_proxy):
    front = new_proxy(new_lake().server.url)
    sweep.catalog["stores"]["lake"]["url"] = front.url
    front.inject(proxy.status(200, {}), lambda request: b"SELECT DISTINCT" in request.body)
    sweep.run().expect(1, state="failed")


@pytest.fixture
def lake(new_lake):
    return new_lake()


@pytest.fixture
def front(sweep, lake, new_proxy):
    front = new_proxy(lake.server.url)
    sweep.catalog["stores"]["lake"]["url"] = front.url
    return front


def statements(front, word):
    return [request for request in front.requests if word.encode() in request.body]


def test_unless_it_is_asked_for_no_file_of_another_table_is_removed(sweep, lake, front):
    [folder] = lake.folder.glob("events*/data")
    (folder / "of-another-table.parquet").write_text("its rows")
    settings = sweep.catalog["stores"]["lake"]
    del settings["remove_orphan_files"]

    result = sweep.run().expect(0, state="verified", rows=1).json
    assert "may stay in the files" in result["warnings"][0]
    assert result["stores"][0]["restorable_until"] is None
    sweep.run("--force").expect(0, warnings=[])
    settings["remove_orphan_files"] = False
    lake.insert("events", ROWS[1:])
    sweep.run("--force").expect(0, rows=1, warnings=[])

    assert lake.files_holding("its rows") and not statements(front, "remove_orphan_files")
    settings["remove_orphan_files"] = True
    sweep.run("--force").expect(0)
    assert not lake.files_holding("its rows") and not lake.files_holding("the orphan's secret")


def test_the_snapshots_that_a_table_asks_to_keep_are_not_expired(sweep, lake, front):
    lake.set_property("events", "history.expire.min-snapshots-to-keep", 3)
    started = datetime.now(timezone.utc)

    result = sweep.run().expect(0, state="verified", rows=1).json

    assert "its last 3 snapshots" in result["warnings"][0]
    assert result["stores"][0]["restorable_until"] is None
    [age] = re.findall(r"'(\d+)ms'", statements(front, "expire_snapshots")[0].text)
    [(third,)] = lake.rows('SELECT to_unixtime(committed_at) FROM "events$snapshots" '
                           "ORDER BY 1 DESC OFFSET 2 LIMIT 1")
    # Even if the statement had waited for most of `query_timeout`.
    assert (started + timedelta(minutes=55) - timedelta(milliseconds=int(age))).timestamp() < third


def test_a_table_may_ask_for_a_longer_retention(sweep, lake):
    lake.set_property("events", "history.expire.max-snapshot-age-ms", 5 * 86_400_000)
    assert days_until_gone(sweep.run().expect(0, state="verified", warnings=[])) == 6
    assert lake.files_holding("the orphan's secret")


@pytest.mark.parametrize("status", [429, 502, 503, 504])
def test_a_request_that_a_gateway_turns_away_is_repeated(sweep, lake, front, status):
    def follows(word):
        return lambda request: "/executing/" in request.path and [
            sent for sent in front.requests if sent.method == "POST"][-1].body.startswith(word)

    front.inject(proxy.status(status), follows(b"SELECT DISTINCT"), times=1)
    front.inject(proxy.status(status), follows(b"DELETE"), times=1)
    front.inject(proxy.status(status), lambda request: b"expire_snap" in request.body, times=1)

    sweep.run().expect(0, state="verified", rows=1, warnings=[])

    assert sum(request.reply.status == status for request in front.requests) == 3
    assert sum(request.body.startswith(b"DELETE") for request in front.requests) == 1
    assert not [request for request in front.requests if request.method == "DELETE"]


def test_a_deletion_that_a_gateway_held_up_is_confirmed_again(sweep, lake, front):
    def turn_away(request):
        sweep.sqlite("truth").insert("profiles", [GONE])
        return proxy.Reply(429, {"retry-after": "1"})

    front.inject(turn_away, lambda request: request.body.startswith(b"DELETE"), times=1)

    sweep.run().expect(0, rows=0)
    assert lake.values("events") == {LIVING, GONE}
