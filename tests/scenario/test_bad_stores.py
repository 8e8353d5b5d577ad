"""A store that is set up wrongly gives one message, stops no other, and is caught up later."""
import pytest

from support.basic_setup import GONE, LIVING, recorded

PASSWORD = "right-password-71c2"


@pytest.fixture
def remote(sweep, setup, new_database):
    """remote(engine) adds the store "remote" and gives its database and settings."""
    def add(engine):
        database = new_database(engine).create("visits", "profile_id {uuid}", LIVING + GONE)
        settings = database.store("visits")
        if engine == "postgres":
            database.execute(f"""CREATE ROLE {database.name} LOGIN PASSWORD '{PASSWORD}';
                                 GRANT SELECT, DELETE ON visits TO {database.name}""")
            settings["url"] = database.url_for(database.name, PASSWORD)
        sweep.store("remote", settings)
        return database, settings
    return add


def expect_one_error(sweep, setup, cause):
    result = sweep.run("-v").expect(1, state="partial", rows=5)
    [error] = result.json["errors"]
    assert "remote" in error and cause in error
    assert result.stderr.count("error:") == 1
    assert "password-71c2" not in result.output and "test-token" not in result.output
    assert setup.swept()


def expect_the_retry_to_finish(sweep, database):
    sweep.run().expect(0, state="verified", rows=5)
    assert database.values("visits") == set(LIVING) and recorded(sweep) == (5, 10)


@pytest.mark.parametrize("engine, setting, old, new, cause", [
    ("postgres", "url", "right-", "wrong-", "password"),
    ("postgres", "url", "/test_", "/missing_", "does not exist"),
    ("d1", "token", "d1-", "wrong-", "token"),
    ("d1", "database", "-4000-", "-4fff-", "database")])
def test_a_wrong_connection_setting(sweep, setup, remote, engine, setting, old, new, cause):
    database, settings = remote(engine)
    right = settings[setting]
    settings[setting] = new.join(right.rsplit(old, 1))
    expect_one_error(sweep, setup, cause)
    settings[setting] = right
    expect_the_retry_to_finish(sweep, database)


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "d1"])
@pytest.mark.parametrize("setting", ["table", "column"])
def test_a_wrong_name(sweep, setup, remote, engine, setting):
    database, settings = remote(engine)
    [target] = settings["targets"]
    right, target[setting] = target[setting], "misspelt"
    expect_one_error(sweep, setup, "misspelt")
    target[setting] = right
    sweep.run().expect(0, state="verified", rows=5)
    assert database.values("visits") == set(LIVING)


@pytest.mark.parametrize("privilege", ["SELECT", "DELETE"])
def test_a_missing_privilege(sweep, setup, remote, privilege):
    database, _ = remote("postgres")
    database.execute(f"REVOKE {privilege} ON visits FROM {database.name}")
    expect_one_error(sweep, setup, "permission")
    database.execute(f"GRANT {privilege} ON visits TO {database.name}")
    expect_the_retry_to_finish(sweep, database)


def test_a_file_that_is_no_database(sweep, setup, remote):
    database, _ = remote("sqlite")
    content = database.path.read_bytes()
    database.path.write_text("id,name\n" * 100)
    expect_one_error(sweep, setup, "not a database")
    database.path.write_bytes(content)
    expect_the_retry_to_finish(sweep, database)
