"""Whose a name is, in each system whose targets are patterns."""
import pytest

from support.keys import uuids
from support.target_stores import RedisDatabase, pattern_store


def spelt(holder, *texts):
    """The tests write slashes; Redis's separator is the colon."""
    return sorted(text.replace("/", ":") if isinstance(holder, RedisDatabase) else text
                  for text in texts)


def declare(sweep, holder, patterns, names):
    holder.add(spelt(holder, *names))
    sweep.store("store", pattern_store(holder, *spelt(holder, *patterns)))


def test_each_shape_of_pattern_takes_only_its_own_names(sweep, alive, holder):
    shapes = {"a/{key}/": "a/%d/x/y", "b/{key}.png": "b/%d.png", "c/{key}_*": "c/%d_12_1",
              "d/*/u{key}/*.jpg": "d/12/u%d/12.jpg", "e/*-{key}": "e/12-%d"}
    kept = [name % key for name in shapes.values() for key in (1, 123)]
    kept += ["b/12.png.bak", "d/1/u12/note.txt", "d/1/2/u12/1.jpg", "aa/12/x"]
    alive([1, 123], "integer")
    declare(sweep, holder, shapes, kept + [name % 12 for name in shapes.values()])
    sweep.run().expect(0, state="verified", orphan_subjects=1, rows=5)
    assert holder.names() == spelt(holder, *kept)


def test_every_spelling_of_a_key_is_erased_and_a_malformed_one_is_kept(sweep, alive, holder):
    living, gone = uuids(2, "spellings")
    kept = [f"u/{living.upper()}/x", "u/default/x"]
    alive([living])
    declare(sweep, holder, ["u/{key}/"], kept + [
        f"u/{text}/x" for text in (gone, gone.upper(), gone.replace("-", ""), gone.title())])
    result = sweep.run().expect(0, state="verified", orphan_subjects=1, rows=4)
    assert result.json["targets"][0]["malformed_keys"] == 1
    assert holder.names() == spelt(holder, *kept)


def test_a_name_that_two_targets_match_counts_once(sweep, alive, holder):
    alive([1], "integer")
    declare(sweep, holder, ["u/{key}/", "u/{key}/*.png"], ["u/1/a.png", "u/2/a.png", "u/2/b"])
    sweep.run("--dry-run").expect(0, rows=2)
    sweep.run().expect(0, state="verified", rows=2)


def test_the_fixed_text_of_another_target_is_not_taken_for_a_key(sweep, alive, holder):
    kept = ["u/bob/x", "u/index/bob", "p/bob.png", "p/bob.thumb.png"]
    alive(["bob"], "text")
    declare(sweep, holder, ["u/{key}/", "u/index/{key}", "p/{key}.png", "p/{key}.thumb.png"],
            kept + [name.replace("bob", "ann") for name in kept])
    sweep.run().expect(0, state="verified", orphan_subjects=1, rows=4)
    sweep.command("erase", "--json", "index").expect(3, state="blocked")
    assert holder.names() == spelt(holder, *kept)


def test_a_key_that_spans_segments_is_held_while_a_name_could_be_its_own(sweep, alive, holder):
    alive(["bob"], "text")
    declare(sweep, holder, ["u/{key}/"], ["u/bob/photos/1"])
    present, absent = spelt(holder, "bob/photos", "bob/videos")
    sweep.command("erase", "--json", present).expect(3, state="blocked")
    sweep.command("erase", "--json", absent).expect(0, state="verified", rows=0)
    assert holder.names() == spelt(holder, "u/bob/photos/1")


def test_a_name_can_belong_to_a_tenant_and_to_one_of_its_users(sweep, holder):
    truth = sweep.sqlite("truth").create("tenants", "id integer", [1])
    truth.create("users", "id integer", [7])
    sweep.subject(truth.truth("tenants"), "tenant", "integer")
    sweep.subject(truth.truth("users"), "user", "integer")
    declare(sweep, holder, ["t/*/u/{key}", "t/{key}/"],
            ["t/1/u/7", "t/1/u/8", "t/2/u/7", "t/2/u/8"])
    for target, kind in zip(sweep.catalog["stores"]["store"]["targets"], ["user", "tenant"]):
        target["subject"] = kind
    sweep.run().expect(0, state="verified", orphan_subjects=2, rows=3)
    assert holder.names() == spelt(holder, "t/1/u/7")


@pytest.mark.parametrize("key_type, pattern, cause", [
    ("uuid", "avatars/", "{key} exactly once"),
    ("uuid", "{key}/{key}.png", "{key} exactly once"),
    ("uuid", "avatars/{id}/", "{id} is no placeholder"),
    ("integer", "avatars/{key}*", "ambiguous"),
    ("integer", "*{key}/", "ambiguous"),
    ("integer", "{key}0*", "ambiguous"),
    ("integer", "*-{key}-*", "ambiguous"),
    ("text", "avatars/{key}.*", "ambiguous"),
    ("uuid", "**/{key}/", "ambiguous"),
    ("uuid", "../{key}/", "cannot start with /"),
    ("uuid", "/srv/{key}/", "cannot start with /"),
    ("uuid", "{key}/..", "cannot start with /"),
    ("uuid", "avatars\\x\\{key}", "backslash"),
    ("uuid", "a" * 1024 + "{key}", "at most 1024 bytes"),
], ids=lambda value: value[:20])
def test_an_unsound_pattern_is_a_catalog_error(sweep, alive, key_type, pattern, cause):
    alive([], key_type)
    sweep.store("store", {"type": "files", "path": ".", "targets": [{"pattern": pattern}]})
    result = sweep.run().expect(2)
    assert "stores.store.targets[0].pattern" in result.stderr and cause in result.stderr
