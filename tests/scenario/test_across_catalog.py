"""Whose value a follower takes, and the catalogs that are refused or warned of."""
import pytest

from support.linked import (ORPHAN, PHOTOS, ROWS, mailing_list, pointer, uploads, with_media,
                            with_photos)
from support.tables import target


@pytest.fixture
def media(sweep, tmp_path):
    return with_media(sweep, tmp_path)


@pytest.fixture
def app(sweep, media):
    return with_photos(sweep, sweep.sqlite("app"), ROWS)


@pytest.mark.parametrize("change, cause", [
    ({"via": pointer("photos.path", "ap")}, 'Did you mean "app"'),
    ({"via": pointer("photos.path", "uploads")}, "follows itself"),
    ({"via": pointer("users.id")}, '"lookup"'),
    ({"via": {"table": "photos", "column": "path"}}, '"store" is missing'),
    ({"via": {**pointer("photos.path"), "column": ["a", "b"]}}, "one column"),
    ({"via": pointer("photos.path", sql="1; DROP TABLE x")}, "via.column.sql"),
    ({"via": pointer("photos.path", sql="lowr(path)")}, "via.column.sql: no such function"),
    ({"pattern": "*/{key}"}, "* has no place"),
    ({"pattern": "../{key}"}, "cannot start with /"),
])
def test_a_bad_follower_is_a_catalog_error(sweep, app, media, change, cause):
    uploads(sweep)["targets"][0].update(change)
    assert cause in sweep.run().expect(2).stderr
    assert len(media.names()) == 3


def invited(sweep, media, *targets):
    """The living user 1 was invited by the deleted ORPHAN, whose own row stays."""
    app = with_photos(sweep, sweep.sqlite("app"), [], *targets)
    app.execute(f"""ALTER TABLE users ADD inviter bigint; ALTER TABLE users ADD avatar text;
                    ALTER TABLE users ADD name text;
                    UPDATE users SET inviter = 2;
                    UPDATE users SET inviter = {ORPHAN}, avatar = 'p1' WHERE id = 1;
                    INSERT INTO users VALUES ({ORPHAN}, 2, 'a', 'Ann')""")
    sweep.catalog["subjects"]["user"]["truth"]["where"] = f"id <> {ORPHAN}"
    uploads(sweep)["targets"][0]["via"] = pointer("users.avatar")


INVITER = target("users.inviter", "anonymize", set={"inviter": 0})


@pytest.mark.parametrize("own", [
    target("users.id", "scrub", set={"avatar": None}),
    target("users.id", "scrub", set={"name": None}), target("users.id", "lookup")])
def test_an_inviter_does_not_take_a_living_accounts_file(sweep, media, own):
    invited(sweep, media, INVITER, own)
    sweep.run().expect(0, state="verified")
    assert media.names() == ["b", "p1"]


def test_a_row_that_only_mentions_the_subject_is_not_followed_on_a_guess(sweep, media):
    invited(sweep, media, INVITER)
    assert 'may belong to its "id" or to its "inviter"' in sweep.run().expect(2).stderr
    uploads(sweep)["targets"][0]["via"] = pointer("photos.path")
    sweep.catalog["stores"]["app"]["targets"] = [
        target("photos.user_id", "unlink"), target("photos.judge", "unlink")]
    assert 'may belong to its "user_id" or to its "judge"' in sweep.run().expect(2).stderr


def test_a_cycle_among_stores_is_a_catalog_error(sweep, app):
    mailing_list(sweep, sweep.sqlite("mail"), [])
    sweep.catalog["stores"]["app"]["targets"].append(
        {**target("photos.path"), "via": pointer("subscribers.email", "mail")})
    assert "a cycle" in sweep.run().expect(2).stderr


def test_two_stores_may_not_follow_into_the_same_names(sweep, app, media):
    media.add(["img/x"])
    sweep.store("more", {**uploads(sweep), "path": str(media.path / "img")})
    assert "into one store" in sweep.run().expect(2).stderr
    uploads(sweep)["targets"] = [{"pattern": "old-{key}", "via": pointer("photos.path")}]
    sweep.run().expect(0)


def test_a_kind_that_nothing_follows_is_warned_of(sweep, app, media):
    app.execute("ALTER TABLE photos ADD team_id integer")
    sweep.subject(app.create("teams", "id integer", [1]).truth("teams"), "team", "integer")
    sweep.catalog["stores"]["app"]["targets"] = [
        {**PHOTOS, "subject": "user"}, target("photos.team_id", subject="team")]
    uploads(sweep)["targets"][0]["subject"] = "user"
    assert "nothing follows" in sweep.run("--dry-run").expect(0).stderr
    del uploads(sweep)["targets"][0]["subject"]
    app.insert("photos", [(None, "p1", 1), (None, "c", 2)])
    media.add(["c"])
    sweep.run().expect(0, rows=6, warnings=[])
    assert media.names() == ["p1"]
