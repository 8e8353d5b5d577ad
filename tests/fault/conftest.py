import os

import pytest

from support.fault_setup import LIVING, KeptConnection, FaultSetup
from support.faults import Injector, build_preload


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    return build_preload("tests/fault/shim.c", tmp_path_factory.mktemp("shim"))


@pytest.fixture
def injector(sweep, shim):
    return Injector(sweep, shim)


@pytest.fixture
def new_stores(request, sweep, new_database):
    """PostgreSQL holds its own truth and ledger; D1 has PostgREST and a SQLite ledger."""
    def create(engine):
        if engine == "d1":
            truth = request.getfixturevalue("supabase").with_profiles(LIVING).truth()
        else:
            truth = new_database(engine).create("profiles", "id {uuid} PRIMARY KEY", LIVING).truth()
        if engine == "postgres":
            app, ledger = (KeptConnection(new_database(engine)) for _ in range(2))
            return FaultSetup(sweep, truth, app, ledger)
        return FaultSetup(sweep, truth, new_database(engine), None)
    return create


def pytest_terminal_summary(terminalreporter):
    """How many faults each loop of a whole campaign tried, by the exit status that they led to."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    loops = {report.nodeid.partition("[")[2].rstrip("]") + " undo" * ("undo_" in report.fspath):
             statuses for report in reports
             for name, statuses in report.user_properties if name == "statuses"}
    if os.environ.get("FAULT_POINTS") == "all":
        for name, statuses in sorted(loops.items()):
            terminalreporter.write_line(f"{name:28}{sum(statuses.values()):5}  {statuses}")
        total = sum(sum(statuses.values()) for statuses in loops.values())
        terminalreporter.write_line(f"{total} faults in all")
