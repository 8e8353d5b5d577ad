"""Servers that Debian lacks, installed from conda-forge once for all checkouts."""
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

VERSIONS = {"seaweedfs": "4.18", "meilisearch": "1.5.1", "trino-server": "434"}


def prefix(package):
    """Installs the package into the user's cache, unless it is there, and gives its folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "orphan-sweep"
    folder = cache / f"{package}-{VERSIONS[package]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            if not shutil.which("micromamba"):
                sys.exit(f"micromamba is needed to install {package}. `make test` runs without it.")
            print(f"Installing {package} in {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder,
                            "--channel", "conda-forge", f"{package}={VERSIONS[package]}"],
                           check=True)
            (folder / "complete").touch()
    return folder


if __name__ == "__main__":
    for name in VERSIONS:
        prefix(name)
