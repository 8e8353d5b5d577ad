"""A ledger and a catalog from each released format still work.

The release wrote released/ledger-1.db in December 2026, with users 1 to 6 deleted. A sweep erased
1 and 2, and a request 3. The request for 4 is due on the 11th, 5 has been in grace since the 5th,
and the request for 6 was killed between its intent and its batch.
"""
import json
import shutil
from pathlib import Path

RELEASED = Path(__file__).parent / "released"


def test_ledger_1_opens_whole_under_catalog_1(sweep):
    shutil.copy(RELEASED / "ledger-1.db", sweep.ledger_path)
    sweep.catalog = json.loads((RELEASED / "catalog-1.json").read_text())
    app = sweep.sqlite("app").create("users", "id integer PRIMARY KEY", range(7, 101))
    app.create("posts", "id integer PRIMARY KEY, user_id integer", [(n, n) for n in range(4, 101)])
    app.create("files", "post_id integer", range(4, 101))
    events = "".join(f'{{"user": {user}}}\n' for user in (1, 2, 3, 4, 5))

    sweep.command("audit").expect(0)
    assert sweep.command("filter", "--field", "user", stdin=events).stdout.count("\n") == 2
    # The truth has moved to this test's folder.
    moved = sweep.run(at="2026-12-08 12:00").expect(3).json["run"]
    sweep.run("--approve", moved, at="2026-12-08 13:00")
    sweep.run("--force", at="2026-12-08 14:00").expect(0)
    assert min(app.values("posts", "id") - {4}) == 7 and app.count("posts", "id = 4")

    sweep.run(at="2026-12-12 12:00").expect(0)
    assert app.values("files", "post_id") == set(range(7, 101))
    assert sweep.ledger.column("SELECT state FROM requests") == ["verified"] * 3
    outcomes = sweep.ledger.column("SELECT body FROM evidence WHERE kind = 'outcome'")
    assert sum(json.loads(body)["rows"] for body in outcomes) == 12
    sweep.command("audit").expect(0)
