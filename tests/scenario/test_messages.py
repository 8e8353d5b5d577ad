"""What a night tells a person: each thing once, and only what is so."""
import json

import pytest

from support.basic_setup import GONE, LIVING
from support.keys import uuids


def test_the_approval_is_printed_once_for_all_the_blocks_that_it_lifts(sweep, setup):
    setup.add_target("guests", uuids(40, "guests"))

    text = sweep.command("run", "--hold").expect(3).stdout

    run = sweep.command("status", "--json").json["runs"][0]["run"]
    assert text.count("Blocked (") == 3
    for output in text, sweep.command("status").stdout, sweep.command("status", run).stdout:
        assert output.count(f"--approve {run}") == 1 and "held for review" in output
    again = sweep.run("--hold").expect(3).json
    assert [block["release"] for block in again["blocks"]] == [
        f"orphan-sweep run --approve {again['run']}"] * 3


def change_told(sweep):
    [block] = sweep.run("--force").expect(3).json["blocks"]
    return block["reason"].split(" has ")[1].removesuffix(" than on earlier nights")


def test_a_changed_truth_says_what_changed(sweep, setup):
    setup.accounts.create("copy", "id text, twin text", [(key, key) for key in LIVING])
    elsewhere = sweep.sqlite("elsewhere").create("profiles", "id text", LIVING)
    usual = setup.profile["truth"]
    sweep.run().expect(0)

    for change, words in [
            (elsewhere.connection, "another address"), ({"where": "1 = 1"}, "another filter"),
            ({"table": "copy"}, "another table or column"),
            ({"table": "copy", "where": "1 = 1"}, "another table or column and another filter")]:
        setup.profile["truth"] = {**usual, **change}
        assert change_told(sweep) == words
    assert words in sweep.command("erase", GONE[0]).expect(3).output

    sweep.run("--approve", sweep.run("--force").json["run"]).expect(0)
    setup.profile["truth"]["column"] = "twin"
    assert change_told(sweep) == "another table or column"


def test_so_does_a_truth_behind_postgrest(sweep, setup, api, supabase):
    sweep.run().expect(0)
    setup.profile["truth"]["filter"] = "id=not.is.null"
    assert change_told(sweep) == "another filter"
    setup.profile["truth"] = supabase.truth()
    assert change_told(sweep) == "another address"


def test_a_ledger_with_one_hash_of_the_truth_blocks_nothing_and_learns_the_parts(sweep, setup):
    sweep.run().expect(0)
    [(name, text)] = sweep.ledger.rows("SELECT name, value FROM facts WHERE name LIKE 'recall:%'")
    state = json.loads(text)
    del state["truth_parts"]
    sweep.ledger.rows("UPDATE facts SET value = ? WHERE name = ?", json.dumps(state), name)
    usual = setup.profile["truth"]

    setup.profile["truth"] = {**usual, "where": "1 = 1"}
    assert change_told(sweep) == "another address, table or filter"
    setup.profile["truth"] = usual
    sweep.run("--force").expect(0)
    setup.profile["truth"] = {**usual, "where": "1 = 1"}
    assert change_told(sweep) == "another filter"


@pytest.mark.parametrize("earlier", [["run"], ["erase", *GONE]])
def test_what_a_new_target_finds_did_not_come_back(sweep, setup, earlier):
    sweep.command(*earlier).expect(0)
    setup.add_target("likes", LIVING + GONE)
    setup.app.insert("activity", GONE[:1])
    sweep.run("--force").expect(0, rows=6, returned_rows=1)

    setup.app.insert("likes", GONE[:2])
    sweep.run("--force").expect(0, rows=2, returned_rows=2)


@pytest.mark.parametrize("before", [{"action": "scrub", "set": {"name": None}},
                                    {"action": "retain", "reason": "tax"}])
def test_nor_did_what_a_target_used_to_leave(sweep, setup, before):
    setup.add_target("orders", [(key, "n", "t") for key in LIVING + GONE],
                     "profile_id text, name text, town text", **before)
    sweep.run().expect(0)
    setup.store["targets"][1] = {"table": "orders", "column": "profile_id", "action": "scrub",
                                 "set": {"name": None, "town": None}}
    sweep.run("--force").expect(0, rows=5, returned_rows=0)

    setup.app.execute("UPDATE orders SET town = 't'")
    sweep.run("--force").expect(0, rows=5, returned_rows=5)
