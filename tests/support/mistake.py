"""A sweep that erases someone by mistake, and what it takes to see that all came back."""
import pytest

from .people import PEOPLE, by

LOST, ALSO_LOST = 7, 8


def on(*engines):
    """Runs a test with the `mistake` fixture on each of these, or on all three."""
    return pytest.mark.parametrize("engine", engines or ["sqlite", "postgres", "d1"])


def exact_rows(database, table):
    """Every stored value with its type, and the rowid or the table that holds the row."""
    if database.engine == "postgres":
        return sorted(database.rows(f"SELECT tableoid::regclass::text, t::text FROM {table} t"))
    names = [f'"{name}"' for name in database.column("SELECT name FROM pragma_table_info(?)",
                                                     table)]
    names += ["rowid"] * (not database.column("SELECT wr FROM pragma_table_list(?)", table)[0])
    cells = [f"typeof({name}) || CASE typeof({name}) WHEN 'real' THEN printf('%!.20e', {name}) "
             f"ELSE hex({name}) END" for name in names]
    return sorted(zip(*(database.column(f"SELECT {cell} FROM {table} ORDER BY {', '.join(names)}")
                        for cell in cells)))


class Mistake:
    """Users 1 to 100 live, each with a note. `sweep_without` loses some, and `revive` ends that."""

    def __init__(self, sweep, database):
        self.sweep = sweep
        self.app = database.create("users", "id integer PRIMARY KEY", PEOPLE)
        self.tables = []
        self.before = None
        sweep.subject(database.truth("users"), "user", "integer", guard={"max_share": 1})
        sweep.store("app", database.store())
        sweep.catalog["undo"] = {"keep": "7d"}
        self.store = sweep.catalog["stores"]["app"]
        self.add("notes", "user_id integer, body text",
                 [(user, f"private words of {user}") for user in PEOPLE], by("notes"))

    def add(self, table, columns, rows, *targets):
        self.app.create(table, columns, rows)
        self.watch(table, *targets)

    def watch(self, table, *targets):
        self.tables.append(table)
        self.store["targets"] += targets

    def state(self):
        return {table: exact_rows(self.app, table) for table in self.tables}

    def lose(self, *users):
        self.before = self.before or self.state()
        self.app.execute(f"DELETE FROM users WHERE id IN ({', '.join(map(str, users))})")

    def sweep_without(self, *users, **options):
        self.lose(*users)
        result = self.sweep.run("--force", **options).expect(0, state="verified")
        assert self.state() != self.before
        return result

    def revive(self, *users):
        self.app.insert("users", users)

    def made(self, **options):
        """LOST has been swept, and is alive again."""
        result = self.sweep_without(LOST, **options)
        self.revive(LOST)
        return result

    def undo(self, *arguments, **options):
        return self.sweep.command("undo", "--json", *arguments, **options)

    def expect_round_trip(self):
        swept = self.made()
        undone = self.undo(LOST).expect(0, state="undone", warnings=[],
                                        rows=swept.json["erased_rows"])
        assert self.state() == self.before
        return undone

    def expect_left_alone(self, words):
        swept = self.state()
        result = self.undo(LOST).expect(3, state="blocked", rows=0)
        [refusal] = result.json["left_alone"]
        assert words in refusal["cause"].lower() and refusal["cause"] in result.stderr, refusal
        assert self.state() == swept
