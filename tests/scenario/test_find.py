"""`find`: what is held about a subject."""
from support import proxy
from support.basic_setup import GONE, LIVING, snapshot


def find(sweep, *arguments, **options):
    return sweep.command("find", "--json", *arguments, **options)


def test_rows_are_counted_in_every_usual_spelling_and_nothing_changes(sweep, setup):
    key = LIVING[0]
    bare = key.replace("-", "")
    setup.add_target("devices", [key.upper(), bare, f"{{{key}}}", bytes.fromhex(bare)],
                     "profile_id")
    setup.add_target("invoices", [key], action="retain", reason="tax records")
    before = snapshot(sweep.folder)

    alive, gone = find(sweep, key, GONE[0]).expect(0).json_lines

    assert (alive["alive"], alive["rows"], alive["retained_rows"]) == (True, 5, 1)
    assert [target["rows"] for target in alive["targets"]] == [1, 4, 1]
    assert (gone["alive"], gone["rows"], gone["position"]) == (False, 1, 2)
    assert snapshot(sweep.folder) == before


def test_a_spelling_that_a_sweep_has_seen_is_found(sweep, setup):
    setup.app.insert("activity", [f" {LIVING[0]} "])
    sweep.run().expect(0)

    find(sweep, LIVING[0]).expect(0, rows=2)
    assert len(sweep.command("find", "--export", LIVING[0]).json_lines) == 2

    sweep.catalog["ledger"]["secret"] = "not the one that the ledger was written with"
    assert "usual spellings" in find(sweep, LIVING[0]).expect(0, rows=1).stderr


def test_a_row_that_two_subjects_share_counts_for_both(sweep, setup):
    setup.add_target("messages", [tuple(LIVING[:2])], "profile_id text, recipient text")
    setup.store["targets"].append({"table": "messages", "column": "recipient"})

    assert [line["rows"] for line in find(sweep, *LIVING[:2]).json_lines] == [2, 2]


def test_a_store_out_of_reach_is_unknown_and_never_zero(sweep, setup):
    setup.add_store("shop", retries=0).path.unlink()

    result = find(sweep, LIVING[0]).expect(1, rows=None, alive=True)

    assert result.target("activity", "app")["rows"] == 1
    assert (result.target("activity", "shop")["state"],
            result.target("activity", "shop")["rows"]) == ("unknown", None)
    assert "unknown" in sweep.command("find", LIVING[0]).expect(1).stdout


def test_a_truth_out_of_reach_leaves_life_unknown(sweep, setup, api):
    api.inject(proxy.status(503))

    find(sweep, GONE[0]).expect(1, alive=None, rows=1)


def test_an_export_has_exact_numbers_and_omits_what_the_catalog_says(sweep, setup, database):
    big = 2 ** 63 - 1
    database.create("cards", "profile_id {uuid}, number bigint, label text, token text",
                    [(LIVING[0], big, 'a "b"\né', "secret"), (LIVING[1], 1, "other", "secret")])
    sweep.catalog["stores"] = {"shop": database.store(
        {"table": "cards", "column": "profile_id", "omit": ["token"]})}

    [line] = sweep.command("find", "--export", LIVING[0]).expect(0).json_lines

    assert (line["store"], line["target"]) == ("shop", "cards")
    assert line["row"] == {"profile_id": LIVING[0], "number": big, "label": 'a "b"\né'}
