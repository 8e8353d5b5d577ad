"""Whether the cost follows the work: a truth next door, partitions, long lists, large subjects."""
import os
import shutil
import statistics

from support.database import SqliteDatabase
from support.postgres import Postgres

from . import rivals
from .across import numbers
from .measure import figure, measure_command, measure_night, median_of, scratch, sweep_of, timed
from .neighbours import PEOPLE, by_user, users, with_users
from .workload import TABLES, Workload

REPEATS = 5


def against_the_anti_join(name, workload, copy, most):
    """In turns, so that both meet the same machine."""
    nights, joins = [], []
    for _ in range(REPEATS):
        ours, theirs = copy(), copy()
        os.sync()
        with sweep_of([], ours.truth()) as sweep:
            nights.append(measure_night(sweep.store("app", ours.store(*TABLES)), workload).seconds)
        seconds, rows = timed(rivals.local_anti_join, theirs)
        assert rows == workload.orphan_rows
        joins.append(seconds)
    night = figure(f"{name}: sweep", statistics.median(nights), "s")
    join = figure("  anti-join", statistics.median(joins), "s")
    figure(f"  sweep / anti-join on {name}", night / join, most=most)


def local():
    """100,000 subjects with their truth in the same database, 20 rows each in the big table"""
    workload = Workload(100_000, rows_a_subject=20)
    with Postgres() as server:
        original = workload.load_with_truth(server.new_database())
        original.execute("VACUUM ANALYZE")
        against_the_anti_join("PostgreSQL", workload,
                              lambda: server.new_database(f"TEMPLATE {original.name}"), 1)
    with scratch() as folder:
        original = workload.load_with_truth(SqliteDatabase(folder / "original.db"))
        original.execute("PRAGMA journal_mode = WAL")
        paths = (folder / f"copy-{number}.db" for number in range(2 * REPEATS))
        against_the_anti_join("SQLite", workload,
                              lambda: SqliteDatabase(shutil.copy(original.path, next(paths))), 0.5)


def partitioned_night(server, partitions, local_truth):
    database = server.new_database()
    database.execute(
        users(19_900)
        + "CREATE TABLE events (day integer, user_id integer) PARTITION BY LIST (day);"
        + "".join(f"CREATE TABLE events_{day} PARTITION OF events FOR VALUES IN ({day});"
                  for day in range(partitions))
        + f"INSERT INTO events SELECT abs(hashint4(i)) % {partitions}, i % 20000 + 1 "
        f"FROM {numbers(1, 200_000)}; CREATE INDEX ON events (user_id); ANALYZE")
    truth = database if local_truth else server.new_database()
    if not local_truth:
        truth.execute(users(19_900))
    with sweep_of([], truth.truth("users")) as sweep:
        night = measure_command(with_users(sweep).store("app", database.store(by_user("events"))),
                                "run", "--json")
    night.result.expect(0, state="verified", rows=1000)
    return night.seconds


def partitions(server):
    for local_truth, name in (True, "the same database"), (False, "another"):
        one, many = (median_of(3, lambda: partitioned_night(server, count, local_truth))
                     for count in (1, 100))
        figure(f"one partition, truth in {name}", one, "s")
        figure("  100 partitions / one", many / one, most=4)


def list_of_keys(folder):
    database = SqliteDatabase(folder / "notes.db")
    database.execute(users(19_000) + "CREATE TABLE notes AS SELECT i % 20000 + 1 AS user_id "
                     f"FROM {numbers(1, 200_000)}")
    keys = "".join(f"{key}\n" for key in range(19_001, 20_001))
    with sweep_of([], database.truth("users")) as sweep:
        with_users(sweep).store("app", database.store(by_user("notes")))
        find, erase = (measure_command(sweep, command, "-", stdin=keys).seconds
                       for command in ("find", "erase"))
    figure("find, 1,000 keys without an index", find, "s")
    figure("  find / erase", find / erase, most=2)


def large_subject(database, settings):
    rows = 2_000_000
    database.execute(users() + f"""
        CREATE TABLE posts (id integer PRIMARY KEY, user_id integer);
        CREATE TABLE replies (id integer PRIMARY KEY, post_id integer);
        INSERT INTO posts SELECT i, CASE WHEN i <= {PEOPLE} THEN i ELSE {PEOPLE + 1} END
            FROM {numbers(1, PEOPLE + rows)};
        INSERT INTO replies SELECT id, id FROM posts;
        CREATE INDEX by_user ON posts (user_id); CREATE INDEX by_post ON replies (post_id); ANALYZE
        """)
    with sweep_of([], database.truth("users")) as sweep:
        with_users(sweep).store("app", database.store(
            by_user("posts"),
            {"table": "replies", "column": "post_id", "via": {"table": "posts", "column": "id"}},
            split_subjects=True))
        sweep.catalog.update(settings)
        night = measure_command(sweep, "run", "--json")
    night.result.expect(0, state="verified", rows=2 * rows)
    figure(f"one subject with 2,000,000 rows and as many children, {database.engine}",
           night.seconds, "s")
    figure("  peak memory", night.megabytes, "MB", most=64)
    figure("  warnings", len(night.result.json["warnings"]))


def large_subjects(**settings):
    with Postgres() as server, scratch() as folder:
        database = SqliteDatabase(folder / "posts.db")
        database.execute("PRAGMA journal_mode = WAL")
        large_subject(database, settings)
        large_subject(server.new_database(), settings)


def long_line(folder):
    line = '{"user_id":1,"samples":[' + "0," * 7_500_000 + "0]}\n"
    with sweep_of([], {"type": "sqlite", "path": f"{folder}/notes.db", "table": "users"}) as sweep:
        with_users(sweep).store("app", SqliteDatabase(folder / "notes.db").store(by_user("notes")))
        passed = measure_command(sweep, "filter", "--field", "user_id", stdin=line)
    assert passed.result.stdout == line
    figure("filter on a line of 15 MB, peak memory", passed.megabytes, "MB", most=8 * 15)


def shapes():
    """Partitions, a list of keys, a long line and a large subject"""
    with Postgres() as server, scratch() as folder:
        partitions(server)
        list_of_keys(folder)
        long_line(folder)
    large_subjects()
