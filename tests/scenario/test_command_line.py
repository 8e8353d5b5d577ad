"""Options, exit statuses and what is printed where."""
import os
import pty
import re
import subprocess

import pytest

from support.basic_setup import GONE, LIVING
from support.sweep import BINARY


def test_no_command_prints_help_and_erases_nothing(sweep, setup):
    assert "Usage:" in sweep.command().expect(2).stdout
    assert "--dry-run" in sweep.command("run", "--help").expect(0).stdout
    assert re.fullmatch(r"orphan-sweep [\d.]+\n", sweep.command("run", "--version").stdout)
    assert setup.untouched() and not sweep.ledger_path.exists()


@pytest.mark.parametrize("words, message", [
    ("rnu", '"run"'), ("run --dryrun", "--dry-run"), ("run --dry", "--dry-run"),
    ("run --dry-run=no", "no value"), ("run dry-run", "only options"), ("run -x", "-x"),
    ("run --only", "needs a value"), ("run --approve=", "empty"), ("resume --force", "--force"),
    ("run -c missing.json", "missing.json")])
def test_bad_usage_exits_2_and_touches_nothing(sweep, setup, words, message):
    result = sweep.command(*words.split()).expect(2)
    assert message in result.stderr and result.stdout == ""
    assert setup.untouched() and not sweep.ledger_path.exists()


def test_global_options_stand_on_either_side_and_beat_the_environment(sweep, setup):
    for words in "-c catalog.json --json run -n", "run -n --json --catalog=catalog.json":
        sweep.command(*words.split(), env={"ORPHAN_SWEEP_CATALOG": "missing"}).expect(0, rows=5)


def test_relative_paths_start_at_the_catalogs_folder(sweep, setup):
    setup.store["path"] = "app.db"
    (sweep.folder / "elsewhere").mkdir()
    sweep.run(wrapper=["env", "-C", "elsewhere"]).expect(0, rows=5)
    assert sweep.ledger_path.exists()


def test_the_json_has_the_fixed_fields(sweep, setup):
    result = sweep.run(at="2027-03-01 04:00:10")
    result.expect(0, state="verified", dry_run=False, orphan_subjects=5, rows=5, warnings=[],
                  errors=[], blocks=[], day="2027-03-01")
    assert re.fullmatch(r"20270301T0400\d\dZ-[0-9a-f]{4}", result.json["run"])
    assert result.target("activity").items() >= {
        "store": "app", "column": "profile_id", "action": "delete", "state": "verified",
        "keys": 205, "orphan_keys": 5, "malformed_keys": 0, "rows": 5}.items()
    assert result.stderr == ""
    assert sweep.run(at="2027-03-01 05:00").json.keys() == result.json.keys()


def test_the_summary_has_a_line_for_each_target_and_the_head(sweep, setup):
    result = sweep.command("run").expect(0)
    assert re.search(r"app.*activity.*205.*5.*verified", result.stdout)
    assert sweep.ledger.column("SELECT hash FROM evidence ORDER BY seq")[-1] in result.stdout
    assert result.stderr == ""


def test_quiet_prints_only_what_needs_attention(sweep, setup):
    assert "--approve" in sweep.command("run", "-q", "--hold").expect(3).output
    for _ in "verified", "skipped":
        assert sweep.command("run", "-q").expect(0).output == ""
    setup.app.execute("DROP TABLE activity")
    assert "activity" in sweep.command("run", "-q", "--force").expect(1).stderr


def test_verbose_adds_only_to_stderr(sweep, setup):
    assert sweep.run("-v").expect(0, rows=5).stderr


def test_show_keys_lists_the_orphans_on_stdout(sweep, setup):
    listed = sweep.run("-n", "--show-keys").expect(0).json["orphans"]
    assert sorted((orphan["subject"], orphan["key"]) for orphan in listed) \
        == [("profile", key) for key in sorted(GONE)]
    result = sweep.command("run", "--hold", "--show-keys").expect(3)
    assert {f"profile\t{key}" for key in GONE} <= set(result.stdout.splitlines())
    assert not any(key in result.stderr for key in GONE)
    assert not any(key in result.output for key in LIVING)


def test_a_terminal_gets_a_progress_line(sweep, setup):
    sweep.write_catalog()
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        subprocess.run([BINARY, "run"], env={**sweep.environment, "TERM": "xterm"}, check=True,
                       stdout=subprocess.DEVNULL, stderr=stderr)
        os.write(terminal, b"end")
        assert re.search(rb"\r.*\d", shown.read(4096))


def test_a_result_that_cannot_be_written_is_a_failure(sweep, setup):
    result = sweep.run("-n", wrapper=["sh", "-c", '"$@" > /dev/full', "sh"]).expect(1)
    assert "No space left" in result.stderr
