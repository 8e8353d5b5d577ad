"""The commands and catalogs that the documents show."""
import re
import subprocess

from . import ROOT
from .sweep import BINARY


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def follow(sweep, commands, **variables):
    """Runs commands for the Debian package without it: in the test's folder, as this user."""
    for old, new in [("sudo -u orphan-sweep ", ""), ("sudo ", ""), ("-g orphan-sweep", ""),
                     ("/usr/share/orphan-sweep", str(ROOT / "sql")),
                     ("/etc/orphan-sweep", str(sweep.folder)),
                     ("/var/lib/orphan-sweep", str(sweep.folder))]:
        commands = commands.replace(old, new)
    return subprocess.run(["sh", "-ec", commands], cwd=sweep.folder, text=True, capture_output=True,
                          env={**sweep.environment, **variables,
                               "PATH": f"{BINARY.parent}:{sweep.environment['PATH']}"})
