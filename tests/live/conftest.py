from collections import Counter


def pytest_terminal_summary(terminalreporter):
    """What the live model did, by engine."""
    totals = {}
    for report in terminalreporter.getreports("passed"):
        for engine, events in (value for name, value in report.user_properties if name == "live"):
            totals.setdefault(engine, Counter()).update(events)
    for engine, events in sorted(totals.items()):
        terminalreporter.write_line(f"live model on {engine}: {dict(sorted(events.items()))}")
