"""`make install`, `make uninstall`, and plain `make` without its libraries."""
import os
import subprocess

from support import ROOT
from support.sweep import BINARY


def make(*words):
    return subprocess.run(["make", "-C", ROOT, *words], env={"PATH": os.environ["PATH"]},
                          capture_output=True, text=True)


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_install_stays_under_destdir_and_prefix_and_uninstall_undoes_it(sweep, setup):
    stage = sweep.folder / "a stage"
    settings = ["--old-file=all", f"BUILD={BINARY.parent}", f"DESTDIR={stage}", "PREFIX=/opt/x"]
    make("install", *settings).check_returncode()
    assert files(stage) >= {f"opt/x/{name}" for name in (
        "bin/orphan-sweep", "share/man/man1/orphan-sweep.1",
        "share/man/man5/orphan-sweep-catalog.5",
        "share/bash-completion/completions/orphan-sweep", "share/orphan-sweep/catalog.schema.json",
        "share/orphan-sweep/supabase/live_profiles.sql",
        "share/doc/orphan-sweep/examples/catalog.json")}
    sweep.write_catalog()
    subprocess.run([stage / "opt/x/bin/orphan-sweep", "run"], cwd="/", env=sweep.environment,
                   check=True)
    assert setup.swept()
    (stage / "opt/x/bin/other").touch()
    make("uninstall", *settings).check_returncode()
    assert files(stage) == {"opt/x/bin/other"}


def test_plain_make_names_the_missing_packages(tmp_path):
    result = make(f"BUILD={tmp_path}", "PKG_CONFIG=false")
    assert result.returncode and "apt-get install libsqlite3-dev" in result.stderr


def test_the_package_has_the_programs_version(sweep):
    version = sweep.command("--version").stdout.split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"orphan-sweep ({version})")
