"""A monitor hears of a good night, and of nothing less."""
import pytest

from support import proxy
from support.basic_setup import GONE

PATH = "/ping/check-secret-5d1e?night=1"


@pytest.fixture
def monitor(sweep, setup, new_proxy):
    server = new_proxy()
    sweep.catalog["heartbeat"] = {"url": {"env": "HEARTBEAT_URL"}, "retries": 1}
    sweep.environment["HEARTBEAT_URL"] = server.url + PATH
    return server


def test_a_verified_night_sends_one_empty_request_and_its_retry_none(sweep, setup, monitor):
    seen = []
    monitor.inject(lambda request: seen.append(setup.swept()) or proxy.Reply(200))

    sweep.run().expect(0, state="verified", warnings=[])
    sweep.run().expect(0, state="skipped")

    assert [(sent.method, sent.path, sent.body) for sent in monitor.requests] == [
        ("GET", PATH, b"")]
    assert seen == [True]


@pytest.mark.parametrize("words, status", [
    (["run", "--dry-run"], 0), (["run", "--only", "app"], 0), (["run", "--requests"], 0),
    (["run", "--hold"], 3), (["replay"], 0), (["erase", GONE[0]], 0), (["check"], 0)], ids=str)
def test_less_than_a_night_is_silent(sweep, monitor, words, status):
    sweep.command(*words).expect(status)
    assert not monitor.requests


def test_a_night_that_fails_or_is_paused_is_silent(sweep, setup, monitor):
    setup.add_store("other").execute("DROP TABLE activity")
    sweep.run().expect(1, state="partial")
    del sweep.catalog["stores"]["other"]
    sweep.command("pause", "--reason", "a restore").expect(0)
    sweep.run().expect(3)
    assert not monitor.requests


def test_a_monitor_that_is_down_is_a_warning_without_its_address(sweep, monitor):
    monitor.inject(proxy.status(503))
    result = sweep.run().expect(0, state="verified")
    assert result.json["warnings"] == ["could not send the heartbeat: HTTP 503"]
    assert len(monitor.requests) == 2 and "check-secret" not in result.output


def test_check_misses_the_address(sweep, monitor):
    del sweep.environment["HEARTBEAT_URL"]
    assert "HEARTBEAT_URL" in sweep.command("check").expect(1).stdout
