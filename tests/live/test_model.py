"""A random application lives beside sweeps, requests and replays, which are killed now and then.

It acts between any two of the program's database calls, and holds locks across them.
LIVE_STEPS sets the steps on SQLite and on PostgreSQL, with a tenth on D1; SEED chooses the cases.
"""
import os
import random
from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest

from support.faults import SEED
from support.ledger import SECRET
from support.live_app import ALIVE_WHERE, Application
from support.live_checks import Checks
from support.live_schema import EVERYONE, LAST, MATCH, Schema, absent

STEPS_A_CASE = 100
MOST_QUIET_NIGHTS = 4
COUNT = int(os.environ.get("LIVE_STEPS", 800)) // STEPS_A_CASE
CASES = [(engine, f"{SEED}-{number}")
         for engine, count in (("sqlite", COUNT), ("postgres", COUNT), ("d1", -(-COUNT // 10)))
         for number in range(count)]


class History:
    """One case's history. A step is a transaction of the application, or a command."""

    def __init__(self, chance, gated, app, checks):
        self.chance = chance
        self.gated = gated
        self.app = app
        self.checks = checks
        self.events = Counter()
        self.held = None

    def act(self, in_command):
        if self.app.holding:
            self.app.commit()
        else:
            self.events["steps"] += 1
            self.app.step(self.checks.state, in_command)
        self.checks.application_wrote(self.app.state())

    def observe(self, earlier_intents):
        state = self.app.state()
        if self.held:
            self.checks.check_held(self.held, state)
        erased = self.checks.program_may_have_written(state)
        if erased:
            self.events["batches"] += 1
            own = self.checks.open_intents().keys() - earlier_intents
            assert own, "rows went without an open intent"
            self.checks.batch_erased(max(own), erased)

    def release_if_awaited(self):
        if self.app.holding and self.app.is_awaited():
            self.events["lock waits"] += 1
            self.act(in_command=True)
            self.checks.batch_is_changing_rows()

    def may_nest(self, transactions):
        """A request would wait for the locks or the lease of the command that is stopped."""
        return not transactions and not self.app.holding \
            and not self.checks.ledger.count("leases", "name LIKE '%requests'")

    def follow(self, command, outermost):
        earlier = set(self.checks.open_intents())
        transactions = set()
        writer = None
        ending = False
        fatal = self.chance.random() < 0.3
        for call in command.calls(self.release_if_awaited):
            if ending:
                self.observe(earlier)
            # From the ledger's intent to its outcome.
            critical = ending or call.erases or bool(writer) or "INTO tombstones" in call.text
            if fatal and self.chance.random() < (0.15 if critical else 0.001):
                self.events["kills"] += 1
                return command.kill()
            if call.text == "WAIT" and self.app.holding:
                self.events["lock waits"] += 1
                self.act(in_command=True)
            elif self.chance.random() < (0.3 if "INTO tombstones" in call.text
                                         else 0.06 if critical else 0.004):
                self.act(in_command=True)
            elif outermost and self.chance.random() < (0.1 if critical else 0.004) \
                    and self.may_nest(transactions):
                before = set(self.checks.open_intents())
                self.events["requests beside a sweep"] += 1
                self.request(outermost=False)
                earlier |= self.checks.open_intents().keys() - before
            if call.erases or call.text == "HTTP":
                self.checks.batch_is_changing_rows(first=writer is None)
            writer = call.connection if call.erases else writer
            if call.text.startswith("BEGIN"):
                transactions.add(call.connection)
            elif call.text in ("COMMIT", "ROLLBACK"):
                transactions.discard(call.connection)
            ending = call.text == "HTTP" or writer is not None and writer not in transactions
            writer = None if ending else writer
        self.observe(earlier)
        return command.finish()

    def command(self, arguments, subjects=(), outermost=True):
        self.events["steps"] += 1
        since = len(self.checks.history) - 1
        if outermost:
            self.checks.started = since
        result = self.follow(self.gated(*arguments, "--json"), outermost and arguments[0] == "run")
        assert result.status in (0, 1, 3, -9), result.output
        self.checks.command_ended()
        state = result.json["state"] if result.status >= 0 else "killed"
        self.events[state] += 1
        waiting = result.status >= 0 and (result.json.get("spared", {}).get("legal_hold")
                                          or "for a legal hold" in result.stderr)
        self.events["nights with someone on hold"] += bool(waiting)
        if state == "verified" and not waiting:
            self.checks.check_verified(since, self.checks.swept() if arguments[0] == "run"
                                       else subjects)
        while self.app.holding:
            self.act(in_command=False)

    def request(self, outermost=True):
        user = self.chance.choice(sorted(absent(self.checks.state)) * 3 + [LAST])
        living = user == LAST and self.chance.random() < 0.3
        if living:
            self.checks.requested.add(user)
        self.command(["erase", user, *["--living"] * living], [user], outermost)

    def live(self):
        while self.events["steps"] < STEPS_A_CASE:
            for _ in range(self.chance.randint(2, 7)):
                self.act(in_command=False)
            [sort] = self.chance.choices(["run", "erase", "replay"], [7, 2, 1])
            if sort == "erase":
                self.request()
            else:
                self.command([sort, *["--force"] * (sort == "run")])


@pytest.mark.parametrize("engine, seed", CASES)
def test_no_living_row_is_lost_none_is_left_and_each_counts_once(sweep, new_database, gated,
                                                                 record_property, engine, seed):
    chance = random.Random(f"{engine} {seed}")
    schema = Schema(chance, engine)
    database = new_database(engine)
    accounts = database if chance.random() < 0.8 else new_database("sqlite")
    sweep.catalog["ledger"]["secret"] = SECRET
    sweep.subject(accounts.truth("users", where=ALIVE_WHERE), kind="user", key="integer",
                  guard={"max_share": 1}, **({"match": MATCH} if schema.match else {}))
    sweep.store("app", database.store(*(target.settings() for target in schema.targets),
                                      batch_subjects=chance.choice([1, 2, 100, 100]), retries=2))
    if chance.random() < 0.3:
        sweep.catalog["stores"]["app"]["after"] = ["UPDATE t0 SET flag = flag"]
    if chance.random() < 0.5:
        sweep.catalog["undo"] = {"keep": "1d"}
    with closing(Application(chance, schema, database, accounts)) as app:
        sweep.run().expect(0)
        app.fill()  # only now, or that run would erase dangling rows unseen
        history = History(chance, gated, app, Checks(schema, sweep.ledger, app.state()))
        if chance.random() < 0.3:
            history.held = chance.choice(EVERYONE[1:])
            sweep.command("legal-hold", "--reason", "a case", history.held).expect(0)
        history.live()
        if history.held:
            sweep.command("legal-hold", "--lift", history.held).expect(0)
            history.held = None

        # With the application at rest and no trigger refusing, nothing stands in the way.
        if "refusing" in app.extras:
            app.migrate(history.checks.state, "refusing")
        history.chance = random.Random()
        history.chance.random = lambda: 1
        # A night can leave work for the next: a trigger's copy of another orphan's key, or a hold
        # that its own batch has lifted.
        for _ in range(MOST_QUIET_NIGHTS):
            before = history.checks.state
            history.command(["run", "--force"])
            if history.checks.state == before:
                break
        assert sweep.run("--force", at=timedelta(minutes=2)).status in (0, 3)
        assert app.state() == history.checks.state
        history.checks.command_ended()
        history.events["kills counted exactly"] = history.checks.check_evidence()
    record_property("live", (engine, dict(history.events)))
