"""Writes a catalog and runs the real program on it."""
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path

from . import ROOT
from .database import SqliteDatabase

BINARY = Path(os.environ.get("ORPHAN_SWEEP_BIN", ROOT / "build/orphan-sweep")).resolve()
SANITIZER_STATUS = 99
SANITIZER_REPORT = re.compile(r"^SUMMARY: \w+Sanitizer|^==\d+==ERROR|: runtime error: ", re.M)
CRASH_SIGNALS = {-4, -6, -7, -8, -11}


def shifted_clock(at):
    """The environment of a program whose clock starts at `at`.

    That is a datetime, ISO text such as "2027-01-05 04:00" (UTC), or a timedelta from now.
    """
    if isinstance(at, str):
        at = datetime.fromisoformat(at).replace(tzinfo=timezone.utc)
    seconds = at.total_seconds() if isinstance(at, timedelta) else at.timestamp() - time.time()
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    assert libraries, "libfaketime is not installed; `make test` installs it"
    return {"LD_PRELOAD": str(libraries[0]), "FAKETIME": f"{seconds:+.3f}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}


@dataclass
class Result:
    status: int  # minus the signal's number, if one ended it
    stdout: str
    stderr: str

    @cached_property
    def json(self):
        assert self.stdout, self
        return json.loads(self.stdout)

    @property
    def json_lines(self):
        lines = self.stdout.split("\n")
        killed = self.status < 0  # perhaps in the middle of its last line
        return [json.loads(line) for line in (lines[:-1] if killed else lines) if line]

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def guards(self):
        return {block["guard"] for block in self.json["blocks"]}

    def target(self, name, store=None):
        """The one entry of `targets` for this table."""
        [target] = [target for target in self.json["targets"]
                    if target["target"] == name and store in (None, target["store"])]
        return target

    def expect(self, status, **fields):
        """Asserts the exit status and some fields of the JSON output."""
        assert self.status == status, f"exit {self.status}, not {status}\n{self.output}"
        found = {name: self.json[name] for name in fields}
        assert found == fields, f"{found}, not {fields}\n{self.output}"
        return self


class Running:
    """The program in the background. `process` takes signals."""

    def __init__(self, command, folder, environment, stdin):
        self._files = [tempfile.TemporaryFile() for _ in range(3)]
        self._files[0].write(stdin.encode() if isinstance(stdin, str) else stdin)
        self._files[0].seek(0)
        self.process = subprocess.Popen(command, cwd=folder, env=environment, stdin=self._files[0],
                                        stdout=self._files[1], stderr=self._files[2])
        self._clock_files = [f"{name}_{self.process.pid}" for name in
                             ("faketime_shm", "sem.faketime_sem") if "FAKETIME" in environment]

    def _remove_clock_files(self):
        """libfaketime may leave them, and they fail the next `faketime` that gets this pid."""
        while self._clock_files:
            Path("/dev/shm", self._clock_files.pop()).unlink(missing_ok=True)

    def wait(self, timeout=120):
        """Fails the test on a crash or a sanitizer's report."""
        status = self.process.wait(timeout)
        self._remove_clock_files()
        texts = []
        for file in self._files[1:]:
            file.seek(0)
            texts.append(file.read().decode(errors="surrogateescape"))
        result = Result(status, *texts)
        assert status not in {SANITIZER_STATUS, *CRASH_SIGNALS}, result.stderr or result
        assert not SANITIZER_REPORT.search(result.stderr), result.stderr
        return result

    def close(self):
        self.process.kill()
        self.process.wait()
        self._remove_clock_files()
        for file in self._files:
            file.close()


class Sweep:
    """`catalog` is a plain dict, written to `catalog_path` before each command.

    Unless it sets `day_starts`, it gets one that is twelve hours away, so that no day ends during
    a test. The first command with a date as its `at` ends that: such a test means 04:00.
    """

    def __init__(self, folder):
        self.folder = folder
        self.catalog_path = folder / "catalog.json"
        self.ledger_path = folder / "ledger.db"
        self.catalog = {"version": 1, "ledger": {"type": "sqlite", "path": "ledger.db"},
                        "subjects": {}, "stores": {}}
        # Nothing else is inherited: no proxy, no PG* setting, no catalog of the developer's.
        self.environment = {
            "PATH": os.environ["PATH"], "HOME": str(folder), "LC_ALL": "C.UTF-8",
            "ORPHAN_SWEEP_CATALOG": str(self.catalog_path),
            "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:verify_asan_link_order=0",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1"}
        self.day_starts = f"{datetime.now(timezone.utc) + timedelta(hours=12):%H:%M}"
        self._started = []
        self._written = None

    def subject(self, truth, kind="profile", key="uuid", **settings):
        self.catalog["subjects"][kind] = {"key": key, "truth": truth, **settings}
        return self

    def store(self, name, settings):
        self.catalog["stores"][name] = settings
        return self

    def sqlite(self, name):
        """The database NAME.db beside the catalog, made if need be."""
        return SqliteDatabase(self.folder / f"{name}.db")

    @property
    def ledger(self):
        assert self.ledger_path.exists()
        return SqliteDatabase(self.ledger_path)

    def write_catalog(self):
        """`catalog` may also be text or bytes, or None to leave the file alone."""
        content = self.catalog
        if isinstance(content, dict):
            if self.day_starts and "day_starts" not in content:
                content = {**content, "day_starts": self.day_starts}
            content = json.dumps(content, indent=2)
        if content is not None and content != self._written:
            self.catalog_path.write_bytes(content.encode() if isinstance(content, str) else content)
            self._written = content

    def start(self, *arguments, at=None, env=(), stdin="", wrapper=()):
        """Starts any command. `at` sets its clock; `wrapper` is a program to run it under."""
        if isinstance(at, (str, datetime)):
            self.day_starts = None
        self.write_catalog()
        environment = {**self.environment, **({} if at is None else shifted_clock(at)), **dict(env)}
        command = [str(word) for word in (*wrapper, BINARY, *arguments)]
        self._started.append(Running(command, self.folder, environment, stdin))
        return self._started[-1]

    def command(self, *arguments, **options):
        """Runs any command to its end."""
        return self.start(*arguments, **options).wait()

    def run(self, *arguments, **options):
        """`orphan-sweep run --json`."""
        return self.command("run", "--json", *arguments, **options)

    def close(self):
        for running in self._started:
            running.close()
