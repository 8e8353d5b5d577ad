"""Servers written for Node.js, whose packages are installed once for all checkouts."""
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .server import Server, program

SOURCES = Path(__file__).parent / "node"


def node_modules():
    """Installs the locked packages into the user's cache, unless they are there."""
    digest = hashlib.sha256((SOURCES / "package-lock.json").read_bytes()).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "orphan-sweep" / f"node-{digest[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"Installing the test servers' npm packages in {folder}", file=sys.stderr)
            for name in "package.json", "package-lock.json":
                shutil.copy(SOURCES / name, folder)
            subprocess.run([program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund",
                            "--loglevel=error"], cwd=folder, check=True)
            (folder / "complete").touch()
    return folder / "node_modules"


class NodeServer(Server):
    """Runs in a folder that holds the scripts of node/ beside their packages."""

    def __init__(self):
        super().__init__()
        for script in SOURCES.glob("*.mjs"):
            shutil.copy(script, self.folder)
        (self.folder / "node_modules").symlink_to(node_modules())


if __name__ == "__main__":
    node_modules()
