"""Names, filters and pages in PostgREST's URL grammar."""
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import proxy
from support.basic_setup import GONE, LIVING


def parameters(request):
    return parse_qsl(urlsplit(request.path).query)


@pytest.mark.parametrize("condition", ["select=name", "limit=1", "a=is.null&order=id", "a.limit=1",
                                       "%6Cimit=1", "?a=is.null", "deleted_at is null", "a=",
                                       "a=is.null&", "a = is.null"])
def test_a_filter_that_is_no_condition_is_refused_with_the_catalog(sweep, setup, new_proxy,
                                                                   condition):
    server = new_proxy()
    setup.profile["truth"] = {"type": "postgrest", "url": server.url, "table": "profiles",
                              "column": "id", "filter": condition}

    assert "truth.filter" in sweep.run().expect(2).stderr
    assert not server.requests


@pytest.mark.parametrize("condition", ["note=neq.a+b; #c %&kind=eq.person",
                                       "note=neq.a%2Bb%3B%20%23c%20%25 & kind=eq.person"])
def test_a_filter_arrives_as_meant_whether_typed_or_pasted(sweep, setup, supabase, new_proxy,
                                                           condition):
    rows = [(key, "", "person") for key in LIVING] + [(GONE[0], "", "robot")] \
        + [(key, "a+b; #c %", "person") for key in GONE[1:]]
    supabase.database.create("profiles", "id uuid PRIMARY KEY, note text, kind text", rows)
    front = new_proxy(supabase.serve().roomy_url)
    setup.profile["truth"] = supabase.truth(url=front.url, filter=condition)

    sweep.run().expect(0, rows=5)

    assert setup.swept()
    assert all(("note", "neq.a+b; #c %") in parameters(request) for request in front.requests)


def test_only_an_empty_page_ends_the_list_of_a_text_column(sweep, setup, supabase, new_proxy):
    # These sort after every usual spelling, and so lie beyond the cap.
    stored = LIVING[3:] + ["{" + key + "}" for key in LIVING[:3]]
    front = new_proxy(supabase.with_profiles(stored, "text", max_rows=60).roomy_url)
    setup.profile["truth"] = supabase.truth(url=front.url)

    sweep.run().expect(0, rows=5)

    pages = [len(request.reply.json()) for request in front.requests if "order=" in request.path]
    assert setup.swept() and pages[:5] == [60, 60, 60, 20, 0]


def test_a_list_that_does_not_advance_erases_nothing(sweep, setup, supabase, new_proxy):
    front = new_proxy(supabase.with_profiles(LIVING, "text").roomy_url)
    setup.profile["truth"] = supabase.truth(url=front.url)
    front.inject(proxy.status(200, [{"id": LIVING[0]}]), lambda request: "order=" in request.path)

    assert "same page" in sweep.run().expect(1).stderr
    assert setup.untouched()


def test_a_uuid_column_is_never_listed(sweep, api):
    sweep.run().expect(0, rows=5)

    assert not any("order=" in request.path for request in api.requests)


@pytest.mark.parametrize("column, spelt", [("userId", "userId"), ("order", '"order"'),
                                           ("a,b.c", '"a,b.c"')])
def test_a_name_cannot_change_the_request(sweep, setup, new_proxy, column, spelt):
    server = new_proxy()
    server.inject(proxy.status(404))
    setup.profile["truth"] = {"type": "postgrest", "url": server.url + "/v1/", "table": "a/b?c",
                              "column": column}

    sweep.run().expect(1)

    assert server.requests[0].path.startswith("/v1/a%2Fb%3Fc?")
    assert parameters(server.requests[0])[:2] == [("select", f"{spelt}::text"),
                                                  (spelt, "not.is.null")]


def test_only_a_plain_uuid_goes_into_a_list_unquoted(sweep, setup, supabase, new_proxy):
    others = [f"{GONE[0]})", f" {GONE[0]}", "1" * 32, "-1"]
    front = new_proxy(supabase.with_profiles(LIVING + others, "text").roomy_url)
    setup.profile.update(key="text", truth=supabase.truth(url=front.url))
    setup.app.insert("activity", others)

    sweep.run().expect(0, rows=5)

    items = {item for request in front.requests for _, value in parameters(request)
             if value.startswith("in.(") for item in value[len("in.("):-1].split(",")}
    assert items == {*LIVING, *GONE, *(f'"{key}"' for key in others)}
