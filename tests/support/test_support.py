"""The counterparts behave as the other tests assume."""
import json
import ssl
import urllib.request

import pytest

from support import proxy, rest
from support.client import exchange
from support.keys import uuids


def test_every_engine_returns_the_rows_it_was_given(database):
    rows = [(key, number, "it's?") for number, key in enumerate(uuids(3000, "rows"))]
    database.create("t", "id {uuid}, number integer, note text", rows)
    assert database.rows("SELECT * FROM t WHERE note = ? ORDER BY number", "it's?") == rows


@pytest.mark.parametrize("engine", ["postgres", "d1"])
def test_a_restarted_server_keeps_its_data(new_database, engine):
    database = new_database(engine).create("t", "n integer", [7])
    database.server.stop()
    assert not database.server.ready()
    database.server.start()
    assert database.rows("SELECT n, n FROM t") == [(7, 7)]


def test_a_failed_d1_batch_is_rolled_back(new_database):
    database = new_database("d1").create("t", "n integer", [7])
    batch = {"batch": [{"sql": "DELETE FROM t"}, {"sql": "DELETE FROM missing"}]}
    status, _, _ = exchange(database.server.port, "POST", f"{database.path}/raw",
                            {"Authorization": f"Bearer {database.connection['token']}"},
                            json.dumps(batch))
    assert (status, database.count("t")) == (400, 1)


def test_pgbouncer_reaches_the_same_database(new_database, pgbouncer):
    database = new_database("postgres").create("t", "n integer", [7])
    assert pgbouncer.pooled(database).count("t") == 1


def test_the_rest_api_caps_rows_and_limits_addresses(supabase):
    ids = uuids(300, "living")
    supabase.with_profiles(ids, max_rows=20)
    for key in rest.SECRET_KEY, rest.PUBLISHABLE_KEY:
        assert len(json.loads(supabase.get("profiles", key)[2])) == 20
    assert supabase.get(f"profiles?id=in.({','.join(ids[:150])})")[0] == 502
    assert supabase.get(f"profiles?id=in.({','.join(ids)})")[0] == 414


def test_the_proxy_spoils_only_the_chosen_requests(supabase, new_proxy, authority):
    front = new_proxy(supabase.with_profiles(uuids(1, "living")).url, authority.server_context())
    front.inject(proxy.html(), skip=1, times=1)
    key = rest.jwt("service_role")
    request = urllib.request.Request(f"{front.url}/profiles",
                                     headers={"apikey": key, "Authorization": f"Bearer {key}"})
    client = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority.ca_file)))
    assert [client.open(request).read()[:1] for _ in range(3)] == [b"[", b"<", b"["]
