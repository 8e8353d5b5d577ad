"""The commands and catalogs that the documents show."""
import re
import subprocess

from . import ROOT
from .sweep import BINARY

[SCHEDULED] = re.findall(r"^ExecStart=(.*)", (ROOT / "cron/orphan-sweep.service").read_text(), re.M)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def relocated(sweep, text):
    """A page's text for the Debian package, without it: in the test's folder, as this user."""
    for old, new in [("sudo -u orphan-sweep ", ""), ("sudo ", ""), ("-g orphan-sweep", ""),
                     ("systemctl start orphan-sweep.service", SCHEDULED),
                     ("/usr/share/orphan-sweep", str(ROOT / "sql")),
                     ("/etc/orphan-sweep", str(sweep.folder)),
                     ("/var/lib/orphan-sweep", str(sweep.folder))]:
        text = text.replace(old, new)
    return text


def follow(sweep, commands, **variables):
    """Runs a block of a page, and gives what it printed."""
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", relocated(sweep, commands)], cwd=sweep.folder, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env={**sweep.environment, **variables,
             "PATH": f"{BINARY.parent}:{sweep.environment['PATH']}"})
    assert result.returncode == 0, result.stdout
    return result.stdout
