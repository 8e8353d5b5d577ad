"""The two step-by-step pages lead from nothing to a scheduled night."""
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, d1, rest
from support.basic_setup import GONE, LIVING
from support.pages import blocks, follow, relocated
from support.postgres import PostgresDatabase
from support.server import HOST

FRAMEWORKS = ROOT / "docs/rails-django.md"
KEPT = set(range(1, 101)) - {7, 8}


def test_supabase_and_d1(sweep, supabase, new_database):
    page = ROOT / "docs/supabase-d1.md"
    supabase.database.execute("CREATE SCHEMA auth")
    supabase.database.create("auth.users", "id uuid, deleted_at date", [(k, None) for k in LIVING])
    app = new_database("d1").create("favourites", "profile_id text", LIVING + GONE)
    catalog = json.loads(relocated(sweep, blocks(page, "json")[0]))
    catalog["subjects"]["profile"]["truth"]["url"] = supabase.url
    catalog["stores"]["app"].update(
        {name: app.connection[name] for name in ("url", "account", "database")})
    (sweep.folder / "draft.json").write_text(json.dumps(catalog))
    expose, store, look, schedule = blocks(page, "sh")

    follow(sweep, expose, SUPABASE_DB_URL=supabase.database.url)
    supabase.serve()
    follow(sweep, store, SUPABASE_SECRET_KEY=rest.SECRET_KEY, CLOUDFLARE_API_TOKEN=d1.TOKEN)
    assert GONE[0] in follow(sweep, look) and app.count("favourites") == len(LIVING + GONE)
    assert "verified" in follow(sweep, schedule)

    assert app.values("favourites") == set(LIVING)


@pytest.fixture
def app(new_database):
    database = new_database("postgres")
    yield database
    database.execute("DROP OWNED BY orphan_sweep")
    PostgresDatabase(database.server, "postgres").execute("DROP ROLE orphan_sweep")


def advice(pattern):
    return re.search(pattern, FRAMEWORKS.read_text())[1]


def set_up(sweep, app, options="", more_targets=()):
    role, draft, look, schedule = blocks(FRAMEWORKS, "sh")
    follow(sweep, role, ADMIN_URL=app.url, APP_ROLE="postgres", DB_NAME=app.name,
           DB_HOST=f"{HOST}:{app.server.port}")
    follow(sweep, draft.replace(" init ", f" init {options} "))
    catalog = json.loads((sweep.folder / "draft.json").read_text())
    for target in catalog["stores"]["app"]["targets"]:
        target.pop("review", None)
    catalog["stores"]["app"]["targets"] += more_targets
    (sweep.folder / "draft.json").write_text(json.dumps(catalog))

    assert sorted(re.findall(r"^user\t(\d+)$", follow(sweep, look), re.M)) == ["7", "8"]
    assert "verified" in follow(sweep, schedule)


@pytest.mark.parametrize("soft", [False, True], ids=["deleted", "discarded"])
def test_rails(sweep, app, soft):
    app.execute((Path(__file__).parent / "schemas/rails.sql").read_text())
    app.execute(("UPDATE users SET discarded_at = now()" if soft else "DELETE FROM users")
                + " WHERE id IN (7, 8)")

    set_up(sweep, app, advice(r"Add `(--where '.*?')`") * soft)

    assert app.values("posts", "user_id") == app.values("taggings", "post_id") == KEPT
    assert app.count("notifications", "recipient_type = 'User'") == len(KEPT)
    assert app.count("notifications", "recipient_type = 'Team'") == 100
    assert app.count("users", "email LIKE 'user%@example.org'") == len(KEPT)


def test_django(sweep, app):
    """Django's own migrations make the tables. Its foreign keys leave no orphans, so the two that
    are added have none, as with db_constraint=False and with a generic one."""
    (sweep.folder / "site_settings.py").write_text(f"""
SECRET_KEY = "test"
INSTALLED_APPS = [f"django.contrib.{{app}}" for app in "admin auth contenttypes sessions".split()]
DATABASES = {{"default": {{"ENGINE": "django.db.backends.postgresql", "NAME": "{app.name}",
                          "USER": "postgres", "HOST": "{HOST}", "PORT": {app.server.port}}}}}""")
    subprocess.run([sys.executable, "-B", "-m", "django", "migrate", "--skip-checks", "-v0",
                    "--settings=site_settings"], cwd=sweep.folder, check=True)
    app.execute("""
        INSERT INTO auth_user
        SELECT n, '!', NULL, false, 'user' || n, '', '', '', false, n <> 9, now()
        FROM generate_series(1, 100) n;
        CREATE TABLE shop_basket AS SELECT id, id AS user_id FROM auth_user;
        CREATE TABLE shop_flag AS SELECT t.id AS content_type_id, u.id AS object_id
        FROM auth_user u, django_content_type t WHERE model IN ('user', 'group');
        DELETE FROM auth_user WHERE id IN (7, 8)""")

    set_up(sweep, app, more_targets=[{"table": "shop_flag", "column": "object_id",
                                      "where": advice(r'`"where": "(.*?)"`')}])

    assert app.values("shop_basket", "user_id") == KEPT
    assert app.count("shop_flag") == 100 + len(KEPT)
