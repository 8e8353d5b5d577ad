"""What is particular to D1: its limits, its bills, and calls that go wrong."""
import re
from collections import Counter

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, recorded
from support.keys import uuids
from support.server import wait_until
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


def erases_many(request):
    return erases(request) and sum(key in request.text for key in GONE) > 3


def walks(request):
    return 'FROM \\"visits\\"' in request.text and "ORDER BY" in request.text


def fault_of_d1(message, status=400, code=7500):
    return proxy.status(status, {"success": False, "result": [],
                                 "errors": [{"code": code, "message": message}]})


RESETS = ["D1 DB exceeded its CPU time limit and was reset.",
          "D1 DB's isolate exceeded its memory limit and was reset.",
          "D1 DB storage operation exceeded timeout which caused object to be reset."]
RESET = fault_of_d1(RESETS[0], 429, 7429)
OVERLOAD = fault_of_d1("D1 DB is overloaded. Requests queued for too long.", 429, 7429)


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


@pytest.mark.parametrize("status, code", [(400, 7500), (429, 7429), (500, 7429)])
@pytest.mark.parametrize("message", RESETS, ids=["processor", "memory", "time"])
def test_a_call_that_is_too_slow_for_d1_is_halved(sweep, d1, front, message, status, code):
    front.inject(fault_of_d1(message, status, code), when=erases_many)

    run_on(sweep, d1, "visits").expect(0, rows=5)
    assert sum(map(erases, front.requests)) == 3


def test_a_batch_that_committed_before_d1_was_reset_is_counted(sweep, d1, front):
    front.inject(lambda request: request.forward() and RESET(request), when=erases, times=1)

    run_on(sweep, d1, "visits").expect(0, rows=5)
    assert sum(map(erases, front.requests)) == 1 and recorded(sweep) == (5, 5)


def test_a_page_is_read_again_after_a_reset_and_shortened_after_two(sweep, d1, front):
    def limit(request):
        return int(re.findall(r"LIMIT (\d+)", request.text)[-1])

    front.inject(RESET, when=lambda request: walks(request) and limit(request) > 2000)

    run_on(sweep, d1, "visits").expect(0, rows=5)
    first, second, *later = map(limit, filter(walks, front.requests))
    assert first == second > max(later)


@pytest.mark.parametrize("fault, times, batches", [
    (OVERLOAD, 1, 2), (OVERLOAD, 9, 4), (fault_of_d1("Something new.", 429, 7429), 9, 4)],
    ids=["once", "always", "unknown words"])
def test_an_overloaded_database_gets_a_rest_and_then_a_smaller_batch(sweep, d1, front, clock,
                                                                     fault, times, batches):
    def ended_or_skip_ahead():
        last = front.requests[-1] if front.requests else None
        if last and last.reply and last.reply.status == 429:
            skipped[id(last)] += 0.5
            clock.wait(0.5)
        return running.process.poll() is not None

    skipped = Counter()
    front.inject(fault, when=erases_many, times=times)
    sweep.store("app", d1.store("visits"))
    running = sweep.start("run", "--json", env=clock.environment)
    wait_until(ended_or_skip_ahead, "the run")

    running.wait().expect(0, state="verified", rows=5)
    assert sum(map(erases, front.requests)) == batches
    for refused, following in zip(front.requests, front.requests[1:]):
        if refused.reply.status == 429:
            assert following.time - refused.time + skipped[id(refused)] > 10


def test_the_client_outwaits_the_thirty_seconds_of_a_call(sweep, d1, front, clock):
    def slowly(request):
        clock.wait(35)
        return request.forward()

    front.inject(slowly, when=walks, times=1)
    sweep.store("app", d1.store("visits", retries=0))

    sweep.run(env=clock.environment).expect(0, rows=5)
    sweep.catalog["stores"]["app"]["timeout"] = "30s"
    front.inject(slowly, when=walks, times=1)
    assert "timed out" in sweep.run("--force", env=clock.environment).expect(1).stderr


def test_a_thread_that_is_too_deep_for_d1_holds_up_only_its_author(sweep, d1):
    d1.create("posts", "id integer PRIMARY KEY, profile_id text, "
              "parent integer REFERENCES posts ON DELETE CASCADE",
              [*((n, ORPHAN, n - 1 or None) for n in range(1, 15)),
               *((100 + n, key, None) for n, key in enumerate([ALIVE, *GONE[1:]]))])

    [aside] = run_on(sweep, d1, "posts").expect(1, state="partial", rows=4).json["set_aside"]
    assert "D1 allows 10" in aside["cause"] and d1.count("posts") == 15


def test_a_where_past_a_limit_of_d1_is_named(sweep, d1, front):
    for where, words in [(" OR ".join(["profile_id > ''"] * 110), "100 levels"),
                         (f"profile_id NOT LIKE '{'x' * 60}'", "50 bytes")]:
        assert words in run_on(sweep, d1, target("visits.profile_id", where=where)).expect(1).stderr


WIDE = [f"c{number}" for number in range(96)]


@pytest.mark.parametrize("targets", [
    [target("wide.profile_id")],
    [target("wide.profile_id", "scrub", set=dict.fromkeys(WIDE[:48], "gone"))],
    [target("wide.profile_id", "anonymize", set=dict.fromkeys(WIDE, "gone"))],
    [target(f"wide.{name}", "unlink") for name in WIDE[:20]],
    [target(f"wide.{name}") for name in WIDE[:20]]],
    ids=["delete", "scrub", "anonymize", "many unlinks", "many owners"])
def test_the_widest_table_stays_within_the_limits_on_expressions(sweep, setup, d1, targets):
    d1.create("wide", ", ".join(["id integer PRIMARY KEY, profile_id text", *WIDE]),
              [(number, *[key] * (len(WIDE) + 1)) for number, key in enumerate([ALIVE, ORPHAN])])
    sweep.catalog["undo"] = {"keep": "1d"}
    before = d1.rows("SELECT * FROM wide")

    run_on(sweep, d1, *targets).expect(0, state="verified")
    assert d1.rows("SELECT * FROM wide")[0] == before[0] and ORPHAN not in d1.values("wide", "c0")

    setup.accounts.insert("profiles", [ORPHAN])
    sweep.command("undo", ORPHAN).expect(0)
    assert d1.rows("SELECT * FROM wide") == before


def test_a_long_chain_of_parents_stays_within_them_too(sweep, d1):
    d1.create("t0", "id integer PRIMARY KEY, profile_id text", [(1, ALIVE), (2, ORPHAN)])
    for depth in range(1, 16):
        d1.create(f"t{depth}", "id integer PRIMARY KEY, parent integer "
                  f"REFERENCES t{depth - 1} ON DELETE CASCADE", [(1, 1), (2, 2)])

    run_on(sweep, d1, "t0", *(target(f"t{depth}.parent", via=f"t{depth - 1}.id")
                              for depth in range(1, 16))).expect(0, state="verified", rows=16)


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


@pytest.mark.parametrize("commits", [False, True], ids=["undone", "committed"])
@pytest.mark.parametrize("lost", [GONE[:1], GONE], ids=["one", "five"])
def test_an_undo_that_resets_d1_is_tried_again_in_halves(sweep, setup, d1, front, lost, commits):
    sweep.catalog["undo"] = {"keep": "1d"}
    run_on(sweep, d1, "visits").expect(0, rows=5)
    setup.accounts.insert("profiles", lost)
    front.inject(lambda request: (commits and request.forward(), RESET(request))[1],
                 when=lambda request: "INSERT" in request.text and "batch" in request.json(),
                 times=1)

    sweep.command("undo", "--json", *lost).expect(0, state="undone", rows=len(lost))

    assert sorted(d1.column("SELECT profile_id FROM visits")) == sorted(LIVING + lost)
    assert 429 in [request.reply.status for request in front.requests]
