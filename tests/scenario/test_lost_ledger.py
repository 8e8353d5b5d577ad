"""A ledger that has gone while its secret has not, and the reverse."""
import re

import pytest

from support import ROOT
from support.people import GONE, HELD, OTHER


@pytest.fixture(params=["removed", "emptied"])
def lost(request, sweep, people):
    people.hold(HELD)
    sweep.ledger_path.unlink()
    if request.param == "emptied":
        sweep.ledger_path.touch()
    return people


def test_nothing_is_erased_or_denied_until_a_run_is_approved(sweep, lost):
    assert "lost" in sweep.command("audit").expect(1).stdout
    assert "lost" in sweep.command("check").expect(1).stdout
    assert "lost" in sweep.command("status", "-q").stdout
    assert "erased_at" not in sweep.command("find", "--json", GONE).json
    assert not sweep.command("filter", "--field", "id", stdin='{"id": 1}\n').expect(3).stdout
    lost.erase(GONE).expect(3, state="blocked")
    for words in ["run", "-n"], ["run", "--requests"], ["replay"], ["run"], ["run", "--force"]:
        blocked = sweep.command(*words, "--json").expect(3)
        assert blocked.guards == {"ledger_lost"}
    sweep.command("audit").expect(1)
    assert lost.left() == {HELD, GONE, OTHER}

    lost.hold(HELD)
    sweep.run("--approve", blocked.json["run"]).expect(0, state="verified")

    assert lost.left() == {HELD}
    sweep.command("audit").expect(0)
    lost.status().expect(0, attention=[], requests=[])


def test_a_night_without_orphans_is_blocked_too(sweep, lost):
    lost.app.execute("DELETE FROM notes WHERE user_id > 100")

    sweep.run("--approve", sweep.run().expect(3).json["run"]).expect(0)


def test_first_commands_that_race_take_no_ledger_for_lost(sweep, people):
    for running in [sweep.start("erase", "--no-wait", 200 + number) for number in range(12)]:
        running.wait().expect(0)

    sweep.run().expect(0, state="verified")


def test_the_manuals_way_on_after_a_lost_secret_works(sweep, people):
    people.hold(HELD)
    people.erase("--after", "30d", "--reference", "T-1", GONE).expect(0)
    (sweep.folder / "ledger.db.secret").unlink()
    sweep.run().expect(2)
    queries = re.findall(r"SELECT .*;", (ROOT / "docs/lost-ledger.md").read_text())

    holds, requests = map(sweep.ledger.rows, queries)

    assert [row[:2] for row in holds + requests] == [("user", "case 7"), ("user", "T-1")]
    sweep.ledger_path.rename(sweep.folder / "old.db")
    people.hold(HELD)
    people.erase("--after", "30d", "--reference", "T-1", GONE).expect(0)
    sweep.run("--approve", sweep.run("--hold", "--show-keys").expect(3).json["run"]).expect(0)
    assert people.left() == {HELD, GONE}
