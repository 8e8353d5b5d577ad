"""The metrics file, its alert rules, the webhook, and what none of them may hold."""
import json
import os
import re
import subprocess
from collections import defaultdict

import pytest

from support import ROOT, proxy
from support.basic_setup import GONE, LIVING, confirms
from support.keys import uuids
from support.ledger import SECRET, contents
from support.rest import SECRET_KEY
from support.server import program

RULES = ROOT / "cron/orphan-sweep.rules.yml"
HOOK_PATH = "/services/T0/hook-secret-91c4e7?key=query-secret-77aa"


@pytest.fixture
def metrics(sweep):
    """metrics() checks the file with promtool, and gives {name: {other labels' values: value}}."""
    sweep.catalog["metrics_file"] = "sweep.prom"

    def read():
        text = (sweep.folder / "sweep.prom").read_text()
        subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)
        found = defaultdict(dict)
        for name, labels, value in re.findall(r"^orphan_sweep_(\w+)\{(.*)\} (\d+)$", text, re.M):
            series = tuple(map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', labels)))[1:]
            assert series not in found[name]
            found[name][series] = int(value)
        return {name: series.get((), series) for name, series in found.items()}
    return read


@pytest.fixture
def hook(sweep, new_proxy):
    server = new_proxy()
    sweep.catalog["notify"] = {"url": server.url + HOOK_PATH, "retries": 1}
    return server


def firing(sweep, at):
    """The alerts that Prometheus raises on the metrics file, `at` seconds after 1970."""
    samples = re.findall(r"^(\w+\{.*\}) (\d+)$", (sweep.folder / "sweep.prom").read_text(), re.M)
    # promtool's clock starts at 0, so the file's timestamps are moved instead.
    series = [{"series": name, "values": str(int(value) - at * ("timestamp" in name))}
              for name, value in samples]
    test = {"rule_files": [str(RULES)], "tests": [{
        "interval": "1m", "input_series": series,
        "promql_expr_test": [{"expr": 'ALERTS{alertstate="firing"}', "exp_samples": []}]}]}
    (sweep.folder / "rules-test.yml").write_text(json.dumps(test))
    result = subprocess.run([program("promtool"), "test", "rules", "rules-test.yml"], text=True,
                            cwd=sweep.folder, capture_output=True)
    alerts = set(re.findall(r'alertname="OrphanSweep(\w+)"', result.stdout + result.stderr))
    assert bool(alerts) == bool(result.returncode), result
    return alerts


def test_the_metrics_tell_the_last_run_and_survive_a_retry(sweep, setup, ledger, metrics):
    sweep.run("--dry-run").expect(0)
    assert not (sweep.folder / "sweep.prom").exists()
    sweep.run(at="2027-01-01 04:00").expect(0)

    first = metrics()

    assert first["last_verified_timestamp_seconds"] == pytest.approx(1798776000, abs=60)
    assert (first["last_run_rows"], first["quarter_orphan_subjects"]) == (5, 5)
    assert first["target_keys"] == {("app", "activity", "profile_id", "delete"): 205}
    with (sweep.folder / "sweep.prom").open() as reader:
        sweep.run(at="2027-01-01 05:00").expect(0, state="skipped")
        assert metrics() == first
        assert (sweep.folder / "sweep.prom").stat().st_ino != os.fstat(reader.fileno()).st_ino
    assert [path.stat().st_mode & 0o777 for path in sweep.folder.glob("sweep.prom*")] == [0o644]


def test_the_rules_fire_on_the_metrics_of_real_runs(sweep, setup, metrics):
    setup.profile["guard"] = {"max_share": 1}
    for day in "03-30", "03-31":
        sweep.run(at=f"2027-{day} 04:00").expect(0)
    verified = metrics()["last_verified_timestamp_seconds"]
    assert firing(sweep, verified + 25 * 3600) == set()
    assert firing(sweep, verified + 27 * 3600) == {"NotVerified"}

    setup.app.insert("activity", uuids(20, "leak"))
    setup.app.create("forgotten", "profile_id text", LIVING)
    sweep.run("--hold", at="2027-04-01 04:00").expect(3)
    assert firing(sweep, verified + 25 * 3600) == {"Blocked", "UncataloguedTable"}

    setup.app.execute("DROP TABLE forgotten; ALTER TABLE activity RENAME TO renamed")
    sweep.command("erase", GONE[0], at="2027-04-01 05:00").expect(1)
    setup.app.execute("ALTER TABLE renamed RENAME TO activity")
    sweep.command("erase", "--after", "30d", GONE[1], at="2027-04-01 05:00").expect(0)
    sweep.run(at="2027-04-02 04:00").expect(0)
    assert metrics()["target_rising"] == {("app", "activity", "profile_id", ""): 1}
    assert firing(sweep, verified + 48 * 3600) == {"Rising", "RequestFailed"}
    assert "RequestOld" in firing(sweep, verified + 23 * 86400)


def test_names_stay_labels_and_twin_targets_share_a_series(sweep, setup, metrics):
    setup.store["owner"] = 'a"} 1\n\\b'
    setup.app.create("posts", "profile_id text, draft integer",
                     [(key, draft) for key in LIVING + GONE for draft in (0, 1)])
    setup.store["targets"] += [{"table": "posts", "column": "profile_id", "where": f"draft = {n}"}
                               for n in (0, 1)]
    sweep.run().expect(0)

    found = metrics()

    assert found["store_failed"] == {("app", setup.store["owner"]): 0}
    assert found["target_rows"]["app", "posts", "profile_id", "delete"] == 10


def test_metrics_that_cannot_be_written_are_a_warning(sweep, setup):
    sweep.catalog["metrics_file"] = "no/such/folder/sweep.prom"

    [warning] = sweep.run().expect(0, state="verified").json["warnings"]

    assert "metrics" in warning and "No such file" in warning


def test_only_real_runs_that_need_attention_are_posted(sweep, setup, hook):
    sweep.run("--dry-run", "--hold").expect(3)
    held = sweep.run("--hold", "--show-keys").expect(3).json
    sweep.run().expect(0)
    sweep.run().expect(0)

    [request] = hook.requests
    posted = request.json()
    assert (request.method, request.path) == ("POST", HOOK_PATH)
    assert request.headers["content-type"] == "application/json"
    assert all(posted[name] == held[name] for name in ("run", "state", "rows", "targets"))
    assert f"--approve {held['run']}" in posted["text"]
    # Slack would take `blocks` for its layout, and refuse the message.
    assert posted["blocked_by"] == held["blocks"] and not {"blocks", "orphans"} & set(posted)


def test_one_failing_store_is_told_from_everything_down(sweep, setup, hook):
    setup.store["owner"] = "growth team"
    setup.add_store("other", owner="<!channel> & ops").path.unlink()
    sweep.run().expect(1, state="partial")
    setup.app.path.rename(sweep.folder / "away.db")
    sweep.run("--force").expect(1, state="failed")
    (sweep.folder / "away.db").rename(setup.app.path)
    setup.accounts.path.unlink()
    sweep.run("--force").expect(1, state="failed")

    one, everything, no_truth = (request.json() for request in hook.requests)

    assert (one["scope"], one["owners"]) == ("some_stores", ["<!channel> & ops"])
    assert "1 of 2 stores: other failed (&lt;!channel&gt; &amp; ops)" in one["text"]
    assert everything["scope"] == "all_stores" and "All 2 stores failed" in everything["text"]
    assert everything["owners"] == ["growth team", "<!channel> & ops"]
    assert (no_truth["scope"], no_truth["owners"]) == ("all_stores", ["<!channel> & ops"])
    assert "The truth is the cause for 1 of 2 stores" in no_truth["text"]


def test_a_ledger_out_of_reach_is_posted_too(sweep, setup, hook, metrics):
    sweep.catalog["ledger"]["path"] = "no/such/folder/ledger.db"

    sweep.run().expect(1, state="failed")

    assert "ledger" in hook.requests[0].json()["text"]
    assert not (sweep.folder / "sweep.prom").exists()


@pytest.mark.parametrize("fault, attempts", [(proxy.status(503), 2), (proxy.hang_up(), 2),
                                             (proxy.status(404), 1)])
def test_a_failed_notification_is_a_warning(sweep, setup, hook, fault, attempts):
    hook.inject(fault)

    [warning] = sweep.run("--hold").expect(3, state="blocked").json["warnings"]

    assert "notification" in warning and len(hook.requests) == attempts


def test_no_key_or_credential_gets_out_though_servers_quote_them(sweep, setup, api, ledger, hook,
                                                                 metrics, new_database, new_proxy):
    def quoting(code, shape):
        return lambda request: proxy.status(
            code, shape(f"{request.text} {request.headers} {GONE}"))(request)

    def record(*words):
        outputs.append(sweep.command("-v", *words).output)
        outputs.append((sweep.folder / "sweep.prom").read_text())

    password, outputs = "postgres-password-3e71", []
    postgres = new_database("postgres").create("activity", "profile_id uuid", LIVING + GONE)
    postgres.execute("CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                     "RAISE WARNING '%', OLD; RAISE '%', OLD USING DETAIL = OLD; END $$; "
                     "CREATE TRIGGER no BEFORE DELETE ON activity FOR EACH ROW EXECUTE "
                     "FUNCTION no()")
    setup.app.execute("CREATE TRIGGER no BEFORE DELETE ON activity "
                      f"BEGIN SELECT RAISE(ABORT, '{GONE[0]}'); END")
    d1 = new_database("d1").create("activity", "profile_id text", LIVING + GONE)
    cloudflare = new_proxy(d1.connection["url"])
    sweep.store("postgres", postgres.store("activity", url=postgres.url_for("postgres", password)))
    sweep.store("d1", d1.store("activity", url=cloudflare.url, retries=0))
    hook.inject(quoting(400, str))

    api.inject(quoting(400, lambda words: dict.fromkeys(("code", "message", "hint"), words)),
               skip=2)
    record("run")
    record("erase", GONE[1])
    api.heal()
    cloudflare.inject(quoting(400, lambda words: {"success": False, "errors": [
        {"code": 7500, "message": words}]}), lambda request: "DELETE" in request.text)
    record("run", "--json")
    record("erase", "--json", GONE[0])
    for item in (shown := sweep.command("status", "--json").json)["runs"] + shown["requests"]:
        record("status", item.get("run") or item["request"], "--json")
    assert postgres.count("activity") == d1.count("activity") == setup.app.count("activity") == 205

    cloudflare.heal()
    postgres.execute("DROP TRIGGER no ON activity")
    setup.app.execute("DROP TRIGGER no")
    record("run")
    record("erase", *GONE[:2])
    for words in ["status"], ["audit"], *(["report", "--format", form]
                                          for form in ("text", "json", "csv", "html")):
        record(*words)

    assert setup.swept() and len(hook.requests) == 4
    everything = b"".join(["".join(outputs).encode(), contents(ledger),
                           *(request.body for request in hook.requests)])
    secrets = [SECRET, SECRET_KEY, password, d1.connection["token"], "hook-secret", "query-secret"]
    for key in GONE + LIVING:
        secrets += [key, key.replace("-", ""), key.upper()]
        assert bytes.fromhex(key.replace("-", "")) not in everything
    assert [secret for secret in secrets if secret.encode() in everything] == []


@pytest.mark.parametrize("when", ["from the start", "at the confirmation", "emptied", "changed"])
def test_trouble_with_the_truth_blames_no_stores_owner(sweep, setup, api, hook, metrics, when):
    setup.store["owner"] = "growth team"
    setup.add_store("other", owner="ops team")
    if when == "emptied":
        setup.accounts.execute("DELETE FROM profiles")
    elif when == "changed":
        sweep.run().expect(0)
        setup.app.insert("activity", GONE)
        setup.profile["truth"]["filter"] = "id=not.is.null"
    else:
        api.inject(proxy.status(400), confirms if when != "from the start" else lambda _: True)

    assert sweep.run("--force").status in (1, 3)
    assert sweep.command("erase", GONE[0]).status in (1, 3)

    posted = hook.requests[0].json()
    assert (posted["cause"], posted["owners"], posted["scope"]) == ("truth", [], "all_stores")
    assert "The truth is the cause for 2 of 2" in posted["text"] and "team" not in posted["text"]
    shown = sweep.command("status", "--json").json
    assert "truth" in shown["attention"][0]["problem"] and "team" not in json.dumps(shown)
    assert [request["owners"] for request in shown["requests"]] == [[]]
    assert set(metrics()["store_failed"].values()) == {0}
