"""Killed or stopped at any instant, the next run finishes the work and counts each row once."""
import itertools
import signal
from pathlib import Path

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING, confirms, recorded, snapshot
from support.server import program, wait_until


def restore(folder, files):
    for name in snapshot(folder):
        (folder / name).unlink()
    for name, content in files.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o600)


# A transaction syncs before and after it writes, and commits by removing its journal.
@pytest.mark.parametrize("call, stride", [("fdatasync", 2), ("fsync", 1), ("unlink", 1),
                                          ("pwrite64", 17)])
def test_kill_9_at_any_write_and_a_rerun_end_in_the_same_state(sweep, setup, call, stride):
    setup.add_target("likes", LIVING + GONE)
    other = setup.add_store("other", batch_subjects=3)
    other.execute("PRAGMA journal_mode = WAL")
    before = snapshot(sweep.folder)
    for number in itertools.count(1, stride):
        restore(sweep.folder, before)
        killer = [program("strace"), "-f", "-o", "/dev/null", "-e", f"trace={call}",
                  "-e", f"inject={call}:signal=KILL:when={number}"]
        # The leak checker cannot work under a tracer.
        first = sweep.run(wrapper=killer, env={"LSAN_OPTIONS": "detect_leaks=0"})
        if first.status != -signal.SIGKILL:
            break
        assert setup.app.values("activity") == setup.app.values("likes") >= set(LIVING)
        sweep.run().expect(0)
        assert setup.swept() and other.values("activity") == set(LIVING), number
        assert recorded(sweep) == (5, 15), number
        assert sweep.ledger.column("SELECT state FROM cron_idempotency_claims") == ["verified"]
    first.expect(0, rows=15)
    assert number > 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_stops_the_run_between_batches(sweep, setup, number):
    setup.store.update(batch_subjects=2, rest="10m")
    running = sweep.start("run", "--json")
    wait_until(lambda: not setup.untouched(), "the first batch")
    running.process.send_signal(number)
    running.wait().expect(1, state="partial", rows=2)
    assert recorded(sweep) == (2, 2)
    del setup.store["rest"]
    sweep.run().expect(0, state="verified", rows=3)
    assert setup.swept() and recorded(sweep) == (5, 5)


def test_a_signal_during_the_walk_erases_nothing(sweep, setup, api):
    def stop():
        running.process.terminate()
        status = Path(f"/proc/{running.process.pid}/status")
        wait_until(lambda: f"ShdPnd:\t{0:016}" in status.read_text(), "the signal to arrive")

    api.inject(proxy.before(stop), skip=1, times=1)
    running = sweep.start("run", "--json")
    running.wait().expect(1, state="failed", rows=0)
    assert setup.untouched()


def test_the_time_limit_stops_the_run_between_batches(sweep, setup):
    setup.store.update(batch_subjects=2, rest="10m")
    sweep.catalog["time_limit"] = "5s"
    result = sweep.run().expect(1, state="partial", rows=2)
    assert "time_limit" in result.stderr
    del setup.store["rest"], sweep.catalog["time_limit"]
    sweep.run().expect(0, state="verified", rows=3)
    assert setup.swept()


def test_a_dead_runs_lease_is_taken_over_at_once(sweep, setup, api):
    api.inject(proxy.before(lambda: running.process.kill()), confirms, times=1)
    running = sweep.start("run")
    assert running.wait().status == -signal.SIGKILL
    sweep.run().expect(0, state="verified", rows=5)
