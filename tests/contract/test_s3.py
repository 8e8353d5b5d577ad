"""Versions, locks, refusals and spoilt listings."""
import base64
import hashlib
import re

import pytest

from support import proxy
from support.basic_setup import evidence
from support.rest import jwt
from support.s3 import READER_KEY, SECRET_KEY, SeaweedFS, authorization
from support.target_stores import pattern_store

pytestmark = pytest.mark.extra
KEPT = ["u/1/a"]


@pytest.fixture
def new_bucket(sweep, alive, shared):
    def create(**options):
        bucket = shared(SeaweedFS).new_bucket(**options)
        bucket.add(KEPT)
        alive([1], "integer")
        sweep.store("store", pattern_store(bucket, "u/{key}/", retries=0))
        return bucket
    return create


@pytest.fixture
def bucket(new_bucket):
    return new_bucket()


@pytest.fixture
def front(sweep, bucket, new_proxy):
    front = new_proxy(bucket.server.url)
    sweep.catalog["stores"]["store"]["url"] = front.url
    return front


def is_listing(request):
    return "list-type" in request.path and "max-keys=1&" not in request.path


def is_deletion(request):
    return request.method == "POST"


@pytest.mark.parametrize("status", ["Enabled", "Suspended"])
def test_every_version_and_delete_marker_is_erased(sweep, bucket, status):
    bucket.add(["u/2/older than versioning"])
    bucket.set_versioning("Enabled")
    bucket.add(KEPT + ["u/2/a+b"] * 5 + ["u/3/hidden"])
    bucket.call("DELETE", "u/3/hidden")
    bucket.set_versioning(status)
    sweep.catalog["page_size"] = 2
    sweep.run().expect(0, state="verified", orphan_subjects=2, rows=8)
    assert bucket.names() == KEPT * 2


def test_awkward_names_are_deleted_as_they_were_listed(sweep, bucket):
    bucket.add(["u/2/" + name for name in ("<a>&amp;", "a\r\nb", "%41+ é", "bell\a", " ")])
    sweep.run().expect(0, state="verified", rows=5)
    assert bucket.names() == KEPT


def test_a_locked_object_is_reported_and_the_others_go(sweep, new_bucket):
    bucket = new_bucket(lockable=True)
    bucket.add(["u/987654/free", "u/987654/locked"])
    hold = b"<LegalHold><Status>ON</Status></LegalHold>"
    bucket.call("PUT", "u/987654/locked", query={"legal-hold": ""}, body=hold)
    result = sweep.run().expect(1, state="partial", rows=1)
    assert "object lock" in result.stderr and "987654" not in result.output
    assert bucket.names() == KEPT + ["u/987654/locked"]
    release = hold.replace(b"ON", b"OFF")
    bucket.call("PUT", "u/987654/locked", query={"legal-hold": ""}, body=release)
    sweep.run().expect(0, state="verified", rows=1)


def test_a_key_that_may_only_read_can_plan_but_not_sweep(sweep, bucket):
    bucket.add(["u/2/a"])
    sweep.catalog["stores"]["store"]["access_key"] = READER_KEY
    sweep.run("--dry-run").expect(0, rows=1)
    assert "AccessDenied" in sweep.run().expect(1, state="failed", rows=0).stderr


@pytest.mark.parametrize("setting, cause", [("secret_key", "SignatureDoesNotMatch"),
                                            ("bucket", "NoSuchBucket")])
def test_a_wrong_setting_is_named(sweep, bucket, setting, cause):
    sweep.catalog["stores"]["store"][setting] += "x"
    output = sweep.run().expect(1, state="failed").output
    assert cause in output and SECRET_KEY not in output


def test_a_deletion_carries_its_checksum_and_is_not_taken_on_trust(sweep, bucket, front):
    bucket.add(["u/2/a"])
    front.inject(proxy.status(200, b"<DeleteResult/>"), is_deletion)
    sweep.run().expect(1, rows=0)
    request = next(filter(is_deletion, front.requests))
    assert base64.b64decode(request.headers["content-md5"]) == hashlib.md5(request.body).digest()


@pytest.mark.parametrize("spoil", [
    lambda body: body[:-20],
    lambda body: b"",
    lambda body: b"<html><body>Welcome</body></html>",
    lambda body: b"<Error><Code>InternalError</Code></Error>",
    lambda body: re.sub(rb"<IsTruncated>\w+</IsTruncated>", b"", body),
    lambda body: body.replace(b"<IsTruncated>false", b"<IsTruncated>true"),
], ids=["cut", "empty", "page", "error", "no end", "no token"])
def test_a_spoilt_listing_is_not_an_empty_one(sweep, front, spoil):
    front.inject(proxy.rewrite(lambda reply: setattr(reply, "body", spoil(reply.body))), is_listing)
    sweep.run().expect(1, state="failed")


def lists_versions(request):
    return "versions=" in request.path


def say_versioning(front, status):
    body = f"<VersioningConfiguration><Status>{status}</Status></VersioningConfiguration>"
    front.inject(proxy.status(200, body.encode()), lambda request: "versioning=" in request.path)


def test_a_service_that_makes_versions_must_list_them(sweep, front):
    say_versioning(front, "Enabled")
    front.inject(proxy.status(501), lists_versions)
    sweep.run().expect(1, state="failed")


@pytest.mark.parametrize("answer", [proxy.status(501), proxy.status(200, b"<ListBucketResult/>")],
                         ids=["not implemented", "ignored"])
def test_versions_that_cannot_be_listed_are_named_beside_verified(sweep, bucket, front, answer):
    bucket.add(["u/2/a"])
    say_versioning(front, "Suspended")
    front.inject(answer, lists_versions)
    for rows in 1, 0:
        [warning] = sweep.run("--force").expect(0, state="verified", rows=rows).json["warnings"]
        assert "old versions of objects may remain" in warning
    receipt = sweep.command("erase", "--json", 7).expect(0, state="verified").json
    [gap] = receipt["gaps"]
    for words in ["erase", 8], ["status", receipt["request"]]:
        assert f"store: {gap['reason']}" in sweep.command(*words).stdout
    assert "never_versioned" in sweep.command("check").expect(0).stdout
    assert "old versions" in evidence(sweep, "run")[0]["warnings"][0]
    sweep.catalog["stores"]["store"]["never_versioned"] = True
    sweep.run("--force").expect(0, state="verified", warnings=[])


@pytest.mark.parametrize("fault", [proxy.status(503), proxy.status(429), proxy.hang_up()],
                         ids=["503", "429", "no answer"])
def test_a_passing_failure_does_not_end_the_listing_of_versions(sweep, bucket, front, fault):
    bucket.set_versioning("Enabled")
    bucket.add(["u/2/a"] * 2)
    bucket.set_versioning("Suspended")
    front.inject(fault, lists_versions)
    sweep.run().expect(1, state="failed", rows=0)
    front.heal()
    front.inject(fault, lists_versions, times=2)
    sweep.catalog["stores"]["store"]["retries"] = 2
    sweep.run().expect(0, state="verified", rows=2, warnings=[])
    assert bucket.names() == KEPT


@pytest.fixture
def gateway(sweep, bucket, front):
    """An endpoint below a path, as Supabase's is, that checks each signature as it arrives."""
    def check_and_pass_on(request):
        sent = request.headers.pop("authorization")
        signed = {name: value for name, value in request.headers.items()
                  if name == "host" or name.startswith(("x-amz-", "content-"))}
        assert sent == authorization(request.method, request.path, signed)
        signed.pop("x-amz-security-token", None)
        request.path = request.path.removeprefix("/storage/v1/s3")
        request.headers = {**signed,
                           "authorization": authorization(request.method, request.path, signed)}
        return request.forward()

    front.inject(check_and_pass_on)
    sweep.catalog["stores"]["store"]["url"] += "/storage/v1/s3/"
    return sweep.catalog["stores"]["store"]


@pytest.mark.parametrize("token, warns", [
    ("IQoJb3Jp+Z2lu/X2Vj==", False), (jwt("service_role"), False), (jwt("uploader"), True)],
    ids=["opaque", "service", "other role"])
def test_the_port_the_path_and_the_session_token_are_signed(sweep, bucket, gateway, token, warns):
    bucket.add(["u/2/a+b c", "u/2/bell\a+"])
    gateway["session_token"] = token
    result = sweep.run().expect(0, state="verified", rows=2)
    assert ("row security" in result.stderr) == warns and token not in result.output


@pytest.mark.parametrize("role", ["anon", "authenticated"])
def test_a_users_token_whose_listing_may_be_partial_is_refused(sweep, front, role):
    sweep.catalog["stores"]["store"]["session_token"] = jwt(role)
    assert "row security" in sweep.run().expect(1, state="failed").stderr
    assert not front.requests


def test_a_line_break_in_a_setting_makes_no_header(sweep, front):
    sweep.catalog["stores"]["store"]["region"] = "eu\r\nx-other: 1"
    assert "line break" in sweep.run().stderr and not front.requests


def test_one_subject_is_looked_up_without_listing_the_bucket(sweep, bucket, front):
    bucket.add([f"u/{key}/a" for key in range(2, 200)])
    sweep.catalog["page_size"] = 5
    sweep.command("erase", "--json", "12").expect(0, state="verified", rows=1)
    assert len(bucket.names()) == 198
    assert len(front.requests) < 12
