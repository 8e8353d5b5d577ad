"""The program behind a command store: what it is told, and what it is believed."""
import fcntl
import json
import sys
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import pytest

from support import ROOT, proxy
from support.keys import uuids
from support.server import wait_until
from support.target_stores import ServiceStore

LIVING, GONE = uuids(2, "command")


@pytest.fixture
def service(sweep, alive, tmp_path):
    service = ServiceStore(tmp_path / "service.json")
    service.add([LIVING, GONE, GONE])
    service.settings["retries"] = 0
    alive([LIVING])
    sweep.store("mail", service.settings)
    return service


@pytest.fixture
def unlisted(sweep, service):
    """The service cannot list, and a database holds the same people."""
    service.settings["lists"] = False
    sweep.store("app", sweep.sqlite("app").create("notes", "profile_id", [LIVING, GONE])
                .store("notes"))
    return service


def test_a_service_that_cannot_list_is_given_the_subjects_erased_elsewhere(sweep, unlisted):
    sweep.run("--dry-run").expect(0, orphan_subjects=1, rows=3)
    sweep.run().expect(0, state="verified", orphan_subjects=1, rows=3)
    assert unlisted.contents() == Counter([LIVING])


def test_an_accepted_erasure_stays_open_until_a_count_says_zero(sweep, unlisted):
    unlisted.update(slow=True)
    sweep.run().expect(1, state="partial", rows=1)
    assert unlisted.state["queued"] == [GONE]
    sweep.run().expect(1)
    unlisted.update(rows={LIVING: 1})
    sweep.run().expect(0, state="verified")
    assert GONE.encode() not in sweep.ledger_path.read_bytes()


def test_a_subject_is_remembered_while_a_service_that_cannot_list_is_down(sweep, unlisted):
    with unlisted.unreachable():
        assert GONE not in sweep.run().expect(1, state="partial", rows=1).output
    sweep.run().expect(0, state="verified")
    assert unlisted.contents() == Counter([LIVING])


@pytest.mark.parametrize("operation, reply", [
    ("check", "Welcome!"), ("check", {"ok": "yes"}),
    ("list", {"keys": [GONE]}), ("list", {"keys": [], "next": "1"}),
    ("list", {"keys": [7], "next": None}), ("list", {"keys": [GONE.upper()], "next": None}),
    ("count", {"counts": {}}), ("count", {"counts": {GONE: -1}}),
    ("count", {"counts": {GONE: 0.5}}), ("count", {"counts": {GONE: "0"}}),
    ("erase", {"accepted": False}),
])
def test_a_reply_outside_the_protocol_is_a_failure(sweep, service, operation, reply):
    service.update(replies={operation: reply if isinstance(reply, str) else json.dumps(reply)})
    result = sweep.run().expect(1, state="failed", rows=0)
    assert "the program's reply" in result.stderr and GONE not in result.output.lower()


@pytest.mark.parametrize("argv, cause", [
    (["./missing"], "could not be started"), (["echo $HOME; true"], "without a shell"),
    (["false"], "exited with status 1"), (["yes"], "more than 16 MiB")])
def test_a_program_that_fails_is_named_with_the_cause(sweep, service, argv, cause):
    service.settings["argv"] = argv
    assert cause in sweep.run().expect(1, state="failed").stderr


def test_a_timeout_kills_the_program_and_its_children(sweep, service):
    service.settings.update(argv=["flock", "held", "tail", "-f", "/dev/null"], timeout="500ms")
    assert "timed out" in sweep.run().expect(1, state="failed").stderr

    def released():
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
    with (sweep.folder / "held").open() as held:
        wait_until(released, "the child to end", 10)


def test_keys_go_in_calls_of_a_bounded_size(sweep, service):
    service.add(uuids(4, "more"))
    service.settings["keys_per_call"] = 2
    sweep.run().expect(0, state="verified", rows=6)
    assert len(service.state["queued"]) == 1


def test_the_worked_example_erases_through_its_api(sweep, alive, new_proxy):
    contacts = [{"id": 1, "external_id": "bobby"}, {"id": 2, "external_id": "bob"}]
    queued = []

    def mailing_api(request):
        assert request.headers["authorization"] == "Bearer mail-token"
        if request.method == "POST":
            queued.extend(request.json()["ids"])
            return proxy.Reply(202)
        wanted = parse_qs(urlsplit(request.path).query).get("external_id", [""])[0]
        return proxy.status(200, {"contacts": [
            contact for contact in contacts if contact["external_id"].startswith(wanted)]})(request)

    api = new_proxy()
    api.inject(mailing_api)
    alive(["bobby"], "text")
    sweep.environment["MAIL_TOKEN"] = "mail-token"
    sweep.store("mail", {
        "type": "command", "targets": [{"name": "newsletter"}],
        "argv": [sys.executable, str(ROOT / "docs/examples/mailing-list.py"), api.url]})
    sweep.command("erase", "--json", "bob").expect(1, state="waiting_retry")
    assert set(queued) == {2}
    contacts.pop()
    sweep.command("erase", "--json", "bob").expect(0, state="verified")
