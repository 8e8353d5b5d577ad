from collections import Counter

import pytest

from support.faults import build_preload
from support.gate import Gated


@pytest.fixture(scope="session")
def gate_library(tmp_path_factory):
    return build_preload("tests/live/gate.c", tmp_path_factory.mktemp("gate"))


@pytest.fixture
def gated(sweep, gate_library):
    """gated("run", ...) starts a command that waits before each of its database calls."""
    return lambda *arguments: Gated(sweep, gate_library, *arguments)


def pytest_terminal_summary(terminalreporter):
    """What the live model did, by engine."""
    totals = {}
    for report in terminalreporter.getreports("passed"):
        for engine, events in (value for name, value in report.user_properties if name == "live"):
            totals.setdefault(engine, Counter()).update(events)
    for engine, events in sorted(totals.items()):
        terminalreporter.write_line(f"live model on {engine}: {dict(sorted(events.items()))}")
