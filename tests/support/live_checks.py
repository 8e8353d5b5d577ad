"""Judges the program by the states of the database that it leaves, knowing nothing of its SQL."""
import json
from collections import defaultdict

from .ledger import keyed_hash
from .live_schema import EVERYONE, absent


class Checks:
    def __init__(self, schema, ledger, state):
        self.schema = schema
        self.ledger = ledger
        self.state = state
        self.history = [state]
        # PostgreSQL lets the application commit between the batch's last change and its commit. The
        # batch is right if it is right for one of those states.
        self.window = [state]
        self.first_change = 0  # the state in which the batch began to change rows
        self.requested = set()  # with --living
        self.erased_parents = defaultdict(set)  # by subject
        self.owed = {}  # (target, uid): the subject and the parent, of children that outlived it
        self.erased = {}  # by intent: the least and the most rows that it can have counted
        self.unseen_since = {}  # by intent: the first state after its process was killed
        self.unseen_until = {}

    def application_wrote(self, state):
        """A killed batch has kept its parents' ids, whoever then deletes those parents."""
        for subject in absent(self.state) | self.requested:
            self.erased_parents[subject] |= {
                (target.table, self.state[target.table.name][uid].id)
                for target, uid in self._reach(self.state, subject) if target.action == "delete"}
        self.window.append(state)
        self._add(state)

    def batch_is_changing_rows(self, first=False):
        self.window = [self.state]
        if first:
            self.first_change = len(self.history) - 1

    def _add(self, state):
        self.state = state
        self.history.append(state)
        self.owed = {
            (target, uid): (subject, parent)
            for (target, uid), (subject, parent) in self.owed.items()
            if subject in absent(state) and uid in state[target.table.name]
            and state[target.table.name][uid].parent == parent
            and not any(row.id == parent for row in state[target.table.parent.name].values())}

    def _reach(self, state, subject, with_erased_parents=True):
        parents = {(table, number) for table, number in self.erased_parents[subject]
                   if with_erased_parents
                   and not any(row.id == number for row in state[table.name].values())}
        return self.schema.reach(state, subject, parents)

    def _may_take(self, state, target, row, matches):
        """Whether the target's action harms neither a retained row nor a living person's."""
        covering = [other for other in self.schema.on(target.table) if other.covers(row, state)]
        destroys = target.action == "delete" or target.via and target.action == "anonymize"
        if any(other.action == "retain" and (destroys or other.column == target.column)
               for other in covering):
            return False
        by_key = any(not other.via and other.action == "delete" for other in matches)
        return not (target.via and destroys) or by_key or all(
            getattr(row, other.column) in absent(state) | self.requested
            for other in covering if not other.via)

    def _permitted(self, state):
        """{(table, uid): [target]} for all that may be erased in this state."""
        matches = defaultdict(list)
        for subject in absent(state) | self.requested:
            for target, uid in self._reach(state, subject):
                matches[target.table.name, uid].append(target)
        return {(table, uid): [target for target in targets
                               if self._may_take(state, target, state[table][uid], targets)]
                for (table, uid), targets in matches.items()}

    def _check_loss(self, table, old, new, permitted, after):
        """Gives whether the row certainly counts as erased, and whether it may."""
        targets = [found.get((table, old.uid), []) for found in permitted]
        changes = {name for name in old._fields
                   if not new or getattr(old, name) != getattr(new, name)}
        if not new:
            assert any(target.action == "delete" for some in targets for target in some), \
                f"a living row was lost: {table} {old}"
            return True, True
        [own] = [other for other in self.schema.tables if other.name == table]
        let_go = own.on_delete == "SET NULL" and not any(
            row.id == old.parent for row in after[own.parent.name].values())
        allowed = {"parent"} if let_go else set()
        for target in (target for some in targets for target in some):
            allowed |= {"unlink": {target.column},
                        "anonymize": {target.column, "name"}}.get(target.action, set())
        assert changes <= allowed, f"a living row was changed: {table} {old} to {new}"
        if changes != {"parent"} or not let_go:
            return True, True
        return False, any(target.via for some in targets for target in some)

    def _check_whole(self, changed, after):
        """A subject who alone explains a change was in the batch, and must have gone whole.

        A row written after the batch's first change may wait for a further batch.
        """
        reaches = {subject: [self._reach(state, subject) for state in self.window]
                   for subject in EVERYONE}
        rows = {subject: {(target.table.name, uid) for found in states for target, uid in found}
                for subject, states in reaches.items()}
        for subject in EVERYONE:
            if not (rows[subject] & changed).difference(
                    *(rows[other] for other in EVERYONE if other != subject)):
                continue
            for target, uid in set.intersection(*(self._reach(state, subject, False)
                                                  for state in self.history[self.first_change:])):
                left = after[target.table.name].get(uid)
                assert not left or getattr(left, target.column) is None, \
                    f"half a subject was erased: {target.table.name} keeps {left}"
                if not left:
                    self._owe_children(subject, target.table,
                                       self.window[0][target.table.name][uid], after)
        for subject, states in reaches.items():
            self.erased_parents[subject] |= {
                (target.table, state[target.table.name][uid].id)
                for state, found in zip(self.window, states) for target, uid in found
                if uid not in after[target.table.name]}

    def _owe_children(self, subject, table, parent, after):
        for target in self.schema.targets:
            if target.via and target.table.parent is table and target.action != "retain" \
                    and not target.where:
                self.owed.update({(target, row.uid): (subject, parent.id)
                                  for row in after[target.table.name].values()
                                  if row.parent == parent.id})

    def program_may_have_written(self, after):
        lost = [(table, row, after[table].get(uid)) for table, rows in self.state.items()
                for uid, row in rows.items() if after[table].get(uid) != row]
        if not lost:
            return
        permitted = [self._permitted(state) for state in self.window]
        counts = [self._check_loss(*loss, permitted, after) for loss in lost]
        self._check_whole({(table, row.uid) for (table, row, _), (certain, _) in zip(lost, counts)
                           if certain}, after)
        self.window = [after]
        self._add(after)
        return [sum(column) for column in zip(*counts)]

    def check_verified(self, since, subjects):
        """Nothing is left that was these subjects' in every state from `since` on."""
        states = self.history[since:]
        for subject in set(subjects).intersection(*(absent(state) for state in states)):
            left = set.intersection(*(self._reach(state, subject, False) for state in states))
            left |= {match for match, (owner, _) in self.owed.items() if owner == subject}
            assert not left, "verified, but rows remain: " + ", ".join(
                f"{target.table.name} {self.state[target.table.name][uid]}" for target, uid in left)

    def open_intents(self):
        return dict(self.ledger.rows(
            "SELECT seq, run FROM evidence WHERE kind = 'intent' AND seq NOT IN "
            "(SELECT closes FROM evidence WHERE closes IS NOT NULL)"))

    def command_ended(self):
        still_open = self.open_intents()
        for intent in self.unseen_since.keys() - still_open.keys():
            self.unseen_until.setdefault(intent, len(self.history))
        for intent in still_open:
            self.unseen_since.setdefault(intent, len(self.history) - 1)

    def _subjects(self, intent):
        hashes = self.ledger.column("SELECT subject FROM tombstones WHERE seq = ?", intent)
        return {user for user in EVERYONE if keyed_hash("user", str(user)) in hashes}

    def _credited_to_rivals(self, intent, closed):
        """Of two killed batches with the same subject, the first to be closed gets the rows."""
        subjects = self._subjects(intent)
        return sum(json.loads(outcome)["rows"] for rival, outcome in self.ledger.rows(
            "SELECT closes, body FROM evidence WHERE kind = 'outcome' AND seq > ? AND seq < ?",
            intent, closed)
            if rival in self.unseen_since and self._subjects(rival) & subjects)

    def _is_plain(self, intent, planned):
        """Whether the rows of a killed batch told all along whether it had committed."""
        subjects = self._subjects(intent)
        for state in self.history[self.unseen_since[intent]:self.unseen_until[intent]]:
            found = [{uid for _, uid in self._reach(state, user, False)} for user in subjects]
            if any(found) if intent in self.erased else (
                    not all(found) or len(set().union(*found)) != planned):
                return False
        return True

    def check_evidence(self):
        """Gives how many killed batches were counted exactly."""
        assert not self.open_intents(), "an intent is still open"
        exact = 0
        for intent, closed, plan, outcome in self.ledger.rows(
                "SELECT i.seq, o.seq, i.body, o.body "
                "FROM evidence i JOIN evidence o ON o.closes = i.seq"):
            least, most = self.erased.get(intent, (0, 0))
            planned = sum(target["rows"] for target in json.loads(plan)["targets"]
                          if target["action"] != "retain")
            if intent in self.unseen_since:
                plain = self._is_plain(intent, planned)
                exact += plain
                least, most = (least, most) if plain else (0, planned)
                least -= self._credited_to_rivals(intent, closed)
            counted = json.loads(outcome)["rows"]
            assert least <= counted <= most, f"intent {intent} counts {counted} rows, not {most}"
        return exact
