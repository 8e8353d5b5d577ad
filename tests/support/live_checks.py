"""Judges the program by the states of the database that it leaves, knowing nothing of its SQL."""
import json
from collections import defaultdict

from .ledger import keyed_hash
from .live_schema import EVERYONE, Dangling, absent, keys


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
        self.started = 0  # the state in which the outermost command began
        self.requested = set()  # with --living
        self.erased_parents = defaultdict(set)  # links, by subject
        self.owed = {}  # (target, uid): the subject and the parent, of children that outlived it
        self.erased = {}  # by intent: the least and the most rows that it can have counted
        self.unseen_since = {}  # by intent: the first state after its process was killed
        self.unseen_until = {}
        self.planned_since = {}  # by killed intent: a state before its plan
        self.erased_at = {}  # by intent: the first state after its commit

    def _is_gone(self, subject, state):
        if isinstance(subject, Dangling):
            return subject.target.table.lacks_parent(subject.value, state)
        return subject in absent(state)

    def _dangling(self, state):
        """With those whose own rows have gone, for their children may be left."""
        return self.schema.dangling(state) | {
            subject for subject, links in self.erased_parents.items()
            if links and isinstance(subject, Dangling) and self._is_gone(subject, state)}

    def _erasable_keys(self, state):
        return absent(state) & self.schema.judged | self.requested

    def _erasable(self, state):
        return self._erasable_keys(state) | self._dangling(state)

    def application_wrote(self, state):
        """A killed batch has kept its parents' ids, whoever then deletes those parents."""
        for subject in self._erasable(self.state):
            self.erased_parents[subject] |= {
                link for target, uid in self._reach(self.state, subject)
                if target.action == "delete"
                for link in self.schema.links(target.table, self.state[target.table.name][uid])}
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
            if self._is_gone(subject, state) and (row := state[target.table.name].get(uid))
            and target.table.refers_to(row) == parent and not target.is_done(row)
            and target.table.lacks_parent(parent, state)}

    def _reach(self, state, subject, with_erased_parents=True):
        parents = {(table, value) for table, value in self.erased_parents[subject]
                   if with_erased_parents and table.lacks_parent(value, state)}
        return self.schema.reach(state, subject, parents)

    def check_held(self, subject, state):
        """No row that was the subject's all through the batch may differ in `state`."""
        held = set.intersection(*(
            {(target.table.name, uid) for target, uid in self.schema.reach(earlier, subject, set())}
            for earlier in [*self.window, self.state]))
        changed = [(table, uid) for table, uid in held
                   if state[table].get(uid) != self.state[table][uid]]
        assert not changed, f"rows of {subject}, who is under a legal hold, changed: {changed}"

    def _may_take(self, state, target, row, matches):
        """Whether the target's action harms neither a retained row nor a living person's."""
        covering = [other for other in self.schema.on(target.table) if other.covers(row, state)]
        destroys = target.action == "delete" or target.via and target.destroys
        if "review" in target.extras or any(
                other.action == "retain" and (destroys or other.column == target.column)
                for other in covering):
            return False
        goes_anyway = any(other.action == "delete" and (not other.via or "others" in other.extras)
                          for _, other in matches)
        return not (target.via and destroys) or "others" in target.extras or goes_anyway or all(
            key in self._erasable_keys(state)
            for other in covering if not other.via for key in keys(getattr(row, other.column)))

    def _permitted(self, state):
        """{(table, uid): [(subject, target)]} for all that may be erased in this state."""
        matches = defaultdict(list)
        for subject in self._erasable(state):
            for target, uid in self._reach(state, subject):
                matches[target.table.name, uid].append((subject, target))
        return {(table, uid): [(subject, target) for subject, target in found
                               if self._may_take(state, target, state[table][uid], found)]
                for (table, uid), found in matches.items()}

    def _may_inherit(self, heir):
        """Nothing keeps an heir from leaving once the truth has answered."""
        return heir not in self.schema.judged or any(
            (row.id, row.flag) == (heir, 1)
            for state in self.history[self.started:] for row in state["users"].values())

    def _allowed_values(self, old, new, matches):
        """{(column, value)} for what these matches may write to the row."""
        allowed = set()
        for _, target in matches:
            column = target.column
            if target.action == "scrub":
                allowed.add(("note", old.uid))
            elif target.action == "delete":
                continue
            elif target.bequeaths:
                allowed |= {(column, old.heir)} if self._may_inherit(old.heir) else set()
            elif target.table.shape(column) == "list":
                going = {subject for subject, other in matches if other is target} \
                    - set(keys(getattr(new, column)))
                allowed.add((column, tuple(key for key in keys(getattr(old, column))
                                           if key not in going) or None))
            else:
                allowed.add((column, None))
            if target.action == "anonymize":
                allowed.add(("name", 0))
        return allowed

    def _check_loss(self, table, old, new, permitted, after):
        """Gives whether the row certainly counts as erased, and whether it may."""
        matches = [match for found in permitted for match in found.get((table, old.uid), [])]
        if not new:
            assert any(target.action == "delete" for _, target in matches), \
                f"a living row was lost: {table} {old}"
            return True, True
        changes = new._asdict().items() - old._asdict().items()
        [own] = [other for other in self.schema.tables if other.name == table]
        let_go = {("parent", None)} \
            if own.on_delete == "SET NULL" and own.lacks_parent(old.parent, after) else set()
        assert changes <= let_go | self._allowed_values(old, new, matches), \
            f"a living row was changed: {table} {old} to {new}"
        if changes != let_go:
            return True, True
        return False, any(target.via and target.action != "scrub" for _, target in matches)

    def _check_whole(self, changed, after):
        """A subject who alone explains a change was in the batch, and must have gone whole.

        A row written after the batch's first change may wait for a further batch.
        """
        subjects = set(EVERYONE).union(*map(self._dangling, self.window))
        reaches = {subject: [self._reach(state, subject) for state in self.window]
                   for subject in subjects}
        rows = {subject: {(target.table.name, uid) for found in states for target, uid in found}
                for subject, states in reaches.items()}
        for subject in subjects:
            if not (rows[subject] & changed).difference(
                    *(rows[other] for other in subjects if other != subject)):
                continue
            for target, uid in set.intersection(*(self._reach(state, subject, False)
                                                  for state in self._states_seen(subject))):
                left = after[target.table.name].get(uid)
                assert "review" not in target.extras, f"{subject} was not held for review"
                assert not left or target.has_left(left, subject), \
                    f"half a subject was erased: {target.table.name} keeps {left}"
                if not left:
                    self._owe_children(subject, target.table,
                                       self.window[0][target.table.name][uid], after)
        for subject, states in reaches.items():
            self.erased_parents[subject] |= {
                link for state, found in zip(self.window, states) for target, uid in found
                if uid not in after[target.table.name]
                for link in self.schema.links(target.table, state[target.table.name][uid])}

    def _states_seen(self, subject):
        """A wildcard's texts are read for the plan, so a later text waits for a further batch."""
        planned = self.history[min(self.started, self.first_change):]
        texts = {frozenset(match for match in self._reach(state, subject, False)
                           if match[0].table.shape(match[0].column) == "wildcard")
                 for state in planned}
        return planned if len(texts) > 1 else self.history[self.first_change:]

    def _owe_children(self, subject, table, parent, after):
        for target in self.schema.targets:
            if target.via and target.table.parent is table and target.action != "retain" \
                    and not target.where:
                value = target.table.id_of(parent)
                self.owed.update({(target, row.uid): (subject, value)
                                  for row in after[target.table.name].values()
                                  if target.table.refers_to(row) == value})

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

    def batch_erased(self, intent, counts):
        self.erased[intent] = counts
        self.erased_at[intent] = len(self.history) - 1

    def swept(self):
        """The subjects that a sweep answers for."""
        return self.schema.judged | self._dangling(self.state)

    def check_verified(self, since, subjects):
        """Nothing is left that was these subjects' in every state from `since` on."""
        states = self.history[since:]
        for subject in subjects:
            if not all(self._is_gone(subject, state) for state in states):
                continue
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
            self.planned_since.setdefault(intent, self.started)

    def _subjects(self, intent):
        hashes = self.ledger.column("SELECT subject FROM tombstones WHERE seq = ?", intent)
        return {user for user in EVERYONE if keyed_hash("user", str(user)) in hashes}

    def _values(self, intent):
        """The dangling values that a killed batch may have had. The ledger says only how many."""
        [plan] = self.ledger.column("SELECT body FROM evidence WHERE seq = ?", intent)
        if not json.loads(plan).get("dangling_values"):
            return set()
        end = self.erased_at.get(intent, self.unseen_since[intent])
        states = self.history[self.planned_since[intent]:end + 1]
        values = {value for state in states for value in self._dangling(state)
                  if self._reach(state, value)}
        if intent in self.erased:  # those that kept their rows were not in it
            return {value for value in values if not self._reach(states[-1], value)
                    or self._reach(states[-1], value) != self._reach(states[-2], value)}
        return values

    def _credited_to_rivals(self, intent, closed):
        """Of two killed batches with the same subject, the first to be closed gets the rows."""
        subjects = self._subjects(intent) | self._values(intent)
        return sum(json.loads(outcome)["rows"] for rival, outcome in self.ledger.rows(
            "SELECT closes, body FROM evidence WHERE kind = 'outcome' AND seq > ? AND seq < ?",
            intent, closed)
            if rival in self.unseen_since
            and (self._subjects(rival) | self._values(rival)) & subjects)

    def _is_plain(self, intent, planned):
        """Whether the rows of a killed batch told all along whether it had committed."""
        subjects, values = self._subjects(intent), self._values(intent)
        states = self.history[self.unseen_since[intent]:self.unseen_until[intent]]
        if not all(self._is_gone(value, state) for value in values for state in states):
            return False
        subjects |= values
        if values and intent not in self.erased:
            # Which of the values it had is unknown, so the rows of each must be as planned.
            first, *later = self.history[self.planned_since[intent]:self.unseen_until[intent]]
            return all(self._reach(state, subject, False) == self._reach(first, subject) != set()
                       for subject in subjects for state in later)
        for state in states:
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
