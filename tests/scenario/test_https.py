"""A token goes only to a server that has proved its name."""
import pytest

from support.basic_setup import GONE, LIVING
from support.tls import Authority


@pytest.fixture(params=["postgrest", "d1"])
def connection(request, sweep, setup, new_database):
    """The catalog's settings of an HTTP truth or store, which holds five orphans' fate."""
    if request.param == "postgrest":
        setup.profile["truth"] = request.getfixturevalue("supabase").with_profiles(LIVING).truth()
        return setup.profile["truth"]
    database = new_database("d1").create("activity", "profile_id text", LIVING + GONE)
    return sweep.store("app", database.store("activity")).catalog["stores"]["app"]


def test_a_private_authority_is_trusted_through_ca_file(sweep, connection, new_proxy, authority):
    front = new_proxy(connection["url"], authority.server_context())
    connection.update(url=front.url, ca_file="authority/ca.pem")
    sweep.run().expect(0, state="verified", rows=5)


@pytest.mark.parametrize("fault", ["unknown authority", "other authority", "other name"])
def test_a_wrong_certificate_is_refused(sweep, connection, new_proxy, authority, fault):
    name = {"name": "DNS:other.invalid"} if fault == "other name" else {}
    front = new_proxy(connection["url"], authority.server_context(**name))
    connection.update(url=front.url, insecure=True)  # which allows http, and excuses nothing here
    if fault != "unknown authority":
        trusted = authority if name else Authority(sweep.folder / "other")
        connection["ca_file"] = trusted.ca_file
    assert "certificate" in sweep.run().expect(1, state="failed", rows=0).stderr
    assert front.requests == []


def test_a_token_is_not_sent_in_clear_beyond_loopback(sweep, connection, new_proxy):
    catcher = new_proxy()
    # To the program this is a name like any other, yet libcurl keeps it on this machine.
    connection["url"] = f"http://db.localhost:{catcher.server_port}/v1"
    assert "insecure" in sweep.run().expect(1).stderr and catcher.requests == []
    connection["insecure"] = True
    sweep.run().expect(1)
    assert catcher.requests


def test_a_loopback_request_does_not_go_through_a_proxy(sweep, connection, new_proxy):
    catcher = new_proxy()
    sweep.run(env={"http_proxy": catcher.url, "ALL_PROXY": catcher.url}).expect(0, rows=5)
    assert catcher.requests == []
