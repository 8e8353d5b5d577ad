"""Fields, filters and tasks."""
import json

import pytest

from support import proxy
from support.meilisearch import Meilisearch

pytestmark = pytest.mark.extra


@pytest.fixture
def new_index(shared):
    def create(documents, filterable=("owner",)):
        index = shared(Meilisearch).new_index(filterable)
        index.add({"id": number, **document} for number, document in enumerate(documents))
        return index
    return create


def ids(index):
    return sorted(document["id"] for document in index.documents())


@pytest.mark.parametrize("filterable", [["author"], []])
def test_a_nested_field_is_swept_with_or_without_a_filter(sweep, alive, new_index, filterable):
    owners = [1, 2, "2", 2.0, None, [1, 2], True]
    index = new_index([{"author": {"id": owner}} for owner in owners] + [{"author.id": 2}, {}],
                      filterable)
    alive([1], "integer")
    result = sweep.store("search", index.store("author.id")).run()
    result.expect(0, state="verified", rows=4)
    assert result.json["targets"][0]["malformed_keys"] > 0
    assert ids(index) == [0, 4, 5, 6, 8]


def test_keys_that_a_filter_confuses_are_told_apart(sweep, alive, new_index):
    living = ["zoë", "x" * 511 + "a", "bob"]
    gone = ["zoe", "ZOË", "x" * 511 + "b", " bob ", " "]
    index = new_index({"owner": key} for key in living + gone)
    alive(living, "text")
    sweep.store("search", index.store("owner"))
    for key in gone:
        sweep.command("erase", "--json", key).expect(0, state="verified", rows=1)
    assert ids(index) == [0, 1, 2]


def test_a_document_that_two_fields_name_counts_once(sweep, alive, new_index):
    index = new_index([{"owner": 1, "editor": 1}, {"owner": 2, "editor": 2}])
    alive([1], "integer")
    sweep.store("search", index.store("owner", "editor"))
    sweep.run("--dry-run").expect(0, rows=1)
    sweep.run().expect(0, state="verified", rows=1)


def test_a_document_that_also_names_a_held_subject_stays(sweep, alive, new_index):
    index = new_index([{"owner": 1, "editor": 1}, {"owner": 2, "editor": 1},
                       {"owner": 3, "editor": 3}])
    alive([1], "integer")
    sweep.store("search", index.store("owner", "editor"))
    sweep.command("legal-hold", "--reason", "a case", 1).expect(0)
    assert sweep.run().expect(0, state="verified", rows=1).json["spared"]["legal_hold"] == 1
    assert ids(index) == [0, 1]


def test_a_misspelt_field_fails(sweep, alive, new_index):
    alive([1], "integer")
    sweep.store("search", new_index([{"owner": 2}]).store("ownr"))
    assert 'Did you mean "owner"' in sweep.run().expect(1, state="failed").stderr


def test_deletions_during_the_walk_hide_no_orphan(sweep, alive, new_index, new_proxy):
    index = new_index({"owner": 2 if number == 22 else 1} for number in range(60))
    front = new_proxy(index.server.url)
    front.inject(proxy.before(lambda: index.server.call(
        "POST", f"{index.path}/documents/delete-batch", list(range(10)))),
        lambda request: "fetch" in request.path, skip=1, times=1)
    alive([1], "integer")
    sweep.catalog["page_size"] = 20
    sweep.store("search", index.store("owner", url=front.url)).run().expect(0, rows=1)


@pytest.mark.parametrize("task, cause", [
    ({"status": "processing"}, "task_timeout"),
    ({"status": "failed", "error": {"code": "no_space_left_on_device"}}, "no_space_left"),
    ({"status": "succeeded"}, "")])
def test_a_task_that_deletes_nothing_is_not_verified(sweep, alive, new_index, new_proxy, task,
                                                     cause):
    index = new_index([{"owner": 1}, {"owner": 2}])
    front = new_proxy(index.server.url)
    front.inject(proxy.status(202, {"taskUid": 7}), lambda request: "delete" in request.path)
    front.inject(proxy.status(200, task), lambda request: request.path == "/tasks/7")
    alive([1], "integer")
    sweep.store("search", index.store("owner", url=front.url, task_timeout="50ms", retries=0))
    assert cause in sweep.run().expect(1, state="failed", rows=0).stderr


def test_an_export_keeps_large_numbers_exact(sweep, alive, new_index):
    alive([1], "integer")
    sweep.store("search", new_index([{"owner": 1, "card": 2**53 + 1}]).store("owner"))
    assert str(2**53 + 1) in json.dumps(sweep.command("find", "--export", "1").json_lines)


def rule(*patterns, **operators):
    return {"attributePatterns": patterns, "features": {"facetSearch": False, "filter": operators}}


@pytest.mark.parametrize("attributes, filters", [
    ([rule("title", "owner", equality=True)], True), ([{"attributePatterns": ["owner"]}], True),
    *(([rule(pattern, equality=True)], True) for pattern in ("*", "own*", "*ner", "*wn*")),
    *(([rule(pattern, equality=True)], False) for pattern in ("own", "o*r", "*own", "wn*")),
    ([rule("o*", equality=False, comparison=True), "owner"], False),
    (["owner", rule("*", equality=False)], True)])
def test_the_first_rule_that_matches_a_field_says_whether_it_filters(sweep, alive, new_index,
                                                                     new_proxy, attributes,
                                                                     filters):
    """Such rules came with Meilisearch 1.14, so here a proxy gives them."""
    index = new_index([{"owner": 1}, {"owner": 2}])
    front = new_proxy(index.server.url)
    front.inject(proxy.status(200, attributes), lambda request: "filterable" in request.path)
    alive([1], "integer")
    sweep.store("search", index.store("owner", url=front.url)).run().expect(0, rows=1)
    assert any(b'"filter"' in request.body for request in front.requests) == filters


def test_a_wildcard_does_not_vouch_for_a_misspelt_field(sweep, alive, new_index, new_proxy):
    index = new_index([{"owner": 2}])
    front = new_proxy(index.server.url)
    front.inject(proxy.status(200, [rule("*")]), lambda request: "filterable" in request.path)
    alive([1], "integer")
    sweep.store("search", index.store("ownr", url=front.url))
    assert 'Did you mean "owner"' in sweep.run().expect(1, state="failed").stderr
