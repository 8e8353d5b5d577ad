"""The ways in which PostgREST, Supabase and the gateways before them mislead a simple client."""
import threading

import pytest

from support import proxy, rest
from support.basic_setup import GONE, LIVING, asked, confirms
from support.keys import uuids


def gateway_limit(code, most_keys):
    return proxy.html(code), lambda request: len(asked(request)) > most_keys


def test_a_row_cap_does_not_make_the_living_look_absent(sweep, setup, supabase, api):
    supabase.serve(max_rows=10)
    sweep.run().expect(0, rows=5)
    assert setup.swept()
    assert 206 in {request.reply.status for request in api.requests if asked(request)}


def test_requests_fit_in_8_kb_and_shrink_when_nginx_answers_502(sweep, setup, supabase, new_proxy):
    front = new_proxy(supabase.with_profiles(LIVING).url)
    setup.profile["truth"] = supabase.truth(url=front.url)
    sweep.run().expect(0, rows=5)
    statuses = {request.reply.status for request in front.requests}
    assert 502 in statuses and 414 not in statuses
    assert setup.swept()


@pytest.mark.parametrize("code", [400, 414, 431, 502, 520])
def test_requests_shrink_when_a_gateway_refuses_their_size(sweep, setup, api, code):
    api.inject(*gateway_limit(code, 30))
    sweep.run().expect(0, rows=5)
    assert setup.swept()


def test_shrinking_ends_when_even_one_key_is_refused(sweep, setup, api):
    api.inject(*gateway_limit(414, 0))
    sweep.run().expect(1, state="failed")
    assert setup.untouched() and len(api.requests) < 40


@pytest.mark.parametrize("key", [rest.PUBLISHABLE_KEY, rest.jwt("anon"), rest.jwt("authenticated")],
                         ids=["publishable", "anon", "authenticated"])
def test_an_anonymous_key_blocks_though_row_security_shows_it_nearly_everyone(sweep, setup, api,
                                                                              key):
    setup.accounts.execute(f"""ALTER TABLE profiles ENABLE ROW LEVEL SECURITY;
                               CREATE POLICY most ON profiles USING (id <> '{LIVING[9]}')""")
    setup.profile["truth"]["token"] = key
    result = sweep.run().expect(3, state="blocked")
    assert result.guards == {"truth"} and key not in result.output
    assert setup.untouched()


def test_a_secret_key_is_sent_only_as_apikey(sweep, api):
    sweep.run().expect(0, rows=5)
    for request in api.requests:
        assert request.headers["apikey"] == rest.SECRET_KEY
        assert "authorization" not in request.headers
        assert request.headers["user-agent"].startswith("orphan-sweep")


def test_a_legacy_key_is_sent_in_both_headers(sweep, setup, api):
    key = setup.profile["truth"]["token"] = rest.jwt("service_role")
    sweep.run().expect(0, rows=5)
    assert {(request.headers["apikey"], request.headers["authorization"])
            for request in api.requests} == {(key, f"Bearer {key}")}


def test_a_token_may_come_from_the_environment_or_a_file(sweep, setup, api):
    (sweep.folder / "key").write_text(rest.SECRET_KEY + "\r\n")
    for token in {"file": "key"}, {"env": "KEY"}:
        setup.profile["truth"]["token"] = token
        sweep.run("-n", env={"KEY": rest.SECRET_KEY}).expect(0, rows=5)
    for environment in {}, {"KEY": ""}:
        assert "KEY" in sweep.run(env=environment).expect(2).stderr


def test_a_wrong_setting_is_named_and_not_retried(sweep, setup, api):
    right = {**setup.profile["truth"], "retries": 4}
    for setting, value, cause in [
            ("table", "profils", "no such table"), ("column", "idd", "no such column"),
            ("schema", "auth", "not exposed"),
            ("token", "sb_secret_wrong", "401"), ("filter", "deleted=is.null", "42703"),
            ("token", rest.jwt("service_role", exp=1), "401")]:
        api.requests.clear()
        setup.profile["truth"] = {**right, setting: value}
        result = sweep.run().expect(1, state="failed")
        assert cause in result.stderr and len(api.requests) <= 2
        assert setup.profile["truth"]["token"] not in result.output
    assert setup.untouched()


def test_a_missing_grant_erases_nothing(sweep, setup, api):
    # Injected, because @supabase/lite answers a secret key even after a REVOKE.
    api.inject(proxy.status(403, {"code": "42501"}), confirms)
    assert "42501" in sweep.run().expect(1, state="failed").stderr
    assert setup.untouched()


def test_filter_and_schema_choose_the_living(sweep, setup, supabase):
    supabase.database.execute("CREATE SCHEMA api; GRANT USAGE ON SCHEMA api TO service_role")
    supabase.database.create("api.profiles", "id uuid, state text",
                             [(key, "a b#c") for key in LIVING] + [(key, "left") for key in GONE])
    supabase.database.execute("GRANT SELECT ON api.profiles TO service_role")
    supabase.with_profiles(LIVING[1:], schemas=["public", "api"])
    setup.profile["truth"] = supabase.truth(schema="api", filter="state=eq.a b#c")
    sweep.run().expect(0, rows=5)
    assert setup.swept()


@pytest.mark.parametrize("returns, body", [
    ("uuid[]", "SELECT ARRAY(SELECT id FROM profiles WHERE id = ANY (ids))"),
    ("SETOF uuid", "SELECT id FROM profiles WHERE id = ANY (ids)"),
    ("TABLE (id uuid)", "SELECT id FROM profiles WHERE id = ANY (ids)")])
def test_a_function_of_any_shape_is_safe_under_a_row_cap(sweep, setup, supabase, new_proxy,
                                                         returns, body):
    supabase.database.create("profiles", "id uuid", LIVING).execute(f"""
        CREATE SCHEMA api; GRANT USAGE ON SCHEMA api TO service_role;
        CREATE FUNCTION api.alive(ids uuid[]) RETURNS {returns} LANGUAGE sql STABLE
        SET search_path = public AS '{body}'""")
    front = new_proxy(supabase.serve(max_rows=20, schemas=["public", "api"]).url)
    setup.profile["truth"] = supabase.truth(url=front.url, rpc="alive", schema="api")
    sweep.run().expect(0, rows=5)
    assert setup.swept()
    assert {(request.method, request.headers["content-profile"]) for request in front.requests} \
        == {("POST", "api")}


@pytest.mark.parametrize("fault", [proxy.status(503, {"code": "PGRST002"}), proxy.cut_body(),
                                   proxy.status(504, {"code": "PGRST003"}),
                                   proxy.status(500, {"code": "57014"})],
                         ids=["schema cache", "cut short", "pool", "statement timeout"])
def test_a_transient_error_is_retried(sweep, setup, api, fault):
    setup.profile["truth"]["retries"] = 1
    api.inject(fault, confirms, times=1)
    sweep.run().expect(0, rows=5)


def test_retry_after_is_obeyed_and_retries_run_out(sweep, setup, api):
    setup.profile["truth"]["retries"] = 2
    api.inject(proxy.status(429, headers={"retry-after": "1"}))
    sweep.run().expect(1, state="failed")
    first, second, third = (request.time for request in api.requests)
    assert second - first >= 1 and third - second >= 1


@pytest.mark.parametrize("concurrency", [1, 3])
def test_requests_at_once_stay_within_concurrency(sweep, setup, api, concurrency):
    room = threading.Semaphore(concurrency)

    def occupy(request):
        assert room.acquire(blocking=False)
        reply = request.forward()
        room.release()
        return reply

    more = uuids(1500, "more")
    setup.accounts.insert("profiles", more)
    setup.app.insert("activity", more)
    setup.profile["truth"]["concurrency"] = concurrency
    api.inject(occupy)
    sweep.run().expect(0, rows=5)


def test_a_key_in_many_stores_is_asked_about_once(sweep, setup, api):
    setup.add_store("other")
    setup.add_target("likes", LIVING)
    sweep.run().expect(0, rows=10)
    questions = [keys for keys in map(asked, api.requests) if keys]
    assert sum(map(len, questions)) <= len(LIVING) + 3 * len(GONE) + len(questions)


@pytest.mark.parametrize("token, message, status", [
    (rest.SECRET_KEY, "JWT expired", 0), (rest.SECRET_KEY, "JWT issued at future", 0),
    (rest.jwt("service_role"), "JWT issued at future", 0),
    (rest.jwt("service_role"), "JWT expired", 1)], ids=["key", "key early", "early", "expired"])
def test_a_token_is_tried_again_unless_it_has_expired(sweep, setup, api, token, message, status):
    api.inject(proxy.status(401, {"code": "PGRST303", "message": message}), times=1)
    api.inject(lambda request: request.headers.update(apikey=rest.SECRET_KEY) or request.forward())
    setup.profile["truth"].update(token=token, retries=1)

    sweep.run().expect(status)
    assert setup.untouched() if status else setup.swept()


@pytest.mark.parametrize("status, body, advice", [
    (503, {"code": "PGRST002"}, "Data API may be off"),
    (406, {"code": "PGRST106"}, "Data API may be off"),
    (401, {"message": "Legacy API keys are disabled"}, "sb_secret_")])
def test_a_project_that_has_closed_this_way_in_is_told_another(sweep, setup, api, status, body,
                                                               advice):
    api.inject(proxy.status(status, body))

    assert advice in sweep.run().expect(1, state="failed").stderr and setup.untouched()
