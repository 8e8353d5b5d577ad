"""What every store type must do, seen through the real program."""
from collections import Counter

from support.keys import uuids

LIVING = uuids(12, "living")
GONE = uuids(3, "gone")
ORPHAN_ROWS = [GONE[0]] * 3 + GONE[1:]
ROWS = LIVING * 2 + ORPHAN_ROWS

# Each would be a wildcard, an escape or the end of a string somewhere.
AWKWARD = ["*", "b*", "b?b", "[a-z]ob", "%", "b_b", "o'brien", 'say "hi"', "back\\", "a b+c",
           "<&>", "%2F", "zoë", "$(id)", "-rf", "{key}"]


def test_a_run_erases_the_orphans_across_pages_and_nothing_else(sweep, arrange):
    store = arrange(LIVING, ROWS)
    sweep.catalog["page_size"] = 4
    result = sweep.run().expect(0, state="verified", orphan_subjects=3, rows=5)
    [target] = result.json["targets"]
    assert [target[name] for name in ("state", "keys", "orphan_keys", "rows")] == [
        "verified", 15, 3, 5]
    assert store.contents() == Counter(LIVING * 2)
    sweep.run("--force").expect(0, state="verified", orphan_subjects=0, rows=0)


def test_a_dry_run_and_a_check_change_nothing(sweep, arrange):
    store = arrange(LIVING, ROWS)
    result = sweep.run("--dry-run", "--show-keys")
    result.expect(0, state="planned", orphan_subjects=3, rows=5)
    assert {orphan["key"] for orphan in result.json["orphans"]} == set(GONE)
    sweep.command("check").expect(0)
    assert store.contents() == Counter(ROWS)
    assert not sweep.ledger_path.exists()


def test_a_guard_holds_everything_until_the_run_is_approved(sweep, arrange):
    store = arrange(LIVING, ROWS, guard={"max_subjects": 2})
    blocked = sweep.run().expect(3, state="blocked", rows=5)
    assert store.contents() == Counter(ROWS)
    sweep.run("--approve", blocked.json["run"]).expect(0, state="verified", rows=5)
    assert store.contents() == Counter(LIVING * 2)


def test_an_unreachable_store_fails_and_the_retry_finishes(sweep, arrange):
    store = arrange(LIVING, ROWS)
    store.settings["retries"] = 0
    with store.unreachable():
        sweep.run().expect(1, state="failed", rows=0)
        sweep.command("check").expect(1)
    sweep.run().expect(0, state="verified", rows=5)


def test_find_counts_and_exports_one_subject(sweep, arrange):
    arrange(LIVING, ROWS)
    found = sweep.command("find", "--json", GONE[0].upper(), LIVING[0]).expect(0).json_lines
    assert [(line["rows"], line["alive"]) for line in found] == [(3, False), (2, True)]
    exported = sweep.command("find", "--export", GONE[0]).expect(0)
    assert len(exported.json_lines) == 3
    assert {key for key in LIVING + GONE if key in exported.stdout} == {GONE[0]}


def test_erase_takes_one_subject_and_replay_takes_it_again_after_a_restore(sweep, arrange):
    store = arrange(LIVING, ROWS)
    rest = Counter(LIVING * 2 + GONE[1:])
    sweep.command("erase", "--json", GONE[0]).expect(0, state="verified", rows=3)
    assert store.contents() == rest
    store.add([GONE[0]] * 3)
    sweep.command("replay").expect(0)
    assert store.contents() == rest


def test_the_evidence_counts_each_row_once_and_holds_no_key(sweep, arrange):
    arrange(LIVING, ROWS)
    output = sweep.run("-v").expect(0).output + sweep.run("--force").expect(0).output
    quarter = sweep.command("report", "--format", "json").expect(0).json["quarters"][-1]
    assert (quarter["orphan_subjects"], quarter["rows"]) == (3, 5)
    sweep.command("audit").expect(0)
    written = output + sweep.ledger_path.read_bytes().decode(errors="replace")
    assert not [key for key in LIVING + GONE if key in written]


def test_an_integer_key_is_matched_whole_and_exactly(sweep, arrange):
    living = [1, 2, 112, 120, 123, 2**53]
    store = arrange(living, living + [12, 2**53 + 1], "integer")
    sweep.run().expect(0, state="verified", rows=2)
    assert store.contents() == Counter(map(str, living))


def test_a_text_key_is_matched_whole_and_in_its_own_case(sweep, arrange):
    living = ["bob", "bobby", "ann.lee"]
    store = arrange(living, living + ["bo", "Bob", "ann"], "text")
    sweep.run().expect(0, state="verified", rows=3)
    assert store.contents() == Counter(living)


def test_a_key_is_text_and_never_syntax(sweep, arrange, store_type):
    # SeaweedFS turns a backslash into a slash when it stores a name.
    gone = [key for key in AWKWARD if store_type != "s3" or "\\" not in key]
    living = ["bob", "brb", "a b c", "back"]
    store = arrange(living, living + gone, "text", guard={"max_share": 1})
    sweep.run().expect(0, state="verified", rows=len(gone))
    assert store.contents() == Counter(living)


def test_erasing_a_key_that_looks_like_a_path_or_a_glob_spares_everyone(sweep, arrange):
    living = ["bob", "ann"]
    store = arrange(living, living, "text")
    keys = ["..", ".", "/", "../notes/bob", "bob/..", "./bob", "*", "*:*", "' OR ''='"]
    lines = sweep.command("erase", "--json", "-", stdin="\n".join(keys)).expect(0).json_lines
    assert [(line["state"], line["rows"]) for line in lines] == [("verified", 0)] * len(keys)
    assert store.contents() == Counter(living)
