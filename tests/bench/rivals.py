"""What the sweep is measured against. Each gives the rows that it deleted."""
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from support.server import HOST

from .workload import DATABASES, TABLES

PAGE = 1000
KEYS_A_REQUEST = 200
IN_FLIGHT = 8


def pieces(items, size):
    return [items[start:start + size] for start in range(0, len(items), size)]


def ask(connection, keys):
    connection.request("GET", f"/profiles?select=id&id=in.({','.join(keys)})")
    return connection.getresponse().read()


@contextmanager
def cursor_of(database):
    """One connection and one transaction, with the engine's own durability."""
    sqlite = database.engine == "sqlite"
    with closing(sqlite3.connect(database.path) if sqlite else database.connect()) as connection:
        if not sqlite:
            connection.autocommit = False
        yield connection.cursor()
        connection.commit()


def delete(cursor, table, keys):
    listed = ",".join(f"'{key}'" for key in keys)
    cursor.execute(f"DELETE FROM {table} WHERE profile_id IN ({listed})")
    return cursor.rowcount


def page_loop(databases, truth):
    """Table by table: a page of distinct keys, asked about 200 at a time, the rest deleted."""
    connection = HTTPConnection(HOST, truth.port)
    rows = 0
    for database, tables in zip(databases, DATABASES):
        with cursor_of(database) as cursor:
            for table in tables:
                after = "IS NOT NULL"
                while True:
                    cursor.execute(f"SELECT DISTINCT profile_id FROM {table} WHERE profile_id "
                                   f"{after} ORDER BY profile_id LIMIT {PAGE}")
                    page = [str(key) for key, in cursor.fetchall()]
                    if not page:
                        break
                    alive = {row["id"] for keys in pieces(page, KEYS_A_REQUEST)
                             for row in json.loads(ask(connection, keys))}
                    if absent := set(page) - alive:
                        rows += delete(cursor, table, absent)
                    after = f"> '{page[-1]}'"
    return rows


def anti_join(databases, truth):
    rows = 0
    for database, tables in zip(databases, DATABASES):
        with cursor_of(database) as cursor:
            cursor.execute("ATTACH ? AS truth", [str(truth.path)])
            for table in tables:
                cursor.execute(f"DELETE FROM {table} WHERE NOT EXISTS "
                               f"(SELECT 1 FROM truth.profiles WHERE profiles.id = profile_id)")
                rows += cursor.rowcount
    return rows


def floor(databases, truth, workload):
    """The bare requests, 8 at a time, then the bare deletes, with keys known beforehand."""
    requests = pieces(workload.keys, KEYS_A_REQUEST)

    def ask_share(share):
        with closing(HTTPConnection(HOST, truth.port)) as connection:
            for keys in requests[share::IN_FLIGHT]:
                ask(connection, keys)

    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(ask_share, range(IN_FLIGHT)))
    rows = 0
    for database, tables in zip(databases, DATABASES):
        with cursor_of(database) as cursor:
            rows += sum(delete(cursor, table, workload.orphans) for table in tables)
    return rows


def local_anti_join(database):
    with cursor_of(database) as cursor:
        rows = 0
        for table in TABLES:
            cursor.execute(f"DELETE FROM {table} WHERE NOT EXISTS "
                           f"(SELECT 1 FROM profiles WHERE profiles.id = profile_id)")
            rows += cursor.rowcount
    return rows
