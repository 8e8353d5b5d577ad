"""Running as a container does: as process 1, with no name, no home and nothing to write to."""
import base64
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from support import ROOT, conda
from support.basic_setup import GONE, LIVING
from support.kubernetes import ApiServer, Etcd
from support.ledger import SECRET
from support.pages import blocks
from support.people import PEOPLE
from support.server import program, wait_until

CRON_JOB = yaml.safe_load((ROOT / "cron/kubernetes.yaml").read_text())
POD = CRON_JOB["spec"]["jobTemplate"]["spec"]["template"]["spec"]
WORKFLOW = ROOT / "cron/github-actions.yml"
[*_, STEP] = yaml.safe_load(WORKFLOW.read_text())["jobs"]["sweep"]["steps"]
CATALOG = (ROOT / "cron/container-catalog.json").read_text()
USER = POD["securityContext"]["runAsUser"]


def sandbox(*volumes):
    return [program("bwrap"), "--unshare-user", "--uid", USER, "--gid", USER, "--unshare-pid",
            "--as-pid-1", "--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc",
            "--chdir", "/", "--unsetenv", "HOME",
            *(word for volume in volumes for word in ("--bind", volume, volume))]


def send(running, number):
    """To the program, from outside, once it listens."""
    children = Path(f"/proc/{running.process.pid}/task/{running.process.pid}/children")
    status = Path("/proc", wait_until(children.read_text, "the program").strip(), "status")
    wait_until(lambda: int(re.search(r"SigCgt:\t(\w+)", status.read_text())[1], 16)
               & 1 << number - 1, "its handler")
    os.kill(int(status.parent.name), number)


@pytest.fixture
def app(new_database):
    database = new_database("postgres").create("users", "id integer PRIMARY KEY", PEOPLE)
    return database.create("notes", "user_id integer", range(1, 106))


@pytest.fixture
def monitor(new_proxy):
    return new_proxy()


@pytest.fixture
def secrets(sweep, app, new_database, monitor):
    """The shipped catalog, and what the workflow passes to it."""
    sweep.catalog = json.loads(CATALOG)
    values = {"DATABASE_URL": app.url, "LEDGER_URL": new_database("postgres").url,
              "LEDGER_SECRET": SECRET, "HEARTBEAT_URL": monitor.url}
    passed = re.findall(r"--env (\w+)", STEP["run"])
    assert sorted(passed) == sorted(STEP["env"]) == sorted({*re.findall(r'"env": "(\w+)', CATALOG)})
    return {name: values[name] for name in passed}


def test_the_shipped_catalog_sweeps_and_its_ledger_outlives_the_job(sweep, app, monitor, secrets):
    def job(*words):
        return sweep.command(*words, "--json", env=secrets, wrapper=sandbox())

    arguments = POD["containers"][0]["args"]
    assert shlex.split(STEP["run"])[-2:] == ["$IMAGE", *arguments]
    job("check").expect(0)
    job(*arguments).expect(0, state="verified", rows=5, warnings=[])
    assert app.values("notes", "user_id") == set(PEOPLE) and len(monitor.requests) == 1

    job(*arguments).expect(0, state="skipped")
    job("audit").expect(0)
    app.insert("users", [101])
    job("undo", 101).expect(0, rows=1)
    assert job("report").expect(0).stdout


def test_sigterm_ends_process_1_between_batches(sweep, app, monitor, secrets):
    sweep.catalog["stores"]["app"].update(batch_subjects=2, rest="10m")
    running = sweep.start("run", "--json", env=secrets, wrapper=sandbox())
    wait_until(lambda: app.count("notes") < 105, "the first batch")

    send(running, signal.SIGTERM)

    running.wait().expect(1, state="partial", rows=2)
    assert not monitor.requests
    del sweep.catalog["stores"]["app"]["rest"]
    sweep.run(env=secrets, wrapper=sandbox()).expect(0, state="verified", rows=3)


@pytest.mark.parametrize("command", ["check", "run"])
def test_process_1_can_be_ended_while_it_waits_for_a_server(sweep, setup, api, command):
    """A run takes the first signal as a request, and the second as an order."""
    def signal_until_ended(request):
        wait_until(lambda: running.process.poll() is not None or send(running, signal.SIGTERM),
                   "its end", seconds=20)

    api.inject(signal_until_ended, times=1)
    running = sweep.start(command, wrapper=sandbox(sweep.folder))

    assert running.wait().status == 128 + signal.SIGTERM and setup.untouched()


def test_sqlite_on_a_volume_needs_no_temporary_folder(sweep, setup):
    setup.app.execute("CREATE TABLE files (profile_id text, body blob);"
                      "CREATE TRIGGER noted AFTER DELETE ON files BEGIN SELECT 1; END;"
                      "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 4000) "
                      f"INSERT INTO files SELECT iif(i % 2, '{GONE[0]}', '{LIVING[0]}'), "
                      "randomblob(3000) FROM n")
    setup.store.update(vacuum=True, lock_budget="1m")
    setup.store["targets"].append({"table": "files", "column": "profile_id"})

    sweep.run(wrapper=sandbox(sweep.folder)).expect(0, state="verified", rows=2005, warnings=[])


def test_a_ledger_that_would_go_with_the_job_stops_it(sweep, setup, new_database):
    app = new_database("postgres").create("activity", "profile_id uuid", LIVING + GONE)
    sweep.store("app", app.store("activity"))

    result = sweep.run(wrapper=sandbox())

    assert result.status and "Read-only file system" in result.stderr
    assert app.count("activity") == len(LIVING + GONE)


def test_no_schedule_runs_it_as_root_or_lets_it_write(sweep):
    [container] = POD["containers"]
    words = " ".join(shlex.split(STEP["run"]))

    assert USER and f"\nUSER {USER}:{USER}\n" in (ROOT / "Containerfile").read_text()
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert f"--read-only --user {USER}:{USER}" in words and "/etc/orphan-sweep:ro" in words
    assert container["image"].endswith(":" + sweep.command("--version").stdout.split()[1])


@pytest.mark.extra
def test_actionlint_accepts_the_workflow():
    subprocess.run([conda.prefix("actionlint") / "bin/actionlint", WORKFLOW], check=True)


@pytest.mark.extra
def test_kubernetes_accepts_the_pages_commands_under_its_strictest_policy(tmp_path, secrets):
    [commands] = [text for text in blocks(ROOT / "docs/containers.md", "sh") if "kubectl" in text]
    shutil.copytree(ROOT / "cron", tmp_path / "cron")
    (tmp_path / "catalog.json").write_text(CATALOG)
    (tmp_path / "secrets.env").write_text("".join(f"{k}={v}\n" for k, v in secrets.items()))

    with Etcd() as etcd, ApiServer(etcd) as server:
        policy = "kubectl label namespace default pod-security.kubernetes.io/warn=restricted"
        result = server.shell(f"{policy}\n{commands}", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        [container] = POD["containers"]
        secret, catalog = json.loads(server.shell(
            f"kubectl get -o json secret/{container['envFrom'][0]['secretRef']['name']} "
            f"configmap/{POD['volumes'][0]['configMap']['name']}").stdout)["items"]

    assert {k: base64.b64decode(v).decode() for k, v in secret["data"].items()} == secrets
    assert catalog["data"] == {"catalog.json": CATALOG}
