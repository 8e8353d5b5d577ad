"""What `init` and `discover` propose, and the nightly warning about what the catalog misses."""
import json
import random

import pytest

from support import d1, rest
from support.basic_setup import GONE, LIVING
from support.drafts import accepted, proposed, via
from support.keys import uuids

FEW = LIVING[:20]


@pytest.fixture
def accounts(sweep):
    database = sweep.sqlite("accounts").create("profiles", "id text PRIMARY KEY", LIVING)
    sweep.subject(database.truth())
    return database


@pytest.fixture
def app(sweep, accounts):
    database = sweep.sqlite("app")
    sweep.store("app", database.store())
    return database


def test_keys_are_found_by_name_and_value_and_children_to_any_depth(sweep, accounts, database):
    database.create("posts", "id integer PRIMARY KEY, profile_id {uuid}", list(enumerate(FEW)))
    database.create("files", "id integer PRIMARY KEY, post integer NOT NULL REFERENCES posts (id)")
    database.create("crops", "file_id integer")
    database.create("pins", "post integer REFERENCES posts (id) ON DELETE SET NULL")
    database.create("visits", "who {uuid}, trace {uuid}", list(zip(FEW, uuids(20, "traces"))))
    database.execute("CREATE VIEW recent AS SELECT * FROM posts")
    sweep.store("app", database.store())
    result = sweep.command("discover")
    assert proposed(result) == {
        "posts.profile_id": {}, "visits.who": {}, "files.post": via("posts"),
        "crops.file_id": via("files"), "pins.post": via("posts", action="unlink")}
    assert all(target["note"] for target in result.json["stores"]["app"]["targets"])
    assert not any(key in result.output for key in FEW)
    assert not sweep.ledger_path.exists()


def test_what_the_user_wrote_is_kept_and_a_second_pass_adds_nothing(sweep, app):
    for table in ("orders", "logs", "likes"):
        app.create(table, "id integer PRIMARY KEY, profile_id text", list(enumerate(FEW)))
    app.create("order_lines", "order_id integer NOT NULL REFERENCES orders (id)")
    mine = {"table": "ORDERS", "column": "profile_id", "note": "naïve", "where": "id > 0"}
    sweep.store("app", {"type": "sqlite", "path": "app.db", "targets": [mine],
                        "ignore": [{"table": "logs", "reason": "rotated daily"}]})
    numbers = sweep.sqlite("numbers").create("numbers", "id integer", [2**40])
    sweep.subject(numbers.truth("numbers"), "number", "integer", keep=[2**63 - 1])
    mine["subject"] = "profile"
    sweep.day_starts = None
    before = json.loads(json.dumps(sweep.catalog))
    result = sweep.command("discover")
    assert proposed(result)["order_lines.order_id"] == via("ORDERS")
    after = json.loads(result.stdout)
    del after["stores"]["app"]["targets"][1:]
    assert after == before
    sweep.catalog = result.stdout
    assert sweep.command("discover").stdout == result.stdout


def test_a_column_that_only_looks_like_a_key_is_not_made_a_target(sweep, app):
    app.create("payments", "customer_id text", [f"cus_{n}" for n in range(9)])
    app.create("books", "author_id text", uuids(9, "authors"))
    app.create("events", "about text", FEW[:3] + uuids(20, "things"))
    result = sweep.command("discover")
    assert proposed(result) == {}
    assert set(proposed(result, "ignore")) == {"payments.customer_id", "books.author_id"}
    assert 'left out "app.events.about"' in result.stderr


def test_an_integer_that_matches_by_value_alone_is_not_made_a_target(sweep):
    app = sweep.sqlite("app").create("users", "id integer PRIMARY KEY", range(1, 30))
    app.create("lines", "who integer, quantity integer", [(n, n) for n in range(1, 20)])
    result = sweep.command("init", "app.db")
    assert proposed(result) == {}
    assert list(proposed(result, "ignore")) == ["lines.who"]
    assert "proves little" in result.stderr


def test_a_mention_or_a_living_account_is_never_proposed_for_deletion(sweep, accounts):
    accounts.execute("ALTER TABLE profiles ADD referrer text REFERENCES profiles (id)")
    accounts.create("tickets", "profile_id text, assignee_id text, closed_by text NOT NULL",
                    [(key, key, key) for key in FEW])
    sweep.store("app", accounts.store())
    result = sweep.command("discover")
    assert proposed(result) == {
        "profiles.referrer": {"action": "unlink"}, "tickets.profile_id": {},
        "tickets.assignee_id": {"action": "unlink"},
        "tickets.closed_by": {"action": "anonymize", "review": True,
                              "set": {"closed_by": "00000000-0000-0000-0000-000000000000"}}}


def test_a_copy_of_the_accounts_loses_rows_only_by_its_own_key(sweep, app):
    app.create("profiles", "id text PRIMARY KEY, created_by text", list(zip(FEW, FEW[::-1])))
    assert proposed(sweep.command("discover")) == {
        "profiles.id": {}, "profiles.created_by": {"action": "unlink"}}


def test_a_polymorphic_column_gets_a_condition_for_each_kind_or_parent(sweep, app):
    teams = sweep.sqlite("teams").create("teams", "id text", ["red"])
    sweep.subject(teams.truth("teams"), "team", "text")
    app.create("hooks", "id integer PRIMARY KEY, owner_id text, owner_type text",
               [(1, FEW[0], "App\\Models\\Profile"), (2, "red", "Team"), (3, "x", "Robot")])
    app.create("tags", "item_id integer, item_type text", [(1, "Hook"), (1, "Robot")])
    app.create("drafts", "owner_id text, owner_type integer", [(FEW[0], 1)])
    result = sweep.command("discover").expect(0)
    assert sorted((target["table"], target.get("subject", ""), target["where"])
                  for target in result.json["stores"]["app"]["targets"]) == [
        ("hooks", "profile", "\"owner_type\" = 'App\\Models\\Profile'"),
        ("hooks", "team", "\"owner_type\" = 'Team'"), ("tags", "", "\"item_type\" = 'Hook'")]
    assert 'left out "app.drafts.owner_id"' in result.stderr


def test_a_cycle_of_foreign_keys_is_broken_at_the_link_that_points_back(sweep, app):
    app.execute("""
        CREATE TABLE albums (id integer PRIMARY KEY, profile_id text, cover REFERENCES photos);
        CREATE TABLE photos (id integer PRIMARY KEY, album integer NOT NULL REFERENCES albums);""")
    app.insert("albums", [(1, GONE[0], None), (2, LIVING[0], None)])
    app.execute("INSERT INTO photos VALUES (1, 1), (2, 2); UPDATE albums SET cover = id")
    result = sweep.command("discover")
    assert proposed(result)["photos.album"] == via("albums")
    assert proposed(result)["albums.cover"]["action"] == "unlink"
    sweep.catalog = accepted(result.json)
    sweep.command("check").expect(0)
    sweep.run().expect(0, state="verified", rows=2)


@pytest.mark.parametrize("seed", range(12))
def test_any_tangle_of_tables_gives_a_catalog_that_spares_the_living(sweep, app, seed):
    chance = random.Random(seed)
    owned = [0, *chance.sample(range(1, 8), 2)]
    for table in range(8):
        links = [f"link{n} integer {chance.choice(['', 'NOT NULL'])} REFERENCES t{parent} (id) "
                 + chance.choice(["", "ON DELETE CASCADE", "ON DELETE NO ACTION"])
                 for n, parent in enumerate(chance.sample(range(8), 2))]
        owner = "profile_id" if table in owned else "remark"
        app.create(f"t{table}", ", ".join(["id integer PRIMARY KEY", f"{owner} text", *links]))
    keys = [GONE[0], *FEW[:4]]
    app.execute("PRAGMA foreign_keys = OFF;" + "".join(
        f"INSERT INTO t{table} VALUES ({n}, '{key if table in owned else ''}', {n}, {n});"
        for table in range(8) for n, key in enumerate(keys)))
    sweep.catalog = sweep.command("discover").expect(0).stdout
    assert sweep.command("discover").stdout == sweep.catalog
    sweep.catalog = accepted(json.loads(sweep.catalog))
    sweep.command("check").expect(0)
    sweep.run().expect(0, state="verified", warnings=[])
    assert all(app.count(f"t{table}", "id > 0") == 4 for table in range(8))
    assert all(app.count(f"t{table}", "id = 0") == 0 for table in owned)
    assert app.rows("PRAGMA foreign_key_check") == []


def test_tables_of_other_schemas_are_named_with_them(sweep, accounts, new_database):
    database = new_database("postgres")
    database.execute('CREATE SCHEMA "Old"')
    database.create('"Old".carts', "id integer PRIMARY KEY, profile_id uuid", list(enumerate(FEW)))
    database.create("items", 'cart integer NOT NULL REFERENCES "Old".carts')
    sweep.store("app", database.store())
    result = sweep.command("discover")
    assert proposed(result) == {"carts.profile_id": {"schema": "Old"}, "items.cart": {
        "via": {"schema": "Old", "table": "carts", "column": "id"}, "dangling": "warn"}}
    sweep.catalog = result.stdout
    assert 'ON "Old"."carts" ("profile_id");' in sweep.command("check").expect(0).stdout


def test_secrets_and_prose_are_not_sent_to_the_truth(sweep, supabase, new_proxy):
    supabase.with_profiles(["ann", "bob"], "text")
    spy = new_proxy(supabase.url)
    app = sweep.sqlite("app").create("logins", "who text, resetToken text, bio text",
                                     [("ann", "hunter2", "keeps ferrets")])
    sweep.subject(supabase.truth(url=spy.url), key="text").store("app", app.store())
    assert proposed(sweep.command("discover")) == {"logins.who": {}}
    sent = " ".join(request.path for request in spy.requests)
    assert "ann" in sent and "hunter2" not in sent and "ferrets" not in sent


def test_discover_prints_no_catalog_if_a_store_cannot_be_read(sweep, app):
    app.path.unlink()
    result = sweep.command("discover").expect(1)
    assert result.stdout == "" and 'store "app"' in result.stderr


def test_a_run_warns_of_a_new_table_and_leaves_it_alone(sweep, accounts, database):
    database.create("posts", "id integer PRIMARY KEY, profile_id {uuid}", list(enumerate(FEW)))
    for table in ("newsletter", "logs"):
        database.create(table, "profile_id {uuid}", GONE)
    database.create("files", "post integer REFERENCES posts (id)")
    sweep.store("app", database.store("posts", ignore=[{"table": "logs", "reason": "rotated"}]))
    warnings = sweep.run().expect(0, state="verified", rows=0).json["warnings"]
    assert sorted(text.split('"')[1] for text in warnings) == [
        "app.files.post", "app.newsletter.profile_id"]
    assert database.count("newsletter") == len(GONE)


@pytest.mark.parametrize("column, ids, key", [
    ("text", FEW, "uuid"), ("integer", [1, 2], "integer"), ("text", ["007", "7"], "text")])
def test_init_finds_the_truths_table_and_the_type_of_its_keys(sweep, column, ids, key):
    path = sweep.sqlite("my shop").create("Customers", f"ref {column} PRIMARY KEY", ids).path
    catalog = sweep.command("init", "my shop.db").expect(0).json
    assert catalog["subjects"] == {"customer": {"key": key, "truth": {
        "type": "sqlite", "path": str(path), "table": "Customers", "column": "ref"}}}
    assert list(catalog["stores"]) == ["my shop"]


def test_init_points_out_accounts_that_are_only_marked_as_deleted(sweep):
    sweep.sqlite("app").create("users", "id integer, deletedAt text", [(1, None)])
    assert "--where" in sweep.command("init", "app.db").expect(0).stderr
    result = sweep.command("init", "app.db", "--where", "deletedAt IS NULL", "--ledger", "/l.db")
    assert result.stderr == "" and result.json["ledger"]["path"] == "/l.db"


def test_init_takes_supabase_and_d1_and_prints_no_credential(sweep, supabase, new_database):
    supabase.with_profiles(LIVING)
    edge = new_database("d1").create("likes", "profile_id text", FEW + GONE).connection
    shop = new_database("postgres").create("carts", "profile_id uuid", FEW + GONE)
    url = shop.url_for("postgres", "open-sesame")
    sweep.environment.update(KEY=rest.SECRET_KEY, CLOUDFLARE_API_TOKEN=d1.TOKEN)
    result = sweep.command(
        "init", "--truth", supabase.url, "--table", "profiles", "--token-env", "KEY",
        "--d1-url", edge["url"], f"edge=d1:{edge['account']}/{edge['database']}", f"shop={url}")
    assert not any(secret in result.output for secret in (rest.SECRET_KEY, d1.TOKEN, "sesame"))
    assert "$SHOP_URL" in result.expect(0).stderr
    sweep.catalog = result.stdout
    sweep.run(env={"SHOP_URL": url}).expect(0, state="verified", rows=2 * len(GONE))


def test_init_reads_a_url_from_a_variable_or_a_file(sweep, new_database):
    url = new_database("postgres").create("users", "id bigint PRIMARY KEY", [1]).url
    (sweep.folder / "db.url").write_text(url + "\n")
    stores = sweep.command("init", "a=env:DB", "b=file:db.url", env={"DB": url}).json["stores"]
    assert [store["url"] for store in stores.values()] == [
        {"env": "DB"}, {"file": str(sweep.folder / "db.url")}]


@pytest.mark.parametrize("words, cause", [
    (["lost.db"], "No such file"), (["app.db"], "--table"), (["app.db", "app.db"], "NAME=DATABASE"),
    (["app.db", "--table", "empty"], "shows no row"), (["mysql://a:b@db/x"], "must start with"),
    (["d1:abc"], "d1:ACCOUNT/DATABASE"), (["env:UNSET"], "UNSET"),
    (["app.db", "--table", "empty", "--key", "guid"], 'Did you mean "uuid"')])
def test_init_names_what_it_cannot_work_out(sweep, words, cause):
    sweep.sqlite("app").create("empty", "id text")
    result = sweep.command("init", *words).expect(2)
    assert result.stdout == "" and cause in result.stderr
