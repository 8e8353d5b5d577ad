"""Each kind of hold prints catalog lines. Pasted in, they give a verified night."""
import json
import re

import pytest

from support.tables import target, with_users

POSTS = target("posts.author")
LIKES = target("likes.post", via="posts.id")
FANS = target("likes.fan")
HEIR = {"sql": "id + 70"}
LAW = target("likes.fan", "retain")


def paste(targets, release):
    places = list(re.finditer(r"(?:Add this target|Replace stores\.app\.targets\[(\d+)\] with): ",
                              release))
    assert places, release
    for place in places:
        line, _ = json.JSONDecoder().raw_decode(release, place.end())
        if place[1]:
            targets[int(place[1])] = line
        else:
            targets.append(line)


def likes(post="", rows="(2, 1), (1, 1)"):
    return f"CREATE TABLE likes (post integer {post}, fan integer); INSERT INTO likes VALUES {rows}"


# The guard, the tables beside `posts`, the targets, and a query with its answer afterwards.
HOLDS = {
    "uncovered": ("foreign_key", likes("REFERENCES posts"), [POSTS], "post FROM likes", [1]),
    "refused by others": ("foreign_key", likes("REFERENCES posts"), [POSTS, FANS],
                          "count(*) FROM likes", [2]),
    "refused by others for good": ("foreign_key", likes("NOT NULL REFERENCES posts"), [POSTS, FANS],
                                   "post FROM likes", [1]),
    "cascade to others": ("reaches_others", likes("REFERENCES posts ON DELETE CASCADE"),
                          [POSTS, FANS], "post FROM likes", [1]),
    "outside a where": ("foreign_key", likes("REFERENCES posts"),
                        [POSTS, {**LIKES, "where": "fan > 1"}], "post FROM likes", [1]),
    "several columns": (
        "foreign_key", "CREATE TABLE tags (a integer, b integer, FOREIGN KEY (a, b) REFERENCES "
        "posts (id, topic)); INSERT INTO tags VALUES (1, 5), (2, 5)", [POSTS], "a FROM tags", [1]),
    "accounts": ("foreign_key", "ALTER TABLE users ADD pinned integer REFERENCES posts;"
                 "UPDATE users SET pinned = 2", [POSTS], "count(*) FROM users", [9]),
    "a cycle": (
        "foreign_key", "CREATE TABLE likes (id integer PRIMARY KEY, post integer);"
        "ALTER TABLE posts ADD best integer REFERENCES likes; INSERT INTO likes VALUES (1, 2);"
        "UPDATE posts SET best = 1", [POSTS, LIKES], "id FROM posts", [1]),
    "via to others": ("reaches_others", likes(), [POSTS, FANS, LIKES], "post FROM likes", [1]),
    "dangling of others": ("reaches_others", likes(rows="(9, 1), (1, 1)"),
                           [POSTS, FANS, {**LIKES, "dangling": "erase"}], "post FROM likes", [1]),
    "retained": ("reaches_others", likes(), [POSTS, LAW, LIKES], "count(*) FROM likes", [2]),
    "some retained": ("reaches_others", likes(rows="(2, 1), (2, 2), (1, 1)"),
                      [POSTS, {**LAW, "where": "fan = 2"}, {**LIKES, "others": "include"}],
                      "fan FROM likes ORDER BY 1", [1, 2]),
    "retained by the same column": (
        "reaches_others", "SELECT 1", [POSTS, target("posts.author", "retain", where="topic = 5")],
        "id FROM posts ORDER BY 1", [1, 2]),
    "retained for good": ("reaches_others", likes("NOT NULL"), [POSTS, LAW, LIKES],
                          "count(*) FROM likes", [2]),
    "cascade to retained": ("reaches_others", likes("REFERENCES posts ON DELETE CASCADE"),
                            [POSTS, LAW], "count(*) FROM likes", [2]),
    "refused by retained": ("reaches_others", likes("NOT NULL REFERENCES posts"), [POSTS, LAW],
                            "id FROM posts ORDER BY 1", [1, 2]),
    "shared id": ("reaches_others", likes(rows="(5, 1)"),
                  [POSTS, target("likes.post", via="posts.topic")], "post FROM likes", [5]),
    "no owner": (
        "reaches_others", likes() + "; ALTER TABLE posts ADD editor integer;"
        "UPDATE posts SET editor = 62 WHERE id = 1; UPDATE posts SET editor = 1 WHERE id = 2",
        [target("posts.author", "unlink"), target("posts.editor", "unlink"), LIKES],
        "post FROM likes", [1]),
    "no owner in a list": (
        "reaches_others", likes() + "; ALTER TABLE posts ADD editors {json};"
        "UPDATE posts SET editors = '[1, 61]'",
        [target("posts.editors", "unlink", path="$[*]"), LIKES], "count(*) FROM likes", [2]),
    "heir": ("heir", "SELECT 1", [target("posts.author", "anonymize", set={"author": HEIR})],
             "author FROM posts ORDER BY id", [1, None]),
    "heir for good": (
        "heir", "CREATE TABLE docs (id integer, author integer NOT NULL);"
        "INSERT INTO docs VALUES (1, 1), (-63, 61), (2, 61)",
        [target("docs.author", "anonymize", set={"author": HEIR})],
        "author FROM docs ORDER BY id", [7, 1, -1]),
    "review": ("review", "SELECT 1", [{**POSTS, "review": "Is it?"}], "id FROM posts", [1]),
    "review of a child": ("review", likes(), [POSTS, {**LIKES, "review": "Is it?"}],
                          "post FROM likes", [1]),
}


@pytest.fixture
def app(sweep, database):
    return with_users(sweep, database).create(
        "posts", "id integer PRIMARY KEY, author integer, topic integer, UNIQUE (id, topic)",
        [(1, 1, 5), (2, 61, 5)])


@pytest.mark.parametrize("hold", HOLDS)
def test_the_printed_lines_lift_the_hold(sweep, app, hold):
    guard, script, targets, query, answer = HOLDS[hold]
    app.execute(script.replace("{json}", "jsonb" if app.engine == "postgres" else "text"))
    sweep.store("app", app.store(*targets))

    blocked = sweep.run().expect(3)
    assert blocked.guards == {guard}
    for release in {block["release"] for block in blocked.json["blocks"]}:
        paste(sweep.catalog["stores"]["app"]["targets"], release)

    sweep.run().expect(0, state="verified")
    assert app.column(f"SELECT {query}") == answer


@pytest.mark.parametrize("check", ["foreign_key", "reaches_others", "dangling", "review"])
def test_the_lines_that_check_prints_end_its_finding(sweep, app, check):
    app.execute(likes("REFERENCES posts" * (check == "foreign_key"))
                + ", (9, 1)" * (check == "dangling"))
    sweep.store("app", app.store(*{"foreign_key": [POSTS], "reaches_others": [POSTS, FANS, LIKES],
                                   "dangling": [POSTS, LIKES],
                                   "review": [{**POSTS, "review": "?"}]}[check]))

    def remedies():
        return [finding["remedy"] for finding in sweep.command("check", "--json").json["findings"]
                if finding["check"] == check]

    paste(sweep.catalog["stores"]["app"]["targets"], *remedies())

    assert remedies() == []
    sweep.run().expect(0, state="verified")


@pytest.mark.parametrize("pattern, text", [("p/{key}", "p/a/b"), ("p/{key}/*", "p/a/b/c")])
def test_a_key_that_a_pattern_cannot_read_back_is_held(sweep, database, pattern, text):
    with_users(sweep, database, "text", ["a"]).create("grants", "who text", [text])
    sweep.store("app", database.store(target("grants.who", pattern=pattern)))

    held = sweep.command("erase", "--json", "a/b").expect(3)
    paste(sweep.catalog["stores"]["app"]["targets"], held.json["reason"])

    sweep.command("erase", "a/b").expect(0)
    assert database.count("grants") == 1
