"""The catalogs of docs/recipes.md, as they are written there."""
import json
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest

from support import ROOT, proxy
from support.keys import uuids
from support.linked import LIVING, ORPHAN
from support.tables import with_users
from support.target_stores import Folder

PAGE = (ROOT / "docs/recipes.md").read_text()


def use_recipe(sweep, title):
    section = PAGE.split(f"## {title}\n")[1]
    sweep.catalog["stores"] = json.loads(re.search(r"```json\n(.*?)```", section, re.S)[1])
    return sweep.catalog["stores"]


@pytest.fixture
def app(sweep):
    return with_users(sweep, sweep.sqlite("app"), living=LIVING)


def test_uploads_named_by_a_column(sweep, app):
    use_recipe(sweep, "Uploads named by a column")
    app.create("photos", "user_id integer, path text", [(1, "img/a.jpg"), (ORPHAN, "img/b.jpg")])
    media = Folder(sweep.folder / "media")
    media.add(["img/a.jpg", "img/b.jpg", "thumbs/img/a.jpg.webp", "thumbs/img/b.jpg.webp"])
    sweep.run().expect(0, rows=3)
    assert media.names() == ["img/a.jpg", "thumbs/img/a.jpg.webp"]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_sharded_folders(sweep, app, new_database, engine):
    stores = use_recipe(sweep, "Sharded folders")
    if engine == "postgres":
        app = new_database(engine)
        stores["app"] = app.store(*stores["app"]["targets"])
        stores["uploads"]["targets"][0]["via"]["column"]["sql"] = re.search(
            "the expression is `(.*?)`", PAGE)[1]
    app.create("attachments", "id integer, user_id integer", [(1234567, ORPHAN), (1234568, 1)])
    media = Folder(sweep.folder / "media")
    media.add(f"attachments/001/234/{name}" for name in ("567/small/a", "567/large/a", "568/a"))
    sweep.run().expect(0, rows=3)
    assert media.names() == ["attachments/001/234/568/a"]
    assert not (media.path / "attachments/001/234/567").exists()


def test_a_mailing_provider_by_address(sweep, app, new_proxy):
    stores = use_recipe(sweep, "A mailing provider, by address")
    app.execute("ALTER TABLE users ADD email text; ALTER TABLE users ADD deleted_at text; "
                "UPDATE users SET email = 'User' || id || '@example.test'; "
                "UPDATE users SET deleted_at = 'yesterday' WHERE id = 2")
    sweep.catalog["subjects"]["user"]["truth"]["where"] = "deleted_at IS NULL"
    contacts = {number: f"user{number}@example.test" for number in (1, 2)}
    queued = []

    def provider(request):
        if request.method == "POST":
            queued.extend(request.json()["ids"])
        wanted = parse_qs(urlsplit(request.path).query).get("email", [])
        return proxy.status(200, {"contacts": [
            {"id": number, "email": email} for number, email in contacts.items()
            if email in wanted]})(request)

    api = new_proxy()
    api.inject(provider)
    shutil.copy(ROOT / "docs/examples/mailing-list.py", sweep.folder)
    stores["mail"]["argv"][1] = api.url
    sweep.environment["MAIL_TOKEN"] = "mail-token"

    assert "example.test" not in sweep.run().expect(1, rows=0).output
    assert queued == [2] and app.count("users", "email IS NULL") == 0
    del contacts[2]
    sweep.run().expect(0, state="verified", rows=1)
    assert app.column("SELECT id FROM users WHERE email IS NULL") == [2]


@pytest.mark.extra
def test_supabase_storage(sweep, new_database, new_holder):
    stores = use_recipe(sweep, "Supabase Storage")
    alive, gone = uuids(2, "storage")
    app = new_database("postgres").create("profiles", "id uuid PRIMARY KEY", [alive])
    app.execute("CREATE SCHEMA storage")
    app.create("storage.objects", "bucket_id text, name text, owner_id text", [
        ("avatars", "a.png", alive), ("avatars", "b.png", gone), ("papers", "a.png", gone),
        ("papers", "b.png", alive)])
    bucket = new_holder("s3")
    bucket.add(["a.png", "b.png"])
    sweep.subject(app.truth())
    stores["app"].update(app.connection)
    stores["avatars"].update(bucket.connection, region="us-east-1")

    sweep.run().expect(0, orphan_subjects=1, rows=1)

    assert bucket.names() == ["a.png"] and app.count("storage.objects") == 4
    sweep.run("--force").expect(0, orphan_subjects=0)
