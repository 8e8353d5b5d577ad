"""Any change to the evidence is found."""
import pytest

from support.basic_setup import GONE
from support.ledger import ENTRY_COLUMNS, contents, seal


@pytest.fixture
def head(sweep, setup, ledger):
    """Writes six entries: start, intent, outcome, run, pause, resume. Gives the run's head."""
    head = sweep.run().expect(0).json["head"]
    sweep.command("pause", "--reason", "a restore").expect(0)
    sweep.command("resume").expect(0)
    return head


def problems_after(sweep, ledger, change, *options):
    """Audits a changed ledger, and puts it back."""
    tables = "evidence", "tombstones", "survivors"
    ledger.execute("".join(f"CREATE TABLE saved_{table} AS SELECT * FROM {table};"
                           for table in tables) + change)
    result = sweep.command("audit", "--json", *options)
    ledger.execute("".join(f"DELETE FROM {table}; INSERT INTO {table} SELECT * FROM saved_{table};"
                           f"DROP TABLE saved_{table};" for table in tables))
    result.expect(1 if result.json["problems"] else 0, intact=not result.json["problems"])
    return " / ".join(result.json["problems"])


def test_untouched_evidence_passes_and_is_only_read(sweep, ledger, head):
    before = contents(ledger)

    result = sweep.command("audit", "--json", "--head", head)

    result.expect(0, intact=True, entries=6, tombstones=len(GONE), reaches_noted_head=True)
    assert result.json["head"] in sweep.command("audit").stdout
    as_pasted = f" {head[:12].upper()}\r\n"
    assert sweep.command("audit", "-q", "--head", as_pasted).expect(0).output == ""
    assert contents(ledger) == before


def test_the_seals_are_as_documented(ledger, head):
    previous = ""
    for *entry, stored in ledger.rows(f"SELECT {ENTRY_COLUMNS}, hash FROM evidence ORDER BY seq"):
        assert stored == seal(previous, entry)
        previous = stored
    assert head == ledger.column("SELECT hash FROM evidence WHERE kind = 'run'")[0]


def test_a_change_to_any_column_is_found(sweep, ledger, head):
    changes = ["at = at + 1", "job = 'other'", "run = 'other'", "kind = 'start'", "store = 'other'",
               "state = 'undone'", "closes = 1", "closes = NULL", "body = '{'", "hash = 'f'",
               "body = replace(body, '\"rows\":5', '\"rows\":4')"]
    for change in changes:
        assert "entry 3 does not match" in problems_after(
            sweep, ledger, f"UPDATE evidence SET {change} WHERE seq = 3"), change
    assert problems_after(sweep, ledger, "") == ""


def test_removed_added_and_reordered_entries_are_found(sweep, ledger, head):
    def move(old, new):
        return f"UPDATE evidence SET seq = {new} WHERE seq = {old};"

    def copy(new):
        return (f"INSERT INTO evidence SELECT {new}, at, job, run, kind, store, state, closes, "
                "hash, body FROM evidence WHERE seq = 6")

    cases = {"DELETE FROM evidence WHERE seq = 1": "entry 1 is missing",
             "DELETE FROM evidence WHERE seq IN (4, 5)": "entries 4 to 5 are missing",
             "DELETE FROM evidence WHERE seq = 5;" + move(6, 5): "entry 5 does not match",
             move(5, 9) + move(6, 5) + move(9, 6): "entry 5 does not match",
             copy(7): "entry 7 does not match",
             copy(0): "a number that cannot be",
             copy(2 ** 63 - 1): "are missing"}
    for change, problem in cases.items():
        assert problem in problems_after(sweep, ledger, change), change


def test_changed_tombstones_and_survivors_are_found(sweep, ledger, head):
    first = "subject = (SELECT min(subject) FROM tombstones)"
    cases = {f"DELETE FROM tombstones WHERE {first}": "tombstones of entry 2",
             "UPDATE tombstones SET subject = upper(subject)": "tombstones of entry 2",
             f"INSERT INTO tombstones VALUES ('{'a' * 64}', 2)": "tombstones of entry 2",
             f"INSERT INTO tombstones VALUES ('{'a' * 64}', 5)": "tombstones of entry 5",
             "INSERT INTO survivors SELECT 3, subject FROM tombstones": "survivors of entry 3",
             "INSERT INTO survivors SELECT 2, subject FROM tombstones; DELETE FROM tombstones":
                 "tombstones of entry 2"}
    for change, problem in cases.items():
        assert problem in problems_after(sweep, ledger, change), change


def test_a_cut_tail_is_found_only_with_a_noted_head(sweep, ledger, head):
    for first_lost in 4, 1:
        cut = f"DELETE FROM evidence WHERE seq >= {first_lost}"
        assert problems_after(sweep, ledger, cut) == ""
        assert "cut off" in problems_after(sweep, ledger, cut, "--head", head)


def test_a_change_on_a_later_page_is_found(sweep, ledger, head):
    *last, previous = ledger.rows(f"SELECT {ENTRY_COLUMNS}, hash FROM evidence WHERE seq = 6")[0]
    rows = []
    for seq in range(7, 451):
        entry = seq, *last[1:]
        previous = seal(previous, entry)
        rows.append((*entry, previous))
    ledger.insert(f"evidence({ENTRY_COLUMNS}, hash)", rows)

    sweep.command("audit", "--json").expect(0, entries=450, head=previous)
    assert problems_after(sweep, ledger, "DELETE FROM evidence WHERE seq = 401") \
        == "entry 401 is missing"
    ledger.execute("UPDATE evidence SET at = 0")
    assert "and 430 more" in sweep.command("audit", "-q").expect(1).stdout


def test_damaged_evidence_stops_the_report_and_points_to_the_audit(sweep, ledger, head):
    ledger.execute("UPDATE evidence SET body = '{' WHERE kind = 'outcome'")

    result = sweep.command("report").expect(1)

    assert not result.stdout and "audit" in result.stderr


@pytest.mark.parametrize("head", ["abc", "g" * 64, "a" * 65])
def test_a_head_that_is_no_hash_is_a_usage_error(sweep, setup, head):
    sweep.command("audit", "--head", head).expect(2)
