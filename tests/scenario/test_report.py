"""What the report counts, its trend, and its four formats."""
import csv
import io
from html.parser import HTMLParser

import pytest

from support.basic_setup import GONE, LIVING
from support.keys import uuids

AWKWARD = '=cmd|<script>alert("x")</script>&\\ \'é'


def report(sweep, *options, at):
    return sweep.command("report", "--json", *options, at=at).expect(0).json["quarters"]


def part(record, *names):
    return tuple(record[name] for name in names)


@pytest.fixture
def night(sweep, setup):
    """night(day, activity=3) leaves so many new orphans in each table, and sweeps."""
    setup.profile["guard"] = {"max_share": 1, "max_surge": 1000}
    setup.add_target("likes", LIVING)
    setup.store["owner"] = "growth team"

    def run(day, *arguments, **orphans):
        for table, count in orphans.items():
            setup.app.insert(table, uuids(count, day + table))
        return sweep.run(*arguments, at=f"{day} 04:00")
    return run


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


def test_an_empty_ledger_gives_an_empty_report(sweep, setup, ledger):
    assert sweep.command("report", "--format", "json").expect(0).json == {"quarters": []}
    assert "no runs" in sweep.command("report", "--fail-on-rise").expect(0).stdout
    assert "no runs" in sweep.command("report", "--format", "html").expect(0).stdout
    assert len(sweep.command("report", "--format", "csv").expect(0).stdout.splitlines()) == 1


@pytest.mark.parametrize("options", [
    *(["--quarter", text] for text in ("2026Q5", "2026Q0", "26Q1", "2026", "2026Q12", "0000Q1")),
    ["--quarters", "0"], ["--quarters", "4x"], ["--format", "xml"], ["--json", "--format", "csv"]])
def test_a_bad_option_is_a_usage_error(sweep, setup, options):
    assert not sweep.command("report", *options).expect(2).stdout


def test_each_action_is_counted_by_store_and_target(sweep, setup, ledger):
    setup.add_target("orders", LIVING + GONE * 2, action="unlink")
    setup.add_target("reviews", [(key, "a name") for key in LIVING + GONE[:3]],
                     "profile_id text, author text", action="anonymize", set={"author": None})
    setup.add_target("invoices", LIVING + GONE[:2], action="retain", reason="tax records")
    setup.add_store("other", LIVING + GONE[:1], owner="ops")
    sweep.catalog["backups"] = [{"name": "dump", "stores": ["app"], "retention": "30d"}]
    for day in 1, 2:  # the retained rows are still there on the second night
        sweep.run(at=f"2027-01-0{day} 04:00").expect(0)

    [quarter] = report(sweep, at="2027-01-02 12:00")

    assert part(quarter, "quarter", "runs", "orphan_subjects", "rows") == ("2027Q1", 2, 5, 19)
    assert [part(target, "store", "target", "action", "reason", "orphan_subjects", "rows")
            for target in quarter["targets"]] == [
        ("app", "activity", "delete", None, 5, 5),
        ("app", "invoices", "retain", "tax records", 2, 2),
        ("app", "orders", "unlink", None, 5, 10),
        ("app", "reviews", "anonymize", None, 3, 3),
        ("other", "activity", "delete", None, 1, 1)]
    app, other = quarter["stores"]
    assert part(app, "orphan_subjects", "deleted_rows", "unlinked_rows", "anonymized_rows",
                "retained_rows") == (5, 5, 10, 3, 2)
    assert app["restorable_until"].startswith("2027-01-31T04:0")
    assert part(other, "owner", "restorable_until") == ("ops", None)

    lines = list(csv.DictReader(io.StringIO(
        sweep.command("report", "--format", "csv", at="2027-01-02 12:00").stdout)))
    assert [sum(int(line[name]) for line in lines) for name in ("rows", "retained_rows")] == [19, 2]
    text = sweep.command("report", at="2027-01-02 12:00").stdout
    assert "retain: tax records" in text
    heading, line = text[text.index("Store "):].splitlines()[:2]
    assert dict(zip(heading.split()[2:], line.split()[1:])) == {
        "Orphans": "5", "Deleted": "5", "Unlinked": "10", "Anonymized": "3", "Scrubbed": "0",
        "Retained": "2", "In": "2027-01-31"}


def test_days_are_verified_blocked_failed_or_missed(sweep, setup, night):
    night("2027-01-10").expect(0)
    night("2027-01-11", "--dry-run", activity=1).expect(0)  # missed
    night("2027-01-12", "--hold").expect(3)
    night("2027-01-13", "--hold").expect(3)
    night("2027-01-13").expect(0)
    night("2027-01-13").expect(0, state="skipped")
    night("2027-01-14", "--only", "app").expect(0)  # failed: no full run
    sweep.command("pause", "--reason", "a restore", at="2027-01-15 01:00").expect(0)
    night("2027-01-15").expect(3)
    names = "runs", "verified_days", "blocked_days", "failed_days", "missed_days", "rows"

    assert part(report(sweep, at="2027-01-17 03:00")[0], *names) == (6, 2, 2, 1, 1, 6)
    assert part(report(sweep, at="2027-01-17 05:00")[0], *names) == (6, 2, 2, 1, 2, 6)


def test_the_last_four_quarters_are_shown_oldest_first(sweep, night):
    night("2026-11-01").expect(0)

    def shown(*options, at="2028-02-01 12:00"):
        return [part(quarter, "quarter", "missed_days")
                for quarter in report(sweep, *options, at=at)]

    assert shown() == [("2027Q2", 91), ("2027Q3", 92), ("2027Q4", 92), ("2028Q1", 31)]
    assert shown(at="2027-01-03 12:00") == [("2026Q4", 60), ("2027Q1", 2)]
    assert shown("--quarter", "2026-q4") == [("2026Q4", 60)]
    assert shown("--quarter", "last", "--quarters", "2") == [("2027Q3", 92), ("2027Q4", 92)]
    assert shown("--quarter", "2020Q1") + shown("--quarter", "2030Q1") \
        == [("2020Q1", 0), ("2030Q1", 0)]


def test_a_rise_names_its_target_owner_and_first_day(sweep, night, ledger):
    for day in "03-27", "03-28", "03-29", "03-30", "03-31", "04-01", "04-02":
        night(f"2027-{day}", activity=4).expect(0)
    for day in "04-03", "04-04":
        night(f"2027-{day}", activity=4, likes=9).expect(0)
    at = "2027-04-04 12:00"

    before, now = report(sweep, at=at)

    assert [part(quarter, "trend", "subjects_per_day") for quarter in (before, now)] \
        == [("flat", 4), ("rising", 8.5)]
    assert [part(target, "target", "owner", "rising_since") for target in now["targets"]] \
        == [("activity", "growth team", None), ("likes", "growth team", "2027-04-03")]
    for form in "text", "html":
        assert "app.likes.profile_id has leaked more since 2027-04-03. Owner: growth team." \
            in sweep.command("report", "--format", form, "--fail-on-rise", at=at).expect(1).stdout
    quiet = sweep.command("report", "-q", "--quarter", "last", "--fail-on-rise", at=at)
    assert quiet.expect(0).output == ""


def test_a_new_targets_backlog_is_no_rise(sweep, setup, night):
    for day in "03-29", "03-30", "03-31":
        night(f"2027-{day}", activity=2).expect(0)
    setup.add_target("forgotten", LIVING + uuids(80, "backlog"))
    night("2027-04-01", activity=2).expect(0)

    assert part(report(sweep, at="2027-04-01 12:00")[-1], "orphan_subjects", "backlog_subjects",
                "trend") == (82, 80, "flat")


def test_a_fixed_leak_is_falling(sweep, night):
    for day, orphans in ("03-30", 0), ("03-31", 30), ("04-01", 1):
        night(f"2027-{day}", activity=orphans).expect(0)

    assert report(sweep, "--fail-on-rise", at="2027-04-01 12:00")[-1]["trend"] == "falling"


def test_requests_and_replays_are_counted_apart_from_orphans(sweep, setup, ledger):
    def erase(*arguments, at):
        return sweep.command("erase", "--json", *arguments, at=f"2027-01-{at}").json["request"]

    erase(GONE[0], at="10 10:00")
    erase("--after", "2d", GONE[1], at="10 11:00")
    erase("--cancel", erase("--after", "2d", GONE[2], at="10 12:00"), at="10 13:00")
    waiting = erase("--after", "20d", GONE[3], at="10 14:00")
    sweep.run(at="2027-01-13 11:00").expect(0)
    setup.app.insert("activity", GONE[:1])
    sweep.command("replay", at="2027-01-13 12:00").expect(0)

    result = sweep.command("report", "--json", at="2027-01-13 15:00").json

    [quarter] = result["quarters"]
    assert part(quarter, "runs", "orphan_subjects", "rows", "replay_rows") == (1, 2, 2, 1)
    assert quarter["requests"] == {"accepted": 4, "verified": 2, "failed": 0, "cancelled": 1,
                                   "rows": 2, "longest_seconds": pytest.approx(3 * 86400, abs=60)}
    assert part(result["requests"], "open", "oldest_open") == (1, waiting)
    assert waiting in sweep.command("report", at="2027-01-13 15:00").stdout


def test_jobs_that_share_a_ledger_have_their_own_reports(sweep, setup):
    sweep.run().expect(0)
    sweep.catalog["job"] = "another"

    assert sweep.command("report", "--json").json == {"quarters": []}


def test_names_stay_text_in_the_page_and_the_spreadsheet(sweep, setup):
    setup.app.create('"' + AWKWARD.replace('"', '""') + '"', "profile_id text", LIVING + GONE)
    setup.store["targets"].append({"table": AWKWARD, "column": "profile_id", "action": "retain",
                                   "reason": "+1,\nsaid \x1b[31mlegal"})
    setup.store["owner"] = "@team</td>"
    sweep.run().expect(0)

    page = Page(sweep.command("report", "--format", "html").stdout)
    assert f"app.{AWKWARD}.profile_id" in page.texts and "@team</td>" in page.texts
    assert "svg" in page.tags and not page.tags & {"script", "link", "img", "iframe"}
    assert not page.attributes & {"src", "href"}

    line = next(csv.DictReader(io.StringIO(sweep.command("report", "--format", "csv").stdout)))
    assert part(line, "target", "owner", "reason") \
        == ("'" + AWKWARD, "'@team</td>", "'+1,\nsaid \x1b[31mlegal")
    assert "\x1b" not in sweep.command("report").stdout
