"""Keys are compared by value and erased by stored spelling."""
import uuid

import pytest

from support.basic_setup import GONE, LIVING, asked, recorded
from support.keys import uuids

UUID_SPELLINGS = {
    "upper case": str.upper,
    "no dashes": lambda key: key.replace("-", ""),
    "braces": lambda key: f"{{{key}}}",
    "padded": lambda key: f" {key}  ",
    "mixed case": lambda key: key[:18].upper() + key[18:],
    "blob": lambda key: uuid.UUID(key).bytes,
}
AWKWARD = ["a,b", "a)b", "(a", 'a"b', "a\\b", "a\\", " a", "a ", "a b", "a+b", "a&b", "a;b", "a#b",
           "a%2Cb", "a'b", "a?b", "a.b", "a*", "null", "true", "007", "1.0", "é", "日本", "a\nb"]


def one_table(sweep, key, living, stored, column="", truth_column=""):
    accounts = sweep.sqlite("accounts").create("profiles", f"id {truth_column}", living)
    app = sweep.sqlite("app").create("activity", f"profile_id {column}", stored)
    sweep.subject(accounts.truth(), key=key, guard={"max_share": 1})
    sweep.store("app", app.store("activity"))
    return app


def test_every_spelling_of_a_uuid_is_one_subject(sweep, setup, api):
    def spellings(keys):
        return [spell(key) for key in keys for spell in UUID_SPELLINGS.values()]

    setup.app.insert("activity", spellings(LIVING[:5] + GONE))
    sweep.run().expect(0, orphan_subjects=5, rows=35, warnings=[])
    assert setup.app.values("activity") == {*LIVING, *spellings(LIVING[:5])}
    assert {key for request in api.requests for key in asked(request)} == {*LIVING, *GONE}
    assert recorded(sweep) == (5, 35)


@pytest.mark.parametrize("spelling", UUID_SPELLINGS)
def test_the_truth_may_spell_a_uuid_otherwise(sweep, setup, spelling):
    setup.accounts.execute("DELETE FROM profiles WHERE rowid <= 3")
    setup.accounts.insert("profiles", map(UUID_SPELLINGS[spelling], LIVING[:3]))
    sweep.run().expect(0, orphan_subjects=5)
    assert setup.swept()


@pytest.mark.parametrize("key, column, keys", [
    ("uuid", "text", LIVING[:3]), ("integer", "text", ["1", "2", "3"]),
    ("integer", "integer", [1, 2, 3])])
def test_a_key_whose_text_the_truth_holds_as_a_blob_is_alive(sweep, key, column, keys):
    accounts = sweep.sqlite("accounts").create(
        "profiles", f"id {column}", [keys[0], str(keys[1]).encode()])
    app = sweep.sqlite("app").create("activity", f"profile_id {column}", keys)
    sweep.subject(accounts.truth(), key=key).store("app", app.store("activity"))
    sweep.command("erase", keys[1]).expect(3)
    sweep.run().expect(0, orphan_subjects=1)
    assert app.values("activity") == set(keys[:2])


@pytest.mark.parametrize("column, spell", [
    ("text", UUID_SPELLINGS["mixed case"]), ("char(40)", str)])
def test_a_postgrest_truth_may_spell_a_uuid_otherwise(sweep, setup, supabase, column, spell):
    supabase.with_profiles(map(spell, LIVING), column, max_rows=70)
    setup.profile["truth"] = supabase.truth()
    sweep.run().expect(0, orphan_subjects=5)
    assert setup.swept()


def test_a_number_its_digits_and_its_real_are_one_integer(sweep):
    app = one_table(sweep, "integer", [7, "008"], [7, "7", 7.0, 8, 9, "9", 9.0, "009", " 9"])
    sweep.run().expect(0, orphan_subjects=1, rows=5)
    assert app.column("SELECT profile_id FROM activity") == [7, "7", 7.0, 8]


@pytest.mark.parametrize("column", ["integer", "text"])
def test_integers_are_exact_to_64_bits(sweep, supabase, column):
    living = [1, 5000000000000001, 2**53 + 1, 2**63 - 1]
    app = one_table(sweep, "integer", [], living + [5000000000000000, 2**53, 2**63 - 2], column)
    sweep.subject(supabase.with_profiles(living, "bigint").truth(), key="integer")
    sweep.run().expect(0, orphan_subjects=3, rows=3)
    assert {int(key) for key in app.values("activity")} == set(living)


def test_an_integer_too_large_for_the_truths_column_is_kept(sweep, supabase):
    app = one_table(sweep, "integer", [], [1, 2, 3, 2**40], "integer")
    sweep.subject(supabase.with_profiles([1, 2], "integer").truth(), key="integer")
    result = sweep.run().expect(0, rows=1)
    assert result.target("activity")["malformed_keys"] == 1
    assert app.values("activity") == {1, 2, 2**40}


def test_text_keys_are_compared_by_byte_in_a_case_insensitive_column(sweep):
    app = one_table(sweep, "text", ["ann", "bob"], ["ann", "bob", "BOB", "Cy", "cy"],
                    "text COLLATE NOCASE", "text")
    sweep.run().expect(0, orphan_subjects=3, rows=3)
    assert app.values("activity") == {"ann", "bob"}


def test_awkward_text_survives_the_trip_to_postgrest(sweep, supabase):
    gone = [f"x{key}x" for key in AWKWARD]
    app = one_table(sweep, "text", [], AWKWARD + gone, "text")
    sweep.catalog["subjects"]["profile"]["truth"] = supabase.with_profiles(AWKWARD, "text").truth()
    sweep.run().expect(0, rows=len(gone), warnings=[])
    assert app.values("activity") == set(AWKWARD)


@pytest.mark.parametrize("column, stored", [("citext", "Bob"), ("citext", "Ann"),
                                            ("char(8)", "bob ")])
def test_a_key_that_the_truth_takes_for_a_living_one_is_spared(sweep, supabase, column, stored):
    supabase.database.execute("CREATE EXTENSION citext")
    app = one_table(sweep, "text", [], ["ann", "bob", "cy", stored, "gone"], "text")
    sweep.subject(supabase.with_profiles(["ann", "bob", "cy"], column).truth(), key="text")
    sweep.run().expect(0, rows=1)
    assert app.values("activity") == {"ann", "bob", "cy", stored}


@pytest.mark.parametrize("engine, column", [("postgres", "citext"),
                                            ("sqlite", "text COLLATE NOCASE")])
def test_a_sql_truth_that_ignores_case_spares_each_spelling(sweep, new_database, engine, column):
    living = ["ann", "bob", "cy"]
    truth = new_database(engine)
    if engine == "postgres":
        truth.execute("CREATE EXTENSION citext")
    app = one_table(sweep, "text", [], [*living, "Ann", "Bob", "gone"], "text")
    sweep.subject(truth.create("profiles", f"id {column} PRIMARY KEY", living).truth(), key="text")
    sweep.run().expect(0, rows=1)
    assert app.values("activity") == {*living, "Ann", "Bob"}


@pytest.mark.parametrize("way", ["postgrest", "postgres"])
@pytest.mark.parametrize("command", [["run"], ["erase", "gone", "jose", "rene\u0301"]])
def test_a_key_that_a_collation_takes_for_a_living_one_is_spared(sweep, supabase, way, command):
    """The first of the living is the canary."""
    living, others = ["jos\u00e9", "ren\u00e9", "zo\u00e9"], ["jose", "rene\u0301", "\uff5aoe"]
    supabase.database.create_loose_collation("plain", 1)
    truth = supabase.with_profiles(living, "text COLLATE plain").truth()
    app = one_table(sweep, "text", [], [*living, *others, "gone"], "text")
    sweep.subject(truth if way == "postgrest" else supabase.database.truth(), key="text")
    sweep.command(*command).expect(0 if command == ["run"] else 3)
    assert app.values("activity") == {*living, *others}


@pytest.mark.parametrize("gone", ["Ann", "Bob", "Cy"])
def test_an_orphan_that_resembles_the_canary_is_erased(sweep, gone):
    living = ["ann", "bob", "cy"]
    app = one_table(sweep, "text", living, [*living, gone], "text")
    sweep.run().expect(0, state="verified", rows=1)
    assert app.values("activity") == set(living)


def test_text_that_a_numeric_column_has_changed_is_not_an_orphan(sweep):
    app = one_table(sweep, "text", ["ann", "007", "12e3"], ["ann", "007", "12e3"], "STRING", "text")
    result = sweep.run().expect(0, rows=0)
    assert result.target("activity")["malformed_keys"] == 2
    assert app.count("activity") == 3


@pytest.mark.parametrize("key, living, nobody", [
    ("uuid", LIVING[0], [None, "", str(uuid.UUID(int=0)), bytes(16)]),
    ("integer", 1, [None, "", 0, -1, "0", "-5"]),
    ("text", "ann", [None, ""])], ids=["uuid", "integer", "text"])
def test_placeholders_are_never_orphans(sweep, key, living, nobody):
    app = one_table(sweep, key, [living], [living, *nobody])
    sweep.run().expect(0, state="verified", orphan_subjects=0, warnings=[])
    assert app.count("activity") == 1 + len(nobody)


def test_malformed_uuids_are_counted_but_never_sent_shown_or_erased(sweep, setup, api):
    malformed = ["guest-account", GONE[0][:-1], GONE[0] + "0", GONE[0] + ")", 12, 1.5, b"\xff"]
    setup.app.insert("activity", malformed)
    result = sweep.run().expect(0, state="verified", rows=5)
    assert result.target("activity")["malformed_keys"] == len(malformed)
    assert len(result.json["warnings"]) == 1 and "guest-account" not in result.output
    assert setup.app.count("activity") == len(LIVING) + len(malformed)
    assert {key for request in api.requests for key in asked(request)} == {*LIVING, *GONE}


def test_text_that_is_too_long_or_would_be_cut_short_is_malformed(sweep):
    app = one_table(sweep, "text", ["ann"], ["ann", "x" * 512, "x" * 513])
    app.execute("INSERT INTO activity VALUES (CAST(x'626f620078' AS text)), (CAST(x'ff' AS text))")
    result = sweep.run().expect(0, rows=1)
    assert result.target("activity")["malformed_keys"] == 3
    assert app.count("activity") == 4


def test_kept_keys_are_spared_in_any_spelling_and_counted_apart(sweep, setup):
    setup.profile["keep"] = [GONE[0].upper()]
    result = sweep.run().expect(0, state="verified", orphan_subjects=4, rows=4)
    assert result.json["spared"]["keep"] == 1
    assert setup.app.values("activity") == {*LIVING, GONE[0]}


@pytest.mark.parametrize("page_size", [1, 7, 205, 206])
def test_no_key_is_lost_between_pages(sweep, setup, page_size):
    setup.app.insert("activity", GONE * 3)
    sweep.catalog["page_size"] = page_size
    assert sweep.run().expect(0, rows=20).target("activity")["keys"] == 205
    assert setup.swept()


def test_each_kind_of_subject_has_its_own_truth(sweep, setup):
    teams = uuids(20, "teams")
    setup.accounts.create("teams", "id text", teams + GONE)
    sweep.subject(setup.accounts.truth("teams"), kind="team")
    setup.store["targets"][0]["subject"] = "profile"
    setup.add_target("boards", teams + GONE + LIVING[:1], subject="team")
    sweep.run().expect(0, orphan_subjects=6, rows=6)
    assert setup.swept() and setup.app.values("boards") == {*teams, *GONE}


def test_a_real_that_may_be_a_rounded_integer_is_malformed(sweep, setup):
    setup.accounts.create("numbers", "id integer PRIMARY KEY", [1, 2**53 + 1])
    app = sweep.sqlite("reals").create("activity", "profile_id real", [1, 2**53 + 1])
    sweep.subject(setup.accounts.truth("numbers"), key="integer")
    sweep.store("app", app.store("activity"))
    assert sweep.run().expect(0, rows=0).target("activity")["malformed_keys"] == 1
