"""What is particular to D1: its limits, its bills, and calls that go wrong."""
import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, recorded
from support.keys import uuids
from support.tables import ALIVE, ORPHAN, ids, run_on, target

pytestmark = pytest.mark.usefixtures("setup")


@pytest.fixture
def d1(new_database):
    return new_database("d1")


@pytest.fixture
def front(d1, new_proxy):
    """A fault proxy before a database with five orphans in `visits`."""
    d1.create("visits", "profile_id text", LIVING + GONE)
    front = new_proxy(d1.connection["url"])
    d1.connection["url"] = front.url
    return front


def erases(request):
    return "DELETE" in request.text


def fault_of_d1(message):
    return proxy.status(400, {"success": False, "result": [],
                              "errors": [{"code": 7500, "message": message}]})


def test_any_number_of_orphans_go_in_one_batch_of_string_parameters(sweep, setup, d1, front):
    d1.insert("visits", uuids(3000, "many"))
    d1.create("likes", "profile_id text", LIVING + GONE)
    setup.profile["guard"] = {"max_subjects": 5000, "max_share": 1}

    run_on(sweep, d1, "visits", "likes").expect(0, rows=3010)

    assert sum(map(erases, front.requests)) == 1
    assert {type(value) for request in front.requests
            for statement in request.json().get("batch", [request.json()])
            for value in statement.get("params", [])} == {str}


def test_more_parent_ids_than_one_parameter_holds(sweep, d1):
    d1.create("posts", "id text PRIMARY KEY, profile_id text", [("a", ALIVE)])
    d1.execute("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2400) "
               f"INSERT INTO posts SELECT hex(zeroblob(500)) || i, '{ORPHAN}' FROM n;"
               "CREATE TABLE files AS SELECT id FROM posts")

    run_on(sweep, d1, "posts", target("files.id", via="posts.id")).expect(0, rows=4800)
    assert ids(d1, "files") == ["a"]


def test_keys_are_exact_to_64_bits(sweep, d1):
    living = [2**53, 2**63 - 1]
    d1.create("users", "id integer PRIMARY KEY", living)
    d1.create("events", "user_id integer", [*living, 2**53 + 1, 2**63 - 2])
    sweep.subject(d1.truth("users"), key="integer")

    run_on(sweep, d1, target("events.user_id")).expect(0, rows=2)
    assert d1.values("events", "CAST(user_id AS TEXT)") == set(map(str, living))


def test_counts_leave_out_what_a_foreign_key_changed(sweep, d1):
    d1.create("posts", "id integer PRIMARY KEY, profile_id text", [(1, ALIVE), (2, ORPHAN)])
    d1.create("pins", "id integer REFERENCES posts ON DELETE SET NULL", [2, 2, 2])

    run_on(sweep, d1, "posts").expect(0, rows=1)


def test_an_indexed_walk_reads_at_most_three_rows_a_key(sweep, d1):
    def rows_read():
        return sweep.run("--dry-run").expect(0).json["stores"][0]["rows_read"]

    d1.create("visits", "profile_id text").execute("CREATE INDEX by_key ON visits (profile_id)")
    sweep.catalog["page_size"] = 5
    sweep.store("app", d1.store("visits"))
    overhead = rows_read()
    d1.insert("visits", LIVING * 20)

    assert len(LIVING) <= rows_read() - overhead <= 3 * len(LIVING)
    assert "Rows read" in sweep.command("run", "--dry-run").stdout


@pytest.mark.parametrize("fault, batches", [
    (proxy.lose_reply(), 1), (proxy.cut_body(), 1), (proxy.hang_up(), 2), (proxy.html(), 2),
    (fault_of_d1("Network connection lost."), 2),
    (proxy.rewrite(lambda reply: setattr(reply, "status", 502)), 1),
], ids=["lost reply", "cut reply", "lost request", "a page", "platform fault", "gateway"])
def test_a_batch_without_a_clear_reply_is_looked_up(sweep, d1, front, fault, batches):
    front.inject(fault, when=erases, times=1)

    run_on(sweep, d1, "visits").expect(0, rows=5)

    assert sum(map(erases, front.requests)) == batches
    assert d1.values("visits") == set(LIVING) and recorded(sweep) == (5, 5)


def test_a_call_that_is_too_slow_for_d1_is_halved(sweep, d1, front):
    def erases_many(request):
        return erases(request) and sum(key in request.text for key in GONE) > 3

    front.inject(fault_of_d1("D1 DB exceeded its CPU time limit and was reset."), when=erases_many)

    run_on(sweep, d1, "visits").expect(0, rows=5)
    assert sum(map(erases, front.requests)) == 3


@pytest.mark.parametrize("result", [
    [], [{"success": False, "results": {"columns": [], "rows": []}}], [{"success": True}],
    [{"success": True, "results": {"columns": ["a"], "rows": [[]]}}]])
def test_a_reply_that_is_not_whole_is_not_an_empty_table(sweep, d1, front, result):
    front.inject(proxy.status(200, {"success": True, "result": result}),
                 when=lambda request: 'FROM \\"visits\\"' in request.text)

    run_on(sweep, d1, "visits", retries=0).expect(1, state="failed")


def test_a_429_is_obeyed(sweep, d1, front):
    front.inject(proxy.status(429, headers={"retry-after": "1"}), when=erases, times=1)

    run_on(sweep, d1, "visits").expect(0, rows=5)

    refused = next(n for n, request in enumerate(front.requests) if request.reply.status == 429)
    assert front.requests[refused + 1].time - front.requests[refused].time >= 1


def test_no_more_than_a_minutes_calls_are_made_at_once(sweep, d1, front):
    sweep.catalog["time_limit"] = "2s"

    run_on(sweep, d1, "visits", calls_per_minute=3).expect(1, rows=0)
    assert len(front.requests) == 3


def test_the_evidence_counts_on_time_travel(sweep, d1, front):
    sweep.store("app", d1.store("visits"))

    [store] = sweep.run(at="2027-03-01 04:00").expect(0).json["stores"]
    assert store["restorable_until"].startswith("2027-03-31")


def test_vacuum_is_refused_in_the_catalog(sweep, d1):
    assert "D1 does not allow VACUUM" in run_on(sweep, d1, vacuum=True).expect(2).stderr
