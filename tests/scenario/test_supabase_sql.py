"""The set-up SQL of sql/supabase, on a database laid out like Supabase's."""
import psycopg2.errors
import pytest

from support import ROOT
from support.basic_setup import GONE, LIVING

QUESTIONS = ["SELECT id FROM live_profiles", "SELECT live_profile_ids('{}')"]
TRUTHS = {"view": {"table": "live_profiles"}, "function": {"rpc": "live_profile_ids"}}


@pytest.fixture
def project(supabase):
    """As on Supabase, the SQL is run by a role that bypasses row security but is no superuser."""
    database = supabase.database
    database.execute(f"""
        CREATE ROLE {database.name} BYPASSRLS;
        ALTER DATABASE {database.name} OWNER TO {database.name};
        ALTER DEFAULT PRIVILEGES FOR ROLE {database.name} IN SCHEMA public
            GRANT ALL ON TABLES TO anon, authenticated, service_role;
        ALTER DEFAULT PRIVILEGES FOR ROLE {database.name} IN SCHEMA public
            GRANT ALL ON FUNCTIONS TO anon, authenticated, service_role;
        CREATE SCHEMA auth;
        CREATE TABLE auth.users (id uuid PRIMARY KEY, deleted_at timestamptz, email text);
        ALTER TABLE auth.users ENABLE ROW LEVEL SECURITY;
        GRANT USAGE ON SCHEMA auth TO {database.name};
        GRANT ALL ON auth.users TO {database.name}""")
    database.insert("auth.users(id)", LIVING)
    database.insert("auth.users(id, deleted_at)", [(GONE[0], "2027-01-01")])
    for script in sorted((ROOT / "sql/supabase").glob("*.sql")) * 2:
        database.execute(f"SET ROLE {database.name}; {script.read_text()}")
    return database


@pytest.mark.parametrize("truth", TRUTHS)
def test_the_sweep_erases_the_deleted_and_the_soft_deleted(sweep, setup, supabase, project, truth):
    setup.profile["truth"] = supabase.serve(max_rows=50).truth(**TRUTHS[truth])
    sweep.run().expect(0, state="verified", rows=5)
    assert setup.swept()


@pytest.mark.parametrize("truth", TRUTHS)
def test_row_security_fails_the_sweep_instead_of_thinning_the_truth(sweep, setup, supabase, project,
                                                                    truth):
    project.execute(f"""ALTER ROLE {project.name} NOBYPASSRLS;
                        CREATE POLICY most ON auth.users USING (id <> '{LIVING[9]}')""")
    setup.profile["truth"] = supabase.serve().truth(**TRUTHS[truth])
    sweep.run().expect(1, state="failed")
    assert setup.untouched()


def test_only_the_service_role_may_ask(project):
    for question in QUESTIONS:
        assert project.rows(f"SET ROLE service_role; {question}")
        for role in "anon", "authenticated":
            with pytest.raises(psycopg2.errors.InsufficientPrivilege):
                project.rows(f"SET ROLE {role}; {question}")


def test_the_view_shows_only_ids_and_cannot_be_written_whatever_is_granted(project):
    assert set(project.rows("SELECT * FROM live_profiles")) == {(key,) for key in LIVING}
    project.execute("GRANT ALL ON live_profiles TO service_role")
    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState):
        project.execute("SET ROLE service_role; DELETE FROM live_profiles")
