"""What templates and followed values cost, at a tenth of the size and at the whole."""
import os
import shutil

from support.database import SqliteDatabase
from support.postgres import Postgres

from .measure import figure, measure_command, scratch, sweep_of

FILES, SCHEMAS, VALUES = 5000, 2000, 1_000_000
LIVING_A_TENANT = 100
GONE = 10 ** 9  # this subject has a row in every tenant
NOTES = [{"table": table, "column": "user_id"} for table in ("notes", "tasks", "files")]


def numbers(first, last):
    return (f"(WITH RECURSIVE n (i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n "
            f"WHERE i < {last}) SELECT i FROM n) AS numbers")


def tenant(number):
    """Each has people of its own."""
    keys = numbers(number * LIVING_A_TENANT + 1, (number + 1) * LIVING_A_TENANT)
    return "".join(f"CREATE TABLE {target['table']} (id integer PRIMARY KEY, user_id bigint); "
                   f"INSERT INTO {target['table']} SELECT i, i FROM {keys};"
                   for target in NOTES) + f"INSERT INTO notes VALUES (0, {GONE});"


def night(folder, living, stores, rows):
    truth = SqliteDatabase(folder / "truth.db")
    truth.execute("CREATE TABLE users (id integer PRIMARY KEY); "
                  f"INSERT INTO users SELECT i FROM {numbers(1, living)}")
    os.sync()
    with sweep_of([], truth.truth("users")) as sweep:
        sweep.catalog["subjects"]["profile"].update(key="integer")
        sweep.catalog["stores"] = stores
        measured = measure_command(sweep, "run", "--json", under=["prlimit", "--nofile=256"])
    measured.result.expect(0, state="verified", rows=rows)
    return measured


def tenant_files(count):
    with scratch() as folder:
        for number in range(count):
            database = SqliteDatabase(folder / f"tenant-{number}.db")
            database.execute(f"BEGIN; {tenant(number)} COMMIT")
        store = {"type": "sqlite", "paths": f"{folder}/tenant-*.db", "targets": NOTES}
        return night(folder, count * LIVING_A_TENANT, {"tenants": store}, count)


def tenant_schemas(count):
    with scratch() as folder, Postgres() as server:
        database = server.new_database()
        for number in range(count):
            database.execute(f"CREATE SCHEMA tenant_{number}; SET search_path = tenant_{number}; "
                             + tenant(number))
        database.execute("ANALYZE pg_class, pg_attribute, pg_depend, pg_constraint, pg_index")
        return night(folder, count * LIVING_A_TENANT,
                     {"tenants": database.store(*NOTES, schemas="tenant_*")}, count)


def followed_files(count, subjects):
    """The living have a tenth as many photos again."""
    with scratch() as folder:
        app = SqliteDatabase(folder / "app.db")
        living = 20 * subjects
        app.execute(f"""
            CREATE TABLE photos (user_id integer, path text);
            INSERT INTO photos SELECT CASE WHEN i <= {count} THEN {GONE} + i % {subjects}
                                      ELSE 1 + i % {living} END,
                printf('%03d/%032x.jpg', i % 1000, i) FROM {numbers(1, count + count // 10)};
            CREATE INDEX by_user ON photos (user_id)""")
        for shard in range(1000):
            (folder / f"media/{shard:03}").mkdir(parents=True)
        for path in app.column("SELECT path FROM photos"):
            os.close(os.open(f"{folder}/media/{path}", os.O_CREAT))
        via = {"store": "app", "table": "photos", "column": "path"}
        measured = night(folder, living, {
            "app": app.store({"table": "photos", "column": "user_id"}),
            "uploads": {"type": "files", "path": f"{folder}/media",
                        "targets": [{"pattern": "{key}", "via": via}]}}, 2 * count)
        shutil.rmtree(folder / "media")
        return measured


def compare(name, measure, size, most_megabytes, most_times=None):
    before = figure(f"{size // 10:,} {name}", measure(size // 10).seconds, "s")
    whole = measure(size)
    figure(f"{size:,} {name}", whole.seconds, "s")
    figure("  times the time", whole.seconds / before, most=most_times)
    figure("  peak memory", whole.megabytes, "MB", most=most_megabytes)


def tenants():
    """Templates under 256 descriptors, with one subject gone from every instance"""
    compare("files", tenant_files, FILES, 64, 15)
    compare("schemas", tenant_schemas, SCHEMAS, 64, 15)


def followed():
    """Files that rows name"""
    compare("files of 500 subjects", lambda count: followed_files(count, 500), VALUES, 128)
    compare("files of one subject", lambda count: followed_files(count, 1), VALUES, 128)
