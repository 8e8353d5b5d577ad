"""Every type of store follows the values of a row in another."""
from collections import Counter

import pytest

from support.linked import LIVING, ORPHAN, SECOND_ORPHAN, owners, pointer, with_photos
from support.target_stores import Folder, RedisDatabase
from support.trino import Trino

VIA = pointer("photos.path")
OTHERS = [f"p{user}" for user in LIVING]


@pytest.fixture
def child(sweep, new_store, store_type):
    """It has two rows for "secret-1", and one for each of the other values."""
    store = new_store(store_type, "text")
    store.add([*OTHERS, "secret-1", "secret-1", "secret-2", "secret-10", "nobodys"])
    [own] = store.settings["targets"]
    own["via"] = VIA
    if "pattern" in own:
        own["pattern"] = own["pattern"].rstrip("*")
    store.settings["retries"] = 0
    sweep.store("child", store.settings)
    return store


@pytest.fixture
def app(sweep, child):
    return with_photos(sweep, sweep.sqlite("app"), [
        (ORPHAN, "secret-1"), (ORPHAN, "p1"), (ORPHAN, None), (ORPHAN, ""), (ORPHAN, "missing"),
        (SECOND_ORPHAN, "secret-2")])


def left(child):
    return child.contents() - Counter(OTHERS)


def test_a_night_takes_the_children_that_nobody_else_holds_and_then_the_rows(sweep, app, child):
    sweep.run("--dry-run").expect(0, orphan_subjects=2, rows=9)
    assert sum(left(child).values()) == 5

    result = sweep.run("--verbose").expect(0, state="verified", orphan_subjects=2, rows=9)

    assert child.contents() == Counter([*OTHERS, "secret-10", "nobodys"])
    assert not owners(app)
    assert "secret-" not in result.output and b"secret-" not in sweep.ledger_path.read_bytes()
    sweep.run("--force").expect(0, state="verified", rows=0)


def test_find_and_a_request_follow_one_subject(sweep, app, child):
    assert sweep.command("find", "--json", ORPHAN).expect(0).json["rows"] == 7
    exported = sweep.command("find", "--export", ORPHAN).expect(0).json_lines
    assert [line["store"] for line in exported if "mention_only" not in line].count("child") == 2

    sweep.command("erase", "--json", ORPHAN).expect(0, state="verified", rows=7)

    assert left(child) == Counter(["secret-2", "secret-10", "nobodys"])
    assert owners(app) == {SECOND_ORPHAN}


def test_rows_with_a_value_wait_for_a_store_that_is_down_and_the_others_go(sweep, app, child):
    app.insert("photos", [(33, None), (34, "p2")])
    with child.unreachable():
        result = sweep.run().expect(1, state="partial")
    assert owners(app) == {ORPHAN, SECOND_ORPHAN}
    assert "secret-" not in result.output
    assert [entry["store"] for entry in result.json["set_aside"]] == ["app"]

    sweep.run().expect(0, state="verified", rows=9)
    assert left(child) == Counter(["secret-10", "nobodys"])


def follow(sweep, holder, *patterns):
    """Patterns and names are written with slashes, whatever the store's separator."""
    sweep.store("child", {**holder.connection, "targets": [
        {"pattern": spelt(holder, pattern), "via": VIA} for pattern in patterns]})


def spelt(holder, name):
    return name.replace("/", ":") if isinstance(holder, RedisDatabase) else name


@pytest.mark.parametrize("page_size", [1, 1000])
@pytest.mark.parametrize("patterns, own, others, gone, kept", [
    (["{key}"], ["a/1", "a/1%"], [], ["a/1", "a/1%"], ["a/10", "a/1.bak", "a/1%x", "b/a/1"]),
    (["{key}", "t/{key}.x"], ["a/1"], [], ["a/1", "t/a/1.x"], ["t/a/1.xy", "t/a/11.x"]),
    (["{key}", "t/{key}"], ["t/1", "2"], ["1", "t/2"], ["2", "t/t/1"], ["t/1", "t/2"]),
    (["u/{key}/"], ["1", "1/in", "2/"], [], ["u/1/a", "u/1/in/b", "u/2/a"], ["u/10/a", "u/3/a"]),
    (["{key}/"], ["a/1", "a/2", "b/1", "\u00e9"], ["a/1/in", "b", "\u00e9/x"], ["a/2/x"],
     ["a/1/x", "a/1/in/x", "b/1/x", "\u00e9/y"]),
], ids=["file", "variant", "shared by another target", "folder", "folder in or above"])
def test_a_value_names_one_thing(sweep, holder, page_size, patterns, own, others, gone, kept):
    rows = [(ORPHAN, spelt(holder, value)) for value in own]
    app = with_photos(sweep, sweep.sqlite("app"), rows + [(1, spelt(holder, v)) for v in others])
    holder.add([spelt(holder, name) for name in gone + kept])
    follow(sweep, holder, *patterns)
    sweep.catalog["page_size"] = page_size

    sweep.run().expect(0, rows=len(own) + len(gone))

    assert holder.names() == sorted(spelt(holder, name) for name in kept)
    assert not owners(app)


@pytest.mark.parametrize("value", ["/a/1", "../a/1", "a/./1", "a//1", "a/2/../1", "a", "a/", "."])
def test_a_value_that_could_lead_anywhere_holds_its_subject(sweep, holder, value):
    app = with_photos(sweep, sweep.sqlite("app"), [
        (ORPHAN, value), (ORPHAN, "b/1"), (SECOND_ORPHAN, "b/2")])
    holder.add(["a/1", "b/1", "b/2"])
    follow(sweep, holder, "{key}")

    result = sweep.run()

    if isinstance(holder, RedisDatabase):  # it has no paths, so the value just names nothing
        assert result.status == 0 and holder.names() == ["a/1"]
        return
    assert result.expect(3, erased_rows=2).guards == {"reaches_others"}
    assert holder.names() == ["a/1", "b/1"] and owners(app) == {ORPHAN}


@pytest.mark.parametrize("value, pattern", [("door/x", "{key}"), ("link", "{key}"),
                                            ("door", "{key}/"), ("file", "{key}/")])
def test_a_link_is_never_passed(sweep, tmp_path, value, pattern):
    outside, root = Folder(tmp_path / "outside"), Folder(tmp_path / "root")
    outside.add(["x"])
    root.add(["file"])
    (root.path / "door").symlink_to(outside.path)
    (root.path / "link").symlink_to(outside.path / "x")
    app = with_photos(sweep, sweep.sqlite("app"), [(ORPHAN, value)])
    follow(sweep, root, pattern)

    assert sweep.run().expect(3, erased_rows=0).guards == {"reaches_others"}
    sweep.command("erase", "--json", ORPHAN).expect(3, state="blocked")

    assert outside.names() == ["x"] and len(list(root.path.iterdir())) == 3
    assert owners(app) == {ORPHAN}


@pytest.mark.extra
def test_a_lake_is_a_parent(sweep, shared, alive, new_holder):
    lake = shared(Trino).new_database().create(
        "photos", "user_id bigint, path varchar",
        [(1, "./b/in"), (ORPHAN, "a"), (ORPHAN, "b"), (ORPHAN, None)])
    alive(LIVING, "integer")
    folder = new_holder("files")
    folder.add(["a/1", "b/1"])
    sweep.store("app", lake.store({"table": "photos", "column": "user_id"}))
    follow(sweep, folder, "{key}/")
    sweep.run().expect(0, rows=4)
    assert folder.names() == ["b/1"] and not owners(lake)
