"""A year with faults and kills in it, counted by looking at the stores."""
import random
import signal
from collections import Counter
from datetime import date, timedelta

import pytest

from support.basic_setup import GONE, LIVING
from support.keys import uuids
from support.server import program

YEAR = [date(2027, 1, 1) + timedelta(days=number) for number in range(365)]
# Weighted towards kills, which have the most ways to go wrong.
TROUBLES = ["kill", "none", "store", "kill", "hold", "kill_and_retry", "truth", "dry", "kill",
            "returns", "refusal"]


def quarter_of(day):
    return f"{day.year}Q{(day.month + 2) // 3}"


class Year:
    """Reads no evidence: it compares the stores before and after each night."""

    def __init__(self, sweep, setup):
        self.sweep, self.setup = sweep, setup
        self.random = random.Random(2027)
        setup.profile["guard"] = {"max_share": 1, "max_surge": 1000}
        setup.add_target("likes", LIVING, action="unlink")
        self.other = setup.add_store("other", batch_subjects=2)
        self.tables = {("app", "activity"): setup.app, ("app", "likes"): setup.app,
                       ("other", "activity"): self.other}
        self.erased = set()
        self.counts = {quarter_of(day): Counter() for day in YEAR}
        self.kills = 0

    def rows(self):
        return Counter((place, key) for place, database in self.tables.items()
                       for key in database.column(f"SELECT profile_id FROM {place[1]}") if key)

    def leave_orphans(self):
        for key in uuids(self.random.randint(1, 4), self.random.random()):
            for (_, table), database in self.tables.items():
                database.insert(table, [key] * self.random.randint(0, 2))

    def run(self, *arguments, **options):
        self.hour += 1
        result = self.sweep.run(*arguments, at=f"{self.day} {self.hour:02}:00", **options)
        if result.status == -signal.SIGKILL:
            self.kills += 1
        self.states.add(result.json["state"] if result.stdout else "killed")
        self.count["runs"] += result.status >= 0 and result.json["state"] not in ("planned",
                                                                                  "skipped")

    def kill(self, ledger):
        """As a SQLite transaction commits, or as a statement leaves for PostgreSQL."""
        if ledger.engine == "sqlite":
            call, when = "unlink", 3 + self.kills % 7
        elif self.kills % 3:
            call, when = "sendto", 34 + self.kills * 3 % 31
        else:
            call, when = "unlink", 1 + self.kills % 2
        killer = [program("strace"), "-f", "-o", "/dev/null", "-e", f"trace={call}", "-e",
                  f"inject={call}:signal=KILL:when={when}"]
        self.run(wrapper=killer, env={"LSAN_OPTIONS": "detect_leaks=0"})

    def run_without(self, database):
        away = database.path.rename(database.path.with_suffix(".away"))
        self.run()
        away.rename(database.path)

    def suffer(self, trouble, ledger):
        if trouble.startswith("kill"):
            self.kill(ledger)
        if trouble in ("none", "returns", "kill_and_retry"):
            self.run()
        elif trouble in ("store", "truth"):
            self.run_without(self.other if trouble == "store" else self.setup.accounts)
        elif trouble in ("hold", "dry"):
            self.run("--hold" if trouble == "hold" else "--dry-run")
        elif trouble == "refusal":
            self.other.execute("CREATE TRIGGER no BEFORE DELETE ON activity "
                               "BEGIN SELECT RAISE(ABORT, 'no'); END")
            self.run()
            self.other.execute("DROP TRIGGER no")

    def live(self, day, trouble, ledger):
        self.day, self.hour, self.states = day, 3, set()
        self.count = self.counts[quarter_of(day)]
        self.leave_orphans()
        if trouble.startswith("kill"):  # enough batches to reach the chosen commit
            self.other.insert("activity", uuids(5, self.random.random()))
        if trouble == "returns":
            self.setup.app.insert("activity", GONE[:2])
        before = self.rows()
        self.suffer(trouble, ledger)
        for (place, key), rows in (before - self.rows()).items():
            self.count["rows"] += rows
            self.count[place] += rows
            self.count["orphan_subjects"] += key not in self.erased
            self.erased.add(key)
        # A dry run leaves no trace, nor does one that is killed before it has claimed the day.
        claimed = ledger.count("cron_idempotency_claims", f"day = '{day}'")
        self.count["verified_days" if "verified" in self.states else
                   "blocked_days" if "blocked" in self.states else
                   "failed_days" if claimed else "missed_days"] += 1


@pytest.mark.parametrize("stride", [9, pytest.param(1, marks=pytest.mark.extra)])
def test_the_report_equals_an_independent_count(sweep, setup, ledger, stride):
    year = Year(sweep, setup)
    troubles = iter(TROUBLES * len(YEAR))
    for number, day in enumerate(YEAR):
        # A killed batch counts when the next run closes it, so each quarter ends in peace.
        if number == 0 or quarter_of(day) != quarter_of(day + timedelta(days=1)):
            year.live(day, "none", ledger)
        elif number % stride == 0:
            year.live(day, next(troubles), ledger)
        else:
            year.counts[quarter_of(day)]["missed_days"] += 1

    quarters = sweep.command("report", "--json", at="2027-12-31 23:00").json["quarters"]

    names = ("runs", "orphan_subjects", "rows", "verified_days", "blocked_days", "failed_days",
             "missed_days")
    assert {quarter["quarter"]: +Counter({
        **{name: quarter[name] for name in names},
        **{(target["store"], target["target"]): target["rows"] for target in quarter["targets"]},
    }) for quarter in quarters} == {name: +count for name, count in year.counts.items()}
    assert {key for _, key in year.rows()} == set(LIVING)
    assert year.kills >= 12
    closed_later = set(ledger.column("SELECT outcome.state FROM evidence AS outcome JOIN evidence "
                                     "AS intent ON intent.seq = outcome.closes "
                                     "WHERE intent.run <> outcome.run"))
    assert closed_later >= {"undone", "verified"}
    sweep.command("audit").expect(0)
