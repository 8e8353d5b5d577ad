"""Iceberg tables: the SQL store's actions, and erasure from the files themselves."""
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
            return proxy.Reply(503)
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
