"""Time of `report` and `status` over ten years of nights with 100 targets.

    cd tests && python3 -m bench.report

Every target has orphans on every night, which is the most that a report can have to read. One
night is swept for real; its entries are then copied to each day and sealed anew.
"""
import csv
import io
import sys
from contextlib import ExitStack, closing
from datetime import date, timedelta

from psycopg2.extras import execute_values

from support.keys import uuids
from support.ledger import ENTRY_COLUMNS, seal, use_ledger
from support.postgres import Postgres
from support.sweep import Sweep

from .measure import figure, median_of, missed, scratch, timed

STORES, TARGETS_EACH, ORPHANS, NIGHTS = 10, 10, 3, 3653
FIRST_DAY = date(2027, 1, 1)
COMMANDS = [["report"], ["report", "--format", "html"], ["report", "--quarters", "40"], ["status"]]


def sweep_two_nights(sweep):
    """The first is the backlog, the second an ordinary one."""
    living = uuids(50, "living")
    tables = [f"customer_table_{number}" for number in range(TARGETS_EACH)]
    sweep.subject(sweep.sqlite("accounts").create("profiles", "id text", living).truth())
    stores = [sweep.sqlite(f"store_{number}") for number in range(STORES)]
    for store in stores:
        sweep.store(store.path.stem, store.store(*tables))
        for table in tables:
            store.create(table, "profile_id text", living)
    for night in range(2):
        for store in stores:
            for table in tables:
                store.insert(table, uuids(ORPHANS, night))
        run = sweep.run(at=f"{FIRST_DAY + timedelta(night)} 04:00").expect(0)
    return run.json["run"]


def copy_night(ledger, run):
    night = ledger.rows(f"SELECT {ENTRY_COLUMNS}, hash FROM evidence WHERE run = ? ORDER BY seq",
                        run)
    erased = ledger.rows("SELECT subject, seq FROM tombstones WHERE seq >= ?", night[0][0])
    previous, entries, tombstones = night[-1][-1], [], []
    for later in range(1, NIGHTS - 1):
        shift = later * len(night)
        days = str(FIRST_DAY + timedelta(1)), str(FIRST_DAY + timedelta(1 + later))
        for seq, at, closes, job, _, kind, store, state, body, _ in night:
            entry = (seq + shift, at + later * 86400, closes and closes + shift, job,
                     f"{days[1]}-copy", kind, store, state, body.replace(*days))
            previous = seal(previous, entry)
            entries.append((*entry, previous))
        tombstones += [(subject, seq + shift) for subject, seq in erased]
    tables = {f"evidence({ENTRY_COLUMNS}, hash)": entries, "tombstones": tombstones}
    with closing(ledger.connect()) as connection:
        cursor = connection.cursor()
        cursor.execute("BEGIN")
        for table, rows in tables.items():
            if ledger.engine == "postgres":
                execute_values(cursor, f"INSERT INTO {table} VALUES %s", rows)
            else:
                cursor.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})",
                                   rows)
        cursor.execute("COMMIT")
        if ledger.engine == "postgres":
            cursor.execute("ANALYZE")  # as autovacuum would have


def measure(sweep, engine):
    at = f"{FIRST_DAY + timedelta(NIGHTS - 1)} 12:00"

    def seconds(words):
        running = sweep.start(*words, at=at)
        taken, _ = timed(running.process.wait)
        running.wait().expect(0)
        return taken

    lines = sweep.command("report", "--quarters", "40", "--format", "csv", at=at).expect(0).stdout
    assert sum(int(line["rows"]) for line in csv.DictReader(io.StringIO(lines))) \
        == NIGHTS * STORES * TARGETS_EACH * ORPHANS
    for words in COMMANDS:
        figure(f"{engine} ledger: {' '.join(words)}",
               median_of(5, lambda: seconds(words)), "s", most=1)


def main():
    for engine in sys.argv[1:] or ["sqlite", "postgres"]:
        with ExitStack() as stack:
            sweep = stack.enter_context(closing(Sweep(stack.enter_context(scratch()))))
            ledger = use_ledger(sweep, sweep.sqlite("ledger") if engine == "sqlite"
                                else stack.enter_context(Postgres()).new_database())
            copy_night(ledger, sweep_two_nights(sweep))
            measure(sweep, engine)
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
