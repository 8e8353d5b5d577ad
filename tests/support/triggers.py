"""One way to write a trigger for every engine."""


def add_trigger(database, event, table, action, when="1 = 1", name="meddle", deferred=False):
    """`action` may be REFUSE or IGNORE. Only PostgreSQL has `deferred`."""
    if database.engine != "postgres":
        action = {"REFUSE": "SELECT RAISE(ABORT, 'no')", "IGNORE": "SELECT RAISE(IGNORE)"}.get(
            action, action)
        database.execute(f"CREATE TRIGGER {name} {event} ON {table} WHEN {when} "
                         f"BEGIN {action}; END")
        return
    action = {"REFUSE": "RAISE insufficient_privilege USING MESSAGE = old",
              "IGNORE": "RETURN NULL"}.get(action, action)
    database.execute(f"""
        CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN {action}; RETURN {'new' if 'INSERT' in event else 'old'}; END $$;
        CREATE {'CONSTRAINT' * deferred} TRIGGER {name} {event} ON {table}
            {'INITIALLY DEFERRED' * deferred} FOR EACH ROW WHEN ({when})
            EXECUTE FUNCTION {name}()""")
