#!/usr/bin/env python3
"""A `command` store for a mailing service that cannot list its contacts and deletes them later.

    "mail": {"type": "command", "argv": ["./mailing-list.py", "https://mail.example/api"],
             "exports": true, "targets": [{"name": "newsletter"}]}

It expects this API, with a bearer token from $MAIL_TOKEN. For your own service, change the three
functions below that use it.

    GET  /lists/NAME                            200 if the list exists
    GET  /lists/NAME/contacts?external_id=KEY   {"contacts": [{"id", "external_id", ...}]}
    POST /lists/NAME/deletions  {"ids": [...]}  202, and the contacts go some time later

A second argument names another field than external_id, such as email.
"""
import json
import os
import sys
import urllib.error
import urllib.request
from urllib.parse import quote, urlencode

FIELD = sys.argv[2] if len(sys.argv) > 2 else "external_id"


def check_list(name):
    call(name, "")


def find_contacts(name, key):
    found = call(name, "/contacts?" + urlencode({FIELD: key}))["contacts"]
    # Searches often ignore case or match prefixes. Only the exact key is this subject's.
    return [contact for contact in found if contact[FIELD] == key]


def delete_contacts(name, contacts):
    call(name, "/deletions", {"ids": [contact["id"] for contact in contacts]})


def call(name, path, body=None):
    request = urllib.request.Request(
        f"{sys.argv[1]}/lists/{quote(name, safe='')}{path}",
        None if body is None else json.dumps(body).encode(), {"Content-Type": "application/json"})
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['MAIL_TOKEN']}")
    with urllib.request.urlopen(request, timeout=20) as reply:
        return json.loads(reply.read() or "null")


def answer(request):
    name, operation = request["target"], request["operation"]
    if operation == "check":
        check_list(name)
        return {"ok": True}
    found = {key: find_contacts(name, key) for key in request["keys"]}
    if operation == "count":
        return {"counts": {key: len(contacts) for key, contacts in found.items()}}
    if operation == "export":
        return {"rows": found}
    if operation != "erase":
        sys.exit(f"unknown operation: {operation}")
    contacts = [contact for each in found.values() for contact in each]
    if contacts:
        delete_contacts(name, contacts)
    return {"accepted": True}


def main():
    try:
        json.dump(answer(json.load(sys.stdin)), sys.stdout)
    except OSError as error:
        print(error, file=sys.stderr)
        refused = isinstance(error, urllib.error.HTTPError) and error.code < 500
        sys.exit(1 if refused and error.code != 429 else os.EX_TEMPFAIL)


if __name__ == "__main__":
    main()
