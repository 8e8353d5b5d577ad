"""A dry run changes nothing, and the sweep keeps evidence but no personal data."""
import hashlib
import stat
import uuid
from datetime import timedelta

import pytest

from support import proxy, rest
from support.basic_setup import GONE, LIVING, confirms, evidence, recorded, snapshot


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_dry_run_changes_and_creates_no_file(sweep, setup, journal):
    for database in setup.app, setup.accounts:
        database.execute(f"PRAGMA journal_mode = {journal}")
    for _ in "before the claim", "after it":
        before = snapshot(sweep.folder)
        sweep.run("--dry-run").expect(0, state="planned", dry_run=True, orphan_subjects=5, rows=5)
        assert snapshot(sweep.folder) == before
        sweep.run().expect(0)
        setup.app.insert("activity", GONE)


def test_a_dry_run_needs_only_read_access(sweep, setup, new_database):
    database = new_database("postgres").create("activity", "profile_id uuid", LIVING + GONE)
    role = f"reader_{database.name}"
    database.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'pw'; GRANT SELECT ON activity TO {role}")
    sweep.store("app", database.store("activity", url=database.url_for(role, "pw")))
    sweep.run("--dry-run").expect(0, state="planned", rows=5)


def test_no_output_or_ledger_byte_holds_a_key_a_row_or_a_credential(sweep, setup, api):
    setup.add_target("notes", [(key, "ann@example.com") for key in LIVING + GONE],
                     "profile_id text, email text")
    setup.profile["grace"] = "1h"
    setup.app.insert("activity", ["malformed-ann"])
    later = {"at": timedelta(days=1)}
    results = [sweep.run("-v").expect(0), sweep.command("run", "-v", "-n", **later).expect(0),
               sweep.run("-v", "--hold", **later).expect(3)]
    api.inject(lambda request: proxy.status(
        500, {"code": GONE[0], "message": request.text, "hint": rest.SECRET_KEY})(request),
        confirms, times=1)
    results.append(sweep.command("run", "-v", **later).expect(1))
    results.append(sweep.run("-v", "--approve", results[2].json["run"], **later).expect(0, rows=10))
    written = "".join(result.output for result in results).encode()
    written += b"".join(path.read_bytes() for path in sweep.folder.glob("ledger.db*"))
    secrets = [b"ann@example.com", b"malformed-ann", rest.SECRET_KEY.encode()]
    for key in LIVING + GONE:
        secrets += [key.encode(), uuid.UUID(key).hex.encode(), uuid.UUID(key).bytes,
                    hashlib.sha256(key.encode()).hexdigest().encode()]
    assert [secret for secret in secrets if secret in written] == []


def test_the_evidence_of_a_run_names_catalog_actor_counts_and_head(sweep, setup):
    result = sweep.run().expect(0)
    entries = sweep.ledger.rows("SELECT kind, hash FROM evidence ORDER BY seq")
    assert [kind for kind, _ in entries] == ["start", "intent", "outcome", "run"]
    assert result.json["head"] == entries[-1][1]
    [run] = evidence(sweep, "run")
    assert len(run["catalog"]) == 64 and run["actor"]
    assert run["targets"] == result.json["targets"]
    assert sweep.ledger.count("tombstones") == 5


def test_the_evidence_says_until_when_a_backup_can_restore_the_rows(sweep, setup):
    sweep.catalog["backups"] = [{"name": "nightly", "stores": ["app"], "retention": "30d"}]
    sweep.run(at="2027-03-01 04:00").expect(0)
    [outcome] = evidence(sweep, "outcome")
    assert outcome["restorable_until"].startswith("2027-03-31T04:00")


def test_a_failure_is_recorded_by_its_class(sweep, setup):
    setup.app.execute("DROP TABLE activity")
    sweep.run().expect(1)
    assert evidence(sweep, "run")[0]["errors"] == [{"store": "app", "class": "permanent"}]


def test_tombstones_are_written_before_the_batch(sweep, setup, new_database, new_proxy):
    database = new_database("d1").create("activity", "profile_id text", LIVING + GONE)
    front = new_proxy(database.server.url)
    seen = []
    front.inject(proxy.before(lambda: seen.append((sweep.ledger.count("tombstones"),
                                                   recorded(sweep)))),
                 lambda request: "DELETE FROM" in request.text)
    sweep.store("app", database.store("activity", url=front.url))
    sweep.run().expect(0, rows=5)
    assert seen == [(5, (0, 0))] and recorded(sweep) == (5, 5)


def test_tombstones_depend_on_the_secret_but_not_on_the_spelling(sweep, setup):
    def tombstones(secret, spell):
        sweep.catalog["ledger"]["secret"] = secret
        sweep.ledger_path.unlink(missing_ok=True)
        setup.app.execute("DELETE FROM activity WHERE rowid > 200")
        setup.app.insert("activity", map(spell, GONE))
        sweep.run().expect(0, rows=5)
        return sweep.ledger.values("tombstones", "subject")

    first = tombstones("1" * 32, str)
    assert first == tombstones("1" * 32, str.upper)
    assert first.isdisjoint(tombstones("2" * 32, str))


def test_the_ledger_makes_a_private_secret_and_refuses_another_or_none(sweep, setup):
    sweep.run().expect(0)
    setup.app.insert("activity", GONE)
    secret = sweep.folder / "ledger.db.secret"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    secret.write_text("0" * 64)
    assert "secret" in sweep.run("--force").expect(2).stderr
    secret.unlink()
    assert "secret" in sweep.run("--force").expect(2).stderr
    assert setup.untouched() and not secret.exists()


def test_nothing_is_erased_without_a_ledger_to_record_it(sweep, setup):
    sweep.ledger_path.write_text("not a database, but someone's notes")
    result = sweep.run()
    assert result.status in (1, 2) and "ledger" in result.stderr
    assert setup.untouched() and sweep.ledger_path.read_text().endswith("notes")
