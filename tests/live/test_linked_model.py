"""A random application lives in linked stores beside sweeps, requests and replays.

Each command has a night of its own, and may be killed or find a store away. LIVE_STEPS sets the
steps with a SQLite parent, and half as many have a PostgreSQL one; SEED chooses the cases.
"""
import os
import random
import time
from contextlib import closing
from datetime import timedelta

import pytest

from support.faults import SEED
from support.ledger import contents
from support.live_linked import FILES, MARK, Catalog
from support.live_linked_app import MOUNTS, Application
from support.live_linked_checks import Checks
from support.sweep import shifted_clock

STEPS_A_CASE = 100
MOST_QUIET_NIGHTS = 3
WEEK = 7
SLOW_SECONDS = 0.9
COUNT = int(os.environ.get("LIVE_STEPS", 200)) // STEPS_A_CASE
CASES = [(engine, f"{SEED}-{number}")
         for engine, count in (("sqlite", COUNT), ("postgres", COUNT // 2))
         for number in range(count)]


class History:
    """One case's history. A step is an action of the application, or a command."""

    def __init__(self, chance, gated, app, checks):
        self.chance = chance
        self.gated = gated
        self.app = app
        self.checks = checks
        self.events = checks.events
        self.night = 0
        self.quiet = False

    def happens(self, share):
        return not self.quiet and self.chance.random() < share

    def act(self, in_command):
        self.events["steps"] += 1
        self.app.step(self.checks.state, in_command)
        self.checks.application_wrote()

    def follow(self, command):
        fatal, busy = self.happens(0.35), self.happens(0.6)
        asked_at = time.monotonic()
        slow = in_batch = False
        for call in command.calls():
            records, asks_truth, reads_pointers = (
                words in call.text for words in ("INTO evidence", '"accounts"', "sweep_value"))
            if records:
                self.checks.program_may_have_written()
            # From a batch's intent to its outcome.
            in_batch |= "INTO tombstones" in call.text
            if fatal and self.happens(0.04 if in_batch else 0.0003):
                self.events["kills"] += 1
                return command.kill()
            if busy and self.happens(0.08 if asks_truth else 0.02 if in_batch
                                     else 0.01 if reads_pointers else 0.001):
                self.checks.program_may_have_written()
                self.act(in_command=True)
            in_batch &= not records
            # If the holders take a second to answer, the truth is asked again, and they are not.
            if asks_truth:
                slow |= time.monotonic() - asked_at > SLOW_SECONDS
                asked_at = time.monotonic()
                if not slow:
                    self.checks.truth_was_asked()
            slow &= not reads_pointers
        return command.finish()

    def command(self, arguments, keys=()):
        self.events["steps"] += 1
        self.events["nights with a store away"] += bool(self.app.away)
        self.night += 1
        self.checks.command_begins()
        result = self.follow(self.gated(*arguments, "--json",
                                        env=shifted_clock(timedelta(days=self.night))))
        assert result.status in (0, 1, 3, -9), result.output
        assert MARK not in result.output, result.output
        assert MARK.encode() not in contents(self.checks.ledger), "the ledger holds a value"
        self.checks.command_ended()
        self.events[result.json["state"] if result.status >= 0 else "killed"] += 1
        if result.status >= 0 and result.json["state"] == "verified":
            self.checks.check_verified(set(keys))
        return result

    def some_command(self):
        [sort] = self.chance.choices(["run", "erase", "replay"], [7, 2, 1])
        if sort == "erase":
            # Mostly someone who has just left.
            user = self.chance.choice(sorted(self.app.gone)[-3:] * 3 + [max(self.app.living)])
            return self.command(["erase", user], [user])
        return self.command([sort], self.app.gone if sort == "run" else ())

    def live(self):
        back_on = 0
        while self.events["steps"] < STEPS_A_CASE:
            if self.night >= back_on:
                self.app.bring_back()
                if self.happens(0.12):
                    self.app.take_away(self.chance.choice(MOUNTS))
                    back_on = self.night + self.chance.choice([1, 2, WEEK])
            for _ in range(self.chance.randint(0, 2) if self.app.away
                           else self.chance.randint(3, 9)):
                self.act(in_command=False)
            if self.some_command().status < 0 and self.happens(0.5):
                self.some_command()

    def rest(self):
        """With every store back and the application at rest, nothing stands in the way."""
        self.quiet = True
        self.app.bring_back()
        self.app.correct_values(self.checks.state)
        self.checks.application_wrote()
        for _ in range(MOST_QUIET_NIGHTS):
            result = self.command(["run"], self.app.gone)
            if result.status == 0:
                break
        result.expect(0, state="verified")


@pytest.mark.parametrize("engine, seed", CASES)
def test_nothing_living_is_lost_nothing_stranded_and_each_row_counts_once(
        sweep, new_database, gated, record_property, engine, seed):
    chance = random.Random(f"linked {engine} {seed}")
    catalog = Catalog(chance)
    database = new_database(engine)
    accounts = database if chance.random() < 0.5 else new_database("sqlite")
    sweep.subject(accounts.truth("accounts"), kind="user", key="integer",
                  guard={"max_share": 1, "max_surge": 1000})
    for name, connection in (("app", database.connection),
                             ("mail", {"type": "sqlite", "path": "mail/mail.db"}),
                             ("tenants", {"type": "sqlite", "paths": "tenants/*.db"}),
                             (FILES, {"type": "files", "path": FILES})):
        sweep.store(name, {**connection, **catalog.store(name)})
    with closing(Application(chance, catalog, sweep.folder, database, accounts)) as app:
        sweep.run().expect(0)
        for _ in range(5):
            app.sign_up(app.state())
        history = History(chance, gated, app, Checks(catalog, sweep.ledger, app))
        history.live()
        history.rest()
        history.checks.check_evidence()
    record_property("live", (f"linked stores, {engine}", dict(history.events)))
