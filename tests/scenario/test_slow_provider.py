"""`confirm_within`: an erasure that a provider has accepted is pending, and sent once."""
from datetime import timedelta

import pytest

from support.basic_setup import recorded
from support.ledger import contents
from support.people import GONE, HELD, OTHER, PEOPLE, by
from support.target_stores import ServiceStore


@pytest.fixture(params=[False, True], ids=["unlisted", "listed"])
def provider(request, sweep, people):
    service = ServiceStore(sweep.folder / "service.json")
    service.add([*PEOPLE, GONE, GONE, OTHER])
    service.update(slow=True)
    sweep.store("crm", {**service.settings, "lists": request.param, "confirm_within": "14d"})
    return service


def sent(service):
    """The keys that it was sent since the last call."""
    keys = service.state.get("queued", [])
    service.update(queued=[])
    return {int(key) for key in keys}


def confirm(service, *keys):
    service.update(rows={key: rows for key, rows in service.state["rows"].items()
                         if int(key) not in keys})


def night(sweep, day):
    return sweep.run(at=timedelta(days=day))


def test_nights_are_pending_and_good_until_each_subject_is_confirmed(sweep, people, provider):
    sweep.catalog["metrics_file"] = "sweep.prom"
    first = night(sweep, 0).expect(0, state="pending", pending_subjects=2, rows=3, errors=[])
    assert sent(provider) >= {GONE, OTHER} and not people.left()
    assert (first.target("contacts")["state"], first.target("notes")["state"]) == (
        "pending", "verified")
    night(sweep, 0).expect(0, state="skipped")
    people.status("--max-age", "1h").expect(0, attention=[], requests=[])
    assert 'state="pending"} 1' in (sweep.folder / "sweep.prom").read_text()

    night(sweep, 1).expect(0, state="pending", pending_subjects=2)
    confirm(provider, GONE)
    night(sweep, 2).expect(0, state="pending", pending_subjects=1, rows=2)
    confirm(provider, OTHER)
    night(sweep, 3).expect(0, state="verified", rows=1)

    assert not sent(provider) and recorded(sweep) == (3, 6)
    assert not sweep.ledger.count("facts", "name LIKE 'sent%'")
    quarters = sweep.command("report", "--json", at=timedelta(days=3)).json["quarters"]
    assert sum(quarter["verified_days"] for quarter in quarters) == 4
    sweep.command("audit").expect(0)


def test_an_overdue_erasure_fails_each_night_and_is_sent_again(sweep, provider):
    night(sweep, 0).expect(0)
    sent(provider)

    for day in 15, 16:
        assert "overdue" in night(sweep, day).expect(1).stderr
        assert sent(provider) == {GONE, OTHER}

    confirm(provider, GONE, OTHER)
    night(sweep, 17).expect(0, state="verified")
    assert recorded(sweep) == (3, 6)


def test_a_request_is_pending_and_its_receipt_gets_the_rows_when_they_go(sweep, people, provider):
    people.store["targets"].append(by("users", "id"))
    provider.update(rows={"1": 1, "5": 2})
    request = people.erase("--living", 5).expect(0, state="pending", rows=2).json["request"]
    assert sent(provider) == {5} and not people.app.count("users", "id = 5")
    people.erase("--cancel", request).expect(2)

    people.erase(5).expect(0, state="pending")
    entries = sweep.ledger.count("evidence")
    sweep.run("--requests").expect(0, state="pending")
    assert not sent(provider) and sweep.ledger.count("evidence") == entries
    assert people.status(request).target("contacts")["result"] == "pending"

    confirm(provider, 5)
    sweep.run("--requests").expect(0, state="served")
    people.status(request).expect(0, state="verified", rows=4)


def test_an_overdue_request_fails_the_run_but_is_never_given_up(sweep, people, provider):
    request = people.erase(GONE).expect(0, state="pending").json["request"]

    for day in range(15, 22):
        sweep.run("--requests", at=timedelta(days=day)).expect(1)

    people.status(request).expect(0, state="waiting_retry")


def test_the_row_that_leads_to_the_provider_waits_without_an_error(sweep, people):
    service = ServiceStore(sweep.folder / "service.json")
    service.update(slow=True, rows={"a@x": 1, "gone@x": 1, "held@x": 1})
    people.add("emails", "user_id integer, address text",
               [(1, "a@x"), (GONE, "gone@x"), (HELD, "held@x")], by("emails"))
    sweep.store("crm", {**service.settings, "confirm_within": "14d", "targets": [
        {"name": "contacts", "via": {"store": "app", "table": "emails", "column": "address"}}]})

    people.erase(HELD).expect(0, state="pending", rows=0)
    night(sweep, 0).expect(0, state="pending", errors=[])
    assert people.left() == {GONE, HELD} and b"gone@x" not in contents(sweep.ledger)

    service.update(rows={"a@x": 1})
    night(sweep, 1).expect(0, state="verified")
    assert not people.left() and recorded(sweep) == (3, 7)


def test_a_key_that_comes_alive_is_not_sent_again(sweep, people, provider):
    night(sweep, 0).expect(0)
    confirm(provider, OTHER)
    people.app.insert("users", [GONE])
    sent(provider)

    night(sweep, 15).expect(0, state="verified")

    assert not sent(provider) and not sweep.ledger.count("facts", "name LIKE 'sent%'")


def test_a_kill_while_a_confirmation_is_recorded_counts_it_once(sweep, provider, gated):
    night(sweep, 0).expect(0)
    confirm(provider, GONE, OTHER)
    work = gated("run", "--force").until(lambda call: "INSERT INTO tombstones" in call.text)
    work.until(lambda call: "WITH filed" in call.text).kill()

    night(sweep, 1).expect(0, state="verified")

    assert recorded(sweep) == (3, 6)
    sweep.command("status", "--json").expect(0, attention=[])


def test_a_hold_does_not_hide_that_the_provider_has_the_erasure(sweep, people, provider):
    request = people.erase(GONE).expect(0, state="pending").json["request"]

    assert "ask it to stop" in people.hold(GONE).stderr
    night(sweep, 1).expect(0)

    assert sweep.command("find", "--json", GONE).json["at_provider"]
    receipt = people.status(request).expect(0, state="blocked")
    assert receipt.target("contacts")["result"] == "pending"
    assert "too late" in people.erase("--cancel", request).expect(2).stderr


@pytest.mark.parametrize("erased", [False, True])
def test_a_killed_batch_is_closed_though_the_provider_cannot_list(sweep, people, gated, erased):
    service = ServiceStore(sweep.folder / "service.json")
    service.add([1, GONE])
    sweep.store("crm", {**service.settings, "lists": False})
    sweep.command("resume").expect(0)
    gated("run").until(lambda call: call.text.startswith("SELECT value FROM facts")
                       and sweep.ledger.count("evidence", "kind = 'intent'")).kill()
    if erased:
        confirm(service, GONE)

    night(sweep, 1).expect(0, state="verified", rows=3 + (not erased))

    assert sweep.ledger.count("evidence", "kind = 'intent'") == \
        sweep.ledger.count("evidence", "kind = 'outcome'")
    assert recorded(sweep)[1] == 4 and set(service.keys()) == {"1"}
