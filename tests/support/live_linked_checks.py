"""Judges the program by the states of the linked stores, knowing nothing of its SQL."""
import json
from collections import Counter
from dataclasses import dataclass

from .live_linked import FILES, TABLES


def store_of(table):
    return TABLES[table].store if table in TABLES else FILES


@dataclass
class Batch:
    store: str
    origin: str
    planned: int
    gone: frozenset  # who may be in it
    group: int  # batches that were open side by side may get each other's rows
    erased: int = 0
    killed: bool = False
    # Between its plan and its outcome, the application changed its rows, or removed a tenant.
    disturbed: bool = False
    may_be_homeless: bool = False

    @property
    def is_exact(self):
        """One that was killed, or has no transaction, is counted from what is left."""
        return not (self.may_be_homeless or self.disturbed and (self.killed or self.store == FILES))


class Checks:
    def __init__(self, catalog, ledger, app):
        self.catalog = catalog
        self.ledger = ledger
        self.app = app
        self.state = app.state()
        self.batches = {}  # by intent
        self.open = set()
        self.events = Counter()
        self.command_begins()

    def command_begins(self):
        self.gone_at_start = set(self.app.gone)
        self.seen = set(self.state)  # every row since then
        self.untouched = set(self.state)  # by the application
        self.erased_on_request = set()
        self.since_last_batch = [self.state]
        self.holders = set(self.state)  # the rows that the program must have seen

    def truth_was_asked(self):
        """The holders are asked after that. One who comes later still need not be seen."""
        if self.holders != self.state:
            self.program_may_have_written()
        self.holders = set(self.state)

    def _listing(self, rows):
        """With the rows that lead to them or spare them."""
        related = set(rows)
        pointers = set(filter(self.catalog.points, self.seen))
        for _ in "parents", "grandparents":
            related |= {row for row in pointers if self.catalog.children(row, related)}
            related |= {row for row in pointers for other in related & pointers
                        if self.catalog.holds(row, other)}
        return "".join(
            f"\n{'*' if row in rows else ' '} {tuple(row)}{' went' * (row not in self.state)}"
            f"{' changed' * (row not in self.untouched)}" for row in sorted(related, key=repr)
        ) + f"\ngone: {self.gone_at_start}, then {self.app.gone}\n{vars(self.catalog)}"

    def _note_change(self, batch, before, after):
        def theirs(state):
            return [self.catalog.data_of(batch.gone, state, holders) for holders in ((), state)]

        batch.disturbed |= theirs(before) != theirs(after)
        batch.may_be_homeless |= batch.store == "tenants" and not (
            {row.place for row in before} <= {row.place for row in after})

    def application_wrote(self):
        before, self.state = self.state, self.app.state()
        self.seen |= self.state
        self.untouched -= before ^ self.state
        self.holders &= self.state
        self.since_last_batch.append(self.state)
        for batch in map(self.batches.get, self.open):
            self._note_change(batch, before, self.state)

    def read_intents(self):
        self.open = set()
        for seq, body in self.ledger.rows(
                "SELECT seq, body FROM evidence WHERE kind = 'intent' AND seq NOT IN "
                "(SELECT closes FROM evidence WHERE closes IS NOT NULL) ORDER BY seq"):
            plan = json.loads(body)
            if not plan["targets"]:  # a request's tombstone
                continue
            self.open.add(seq)
            if seq not in self.batches:
                self._add_batch(seq, plan["origin"], plan["targets"])

    def _add_batch(self, intent, origin, targets):
        store = store_of(targets[0]["target"])
        groups = [batch.group for seq, batch in self.batches.items()
                  if seq in self.open and batch.store == store]
        self.batches[intent] = Batch(store, origin, sum(target["rows"] for target in targets),
                                     frozenset(self.app.gone), min([intent, *groups]))
        for state in self.since_last_batch:
            self._note_change(self.batches[intent], state, self.state)

    def _check_loss(self, lost, after):
        permitted = self.catalog.data_of(self.app.gone, self.seen, self.holders)
        assert lost <= permitted, f"living data was lost:{self._listing(lost - permitted)}"
        for row in lost:
            scrubbed = row._replace(value=None) in after
            assert self.catalog.actions.get(row.table, "delete") == ["delete", "scrub"][scrubbed], \
                f"not the catalog's action: {row}"

    def _check_children(self, lost):
        """A child that is written after the parent's last look may be stranded."""
        for pointer in filter(self.catalog.points, lost):
            states = [state for state in self.since_last_batch if any(
                row._replace(uid=pointer.uid) == pointer for row in state)]
            left = self.catalog.follow({pointer}, frozenset.intersection(*states) & self.state,
                                       frozenset.union(*states) - lost)
            left = set(filter(self.catalog.is_erasable, left - lost))
            assert not left, f"{pointer} went, and has stranded:{self._listing(left)}"

    def program_may_have_written(self):
        """At most one batch, since the last call of this."""
        after = self.app.state()
        lost = self.state - after
        self.read_intents()
        if not lost:
            return
        self._check_loss(lost, after)
        self._check_children(lost)
        assert self.open, "rows went without an open intent"
        batch = self.batches[max(self.open)]
        assert {store_of(row.table) for row in lost} == {batch.store}, "the intent is another's"
        batch.erased += len(lost)
        self.erased_on_request |= lost if batch.origin == "request" else set()
        self.events[f"batches in {batch.store}"] += 1
        self.state = after
        self.seen |= after
        self.holders &= after
        self.since_last_batch = [after]

    def command_ended(self):
        self.program_may_have_written()
        for intent in self.open:
            self.batches[intent].killed = True

    def check_verified(self, keys):
        """Nothing is left that was these subjects' alone from the command's start on.

        To a request, also one that a run carries out, the rows of other orphans stay.
        """
        keys = keys & self.gone_at_start
        theirs = self.catalog.data_of(keys, self.untouched - self.erased_on_request,
                                      self.seen - self.erased_on_request)
        for key in keys:
            theirs |= self.catalog.data_of({key}, self.untouched, self.seen)
        left = set(filter(self.catalog.is_erasable, theirs & self.state))
        assert not left, f"verified, but data remains:{self._listing(left)}"

    def check_evidence(self):
        assert all(self.batches[intent].may_be_homeless for intent in self.open), \
            "an intent is still open"
        counted = {intent: json.loads(body)["rows"] for intent, body in self.ledger.rows(
            "SELECT closes, body FROM evidence WHERE kind = 'outcome'")}
        assert not any(rows for intent, rows in counted.items() if intent not in self.batches)
        for group in {batch.group for batch in self.batches.values()}:
            own = {intent: batch for intent, batch in self.batches.items() if batch.group == group}
            rows = sum(counted.get(intent, 0) for intent in own)
            if all(batch.is_exact for batch in own.values()):
                assert rows == sum(batch.erased for batch in own.values()), f"{rows} rows for {own}"
                self.events["kills counted exactly"] += sum(batch.killed for batch in own.values())
            else:
                assert rows <= sum(batch.planned for batch in own.values()), f"{rows} for {own}"
