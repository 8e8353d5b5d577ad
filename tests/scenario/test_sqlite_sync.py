"""A write-ahead log is on the disk before the ledger says so, stays small, and holds nobody up."""
import os
import re
import threading
from contextlib import closing

import pytest

from support.basic_setup import evidence, recorded
from support.server import program
from support.tables import target, with_users

# The leak checker cannot work under a tracer.
TRACED = {"LSAN_OPTIONS": "detect_leaks=0"}
# SQLite's write lock is byte 120 of the log's index.
STEPS = {
    "lock": r"app\.db-shm>.*F_WRLCK.*l_start=120, l_len=1}",
    "unlock": r"app\.db-shm>.*F_UNLCK.*l_start=120, l_len=1}",
    "write-log": r"pwrite64\(\d+<[^>]*app\.db-wal>",
    "sync-log": r"sync\(\d+<[^>]*app\.db-wal>",
    "sync-file": r"sync\(\d+<[^>]*app\.db>",
    "write-ledger": r"pwrite64\(\d+<[^>]*ledger\.db",
}


@pytest.fixture
def database(sweep):
    database = sweep.sqlite("app")
    with_users(sweep, database)
    database.create("notes", "user_id bigint", [*range(1, 10), 100])
    database.execute("PRAGMA journal_mode = WAL")
    sweep.store("app", database.store(target("notes.user_id")))
    with closing(database.connect()) as application:
        # Keeps the log there and begun, so that the sweep only adds to it.
        application.execute("INSERT INTO notes VALUES (1)")
        yield database


def steps_of_a_night(sweep):
    tracer = [program("strace"), "-f", "-y", "-s", "0", "-o", "calls",
              "-e", "trace=fcntl,pwrite64,fsync,fdatasync"]
    sweep.run(wrapper=tracer, env=TRACED).expect(0, rows=1)
    return " ".join(step for call in (sweep.folder / "calls").read_text().splitlines()
                    for step, pattern in STEPS.items() if re.search(pattern, call))


def test_the_log_is_synced_between_the_lock_and_the_outcome(sweep, database):
    steps = steps_of_a_night(sweep)

    assert re.search(r" lock (write-log )+unlock sync-log write-ledger", steps), steps


def test_the_wipe_syncs_before_it_takes_the_lock(sweep, database):
    steps = steps_of_a_night(sweep)

    assert re.search(r"sync-file sync-file lock unlock", steps), steps


def test_a_sync_that_fails_is_not_taken_for_a_commit(sweep, database):
    failing = [program("strace"), "-f", "-o", "/dev/null", "-P", f"{database.path}-wal",
               "-e", "inject=fsync,fdatasync:error=EIO"]

    result = sweep.run(wrapper=failing, env=TRACED).expect(1)

    assert "I/O error" in result.stderr and not evidence(sweep, "outcome")
    sweep.run().expect(0, state="verified")
    assert recorded(sweep) == (1, 1)


def with_large_subjects(sweep, count):
    """With pages this small, each subject fills the log to its limit."""
    database = sweep.sqlite("app")
    with_users(sweep, database, guard={"max_share": 1})
    database.create("notes", "user_id bigint", [*range(1, 10), *range(100, 100 + count)])
    database.execute("PRAGMA page_size = 512; VACUUM; ALTER TABLE notes ADD body; "
                     "UPDATE notes SET body = randomblob(13000000) WHERE user_id > 9; "
                     "CREATE TABLE visits (at); PRAGMA journal_mode = WAL")
    sweep.store("app", database.store(target("notes.user_id"), batch_subjects=1, lock_budget="20s"))
    return database


def test_nothing_more_is_erased_once_the_file_could_not_be_synced(sweep):
    database = with_large_subjects(sweep, 2)
    # Without -f the checkpoints of the other thread succeed, and the failure is ours to see.
    failing = [program("strace"), "-o", "/dev/null", "-P", database.path,
               "-e", "inject=fsync,fdatasync:error=EIO"]

    assert "I/O error" in sweep.run(wrapper=failing, env=TRACED).expect(1).stderr

    assert database.count("notes", "user_id > 9") == 1


def test_the_log_starts_over_beside_a_steady_writer(sweep):
    database = with_large_subjects(sweep, 12)
    sizes, done = [], threading.Event()

    def write():
        with closing(database.connect()) as writer:
            writer.executescript("PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF")
            while not done.wait(0.002):
                writer.execute("INSERT INTO visits VALUES (1)")
                sizes.append(os.path.getsize(f"{database.path}-wal"))

    thread = threading.Thread(target=write)
    thread.start()
    result = sweep.run()
    done.set()
    thread.join()

    result.expect(0, rows=12)
    assert 13_000_000 < max(sizes) < 6 * 13_000_000
