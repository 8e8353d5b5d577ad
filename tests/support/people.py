"""A setting with integer keys, for tests that write their own tables."""

PEOPLE = range(1, 101)
HELD, GONE, OTHER = 101, 102, 103


def by(table, column="user_id", **settings):
    return {"table": table, "column": column, **settings}


def under(table, column, parent, **settings):
    return by(table, column, via={"table": parent, "column": "id"}, **settings)


class People:
    """Users 1 to 100 live. `notes` has a row for each of them, and for HELD, GONE and OTHER."""

    def __init__(self, sweep, database):
        self.sweep = sweep
        self.app = database.create("users", "id integer PRIMARY KEY", PEOPLE)
        database.create("notes", "user_id integer", [*PEOPLE, HELD, GONE, OTHER])
        sweep.subject(database.truth("users"), "user", "integer")
        sweep.store("app", database.store(by("notes")))
        self.store = sweep.catalog["stores"]["app"]

    def add(self, table, columns, rows, *targets):
        self.app.create(table, columns, rows)
        self.store["targets"] += targets

    def left(self):
        """Those with notes and no account."""
        return self.app.values("notes", "user_id") - set(PEOPLE)

    def rows(self, table):
        return sorted(self.app.rows(f"SELECT * FROM {table}"), key=repr)

    def hold(self, *arguments, reason="case 7", **options):
        return self.sweep.command("legal-hold", "--json", "--reason", reason, *arguments,
                                  **options).expect(0)

    def lift(self, *arguments, **options):
        return self.sweep.command("legal-hold", "--json", "--lift", *arguments, **options)

    def erase(self, *arguments, **options):
        return self.sweep.command("erase", "--json", *arguments, **options)

    def status(self, *arguments, **options):
        return self.sweep.command("status", "--json", *arguments, **options)


def two_columns(people):
    """A row that names both GONE and HELD."""
    people.add("shared", "user_id integer, to_id integer", [(1, 2), (GONE, HELD)],
               by("shared"), by("shared", "to_id"))
