"""Logging in to Redis, and the servers on which a sweep would be unsound."""
import json

import pytest

from support.redis import PASSWORD, PASSWORD_IN_URL, Redis
from support.server import HOST, free_port
from support.target_stores import RedisDatabase, pattern_store


@pytest.fixture
def cache(sweep, alive, new_holder):
    cache = new_holder("redis")
    cache.add(["s:1:a", "s:2:a"])
    alive([1], "integer")
    sweep.store("store", pattern_store(cache, "s:{key}:*", retries=0))
    return cache


def use(sweep, url):
    sweep.catalog["stores"]["store"]["url"] = url


def test_only_the_named_database_is_swept(sweep, cache):
    other = RedisDatabase(cache.server, 0)
    other.add(["s:2:a"])
    cache.add([b"s:2:\xff\x00 \r\n"])
    sweep.run().expect(0, state="verified", rows=2)
    assert (cache.names(), other.names()) == (["s:1:a"], ["s:2:a"])


def test_a_socket_serves_as_well_as_a_port(sweep, cache):
    use(sweep, f"unix://:{PASSWORD_IN_URL}@{cache.server.folder}/socket?db={cache.number}")
    sweep.run().expect(0, state="verified", rows=1)


def test_glob_marks_in_a_pattern_are_plain_text(sweep, cache):
    cache.add(["[s]?*:1", "[s]?*:2", "sx:2"])
    sweep.store("store", pattern_store(cache, "[s]?\\*:{key}"))
    sweep.run().expect(0, state="verified", rows=1)
    assert cache.names() == ["[s]?*:1", "s:1:a", "s:2:a", "sx:2"]


def test_a_reader_can_plan_but_not_sweep(sweep, cache):
    cache.call("ACL", "SETUSER", "reader", "on", ">reading", "~s:*", "+info", "+select", "+scan",
               "+multi", "+discard")
    use(sweep, cache.server.url(cache.number, "reader:reading"))
    sweep.run("--dry-run").expect(0, rows=1)
    assert "refused UNLINK: NOPERM" in sweep.run().expect(1, state="failed").stderr


@pytest.mark.parametrize("login, database, cause", [
    (":wrong-password", 3, "WRONGPASS"), ("", 3, "NOAUTH"),
    (f":{PASSWORD_IN_URL}", 99, "database number")])
def test_a_refusal_is_named_without_the_password(sweep, cache, login, database, cause):
    use(sweep, cache.server.url(database, login))
    output = sweep.run().expect(1, state="failed").output
    assert cause in output
    assert not any(secret in output for secret in ("wrong-password", PASSWORD, PASSWORD_IN_URL))


@pytest.mark.parametrize("cause", ["cluster", "replica"])
def test_a_server_that_cannot_vouch_for_every_key_is_refused(sweep, cache, cause):
    options = {"cluster": ["--cluster-enabled", "yes", "--cluster-port", free_port()],
               "replica": ["--replicaof", HOST, free_port()]}
    with Redis(*options[cause]) as server:
        use(sweep, server.url())
        assert cause in sweep.run().expect(1, state="failed").stderr


@pytest.mark.parametrize("form, cause", [
    ("rediss://%s", "TLS"), ("http://%s", "not a Redis URL"), ("redis://%s/one", "database"),
    ("redis://%s/0?ssl=true", "no options"), ("redis://%s0000", "port"),
    ("redis://%s/1/../2", "database")])
def test_an_unfit_url_is_a_catalog_error(sweep, cache, form, cause):
    use(sweep, form % f"{HOST}:{cache.server.port}")
    assert cause in sweep.run().expect(2).stderr


def test_a_password_is_not_cut_at_an_encoded_nul(sweep, cache):
    cache.call("ACL", "SETUSER", "sweeper", "on", ">a%00b", "~*", "+@all")
    use(sweep, cache.server.url(cache.number, "sweeper:a%00b"))
    sweep.run().expect(0, rows=1)


def test_an_export_holds_the_values(sweep, cache):
    cache.call("HSET", "s:2:profile", "city", "Tromsø")
    cache.call("RPUSH", "s:2:bytes", b"\xff")
    text = json.dumps(sweep.command("find", "--export", "2").expect(0).json_lines,
                      ensure_ascii=False)
    assert all(value in text for value in ('"content"', '["city", "Tromsø"]', '{"hex": "ff"}'))


def test_a_full_server_is_swept_and_still_tells_a_missing_permission(sweep, cache):
    with Redis() as server:
        full = RedisDatabase(server, 0)
        full.add(["s:1:a", "s:2:a"])
        full.call("ACL", "SETUSER", "reader", "on", ">reading", "~*", "+@all", "-unlink")
        full.call("CONFIG", "SET", "maxmemory", "1")

        use(sweep, server.url(0, "reader:reading"))
        assert "NOPERM" in sweep.command("check").expect(1).stdout
        use(sweep, server.url(0))
        sweep.run().expect(0, state="verified", rows=1)
        assert full.names() == ["s:1:a"]
