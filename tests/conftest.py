"""Fixtures. A server starts when a test first needs it and serves the rest of the session."""
import itertools
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from support.basic_setup import LIVING, BasicSetup
from support.clock import SkippingClock
from support.d1 import D1
from support.faults import build_preload
from support.gate import Gated
from support.ledger import use_ledger
from support.mistake import Mistake
from support.people import People
from support.postgres import PgBouncer, Postgres, PostgresDatabase
from support.proxy import Proxy
from support.rest import Gateway, Supabase
from support.sweep import Sweep
from support.tls import Authority


@pytest.fixture(scope="session")
def shared():
    """shared(Class, *arguments) is the session's one such server, running."""
    servers = {}
    with ExitStack() as stack:
        def running(kind, *arguments):
            if kind not in servers:
                servers[kind] = stack.enter_context(kind(*arguments))
            return servers[kind].start()  # an earlier test may have left it stopped
        yield running


@pytest.fixture
def sweep(tmp_path):
    with closing(Sweep(tmp_path)) as runner:
        yield runner


@pytest.fixture
def new_database(sweep, shared):
    """new_database("sqlite" | "postgres" | "d1") is an empty database."""
    numbers = itertools.count(1)
    to_drop = []

    def create(engine):
        if engine == "sqlite":
            return sweep.sqlite(f"database-{next(numbers)}")
        if engine == "d1":
            return shared(D1).new_database()
        assert engine == "postgres"
        to_drop.append(shared(Postgres).new_database())
        return to_drop[-1]

    yield create
    for database in to_drop:
        PostgresDatabase(shared(Postgres), "postgres").execute(
            f"DROP DATABASE {database.name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres", "d1"])
def database(request, new_database):
    """Runs the test once on each engine."""
    return new_database(request.param)


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, sweep, new_database):
    """Runs the test once on each kind of ledger, and is its database."""
    return use_ledger(sweep, new_database(request.param))


@pytest.fixture
def pgbouncer(shared):
    return shared(PgBouncer, shared(Postgres))


@pytest.fixture
def supabase(shared, new_database):
    return Supabase(shared(Gateway), new_database("postgres"))


@pytest.fixture
def new_proxy():
    """new_proxy(url, tls=None) is a fault proxy for the server at `url`."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            closing(Proxy(*arguments, **options)))


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def setup(sweep):
    return BasicSetup(sweep)


@pytest.fixture
def people(sweep):
    return People(sweep, sweep.sqlite("app"))


@pytest.fixture
def engine():
    """Unless the test is parametrized with one."""
    return "sqlite"


@pytest.fixture
def mistake(sweep, new_database, engine):
    return Mistake(sweep, new_database(engine))


@pytest.fixture
def api(setup, supabase, new_proxy):
    """Makes PostgREST the truth of `setup`, behind the fault proxy that this returns."""
    front = new_proxy(supabase.with_profiles(LIVING).roomy_url)
    setup.accounts = supabase.database
    setup.profile["truth"] = supabase.truth(url=front.url, retries=0)
    return front


@pytest.fixture(scope="session")
def gate_library(tmp_path_factory):
    return build_preload("tests/live/gate.c", tmp_path_factory.mktemp("gate"))


@pytest.fixture
def gated(sweep, gate_library):
    """gated("run", ...) starts a command that waits before each of its database calls."""
    return lambda *arguments, **options: Gated(sweep, gate_library, *arguments, **options)


@pytest.fixture
def clock(tmp_path_factory):
    """Give `clock.environment` to a command, and then let time pass for it at once."""
    return SkippingClock(tmp_path_factory.mktemp("clock"))


@pytest.fixture(scope="session", autouse=True)
def clock_files():
    """The program's children leave libfaketime's too, which fail a later `faketime` of that pid."""
    began = time.time()
    yield
    for file in Path("/dev/shm").glob("*faketime_s[he]m_*"):
        process = Path("/proc", file.name.split("_")[-1])
        with suppress(OSError):
            if file.stat().st_mtime >= began and not process.exists():
                file.unlink()
