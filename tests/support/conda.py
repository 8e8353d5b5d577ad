"""Programs and libraries that Debian lacks, installed from conda-forge once for all checkouts.

As a program it installs the environments that it is given, or all, and prints their folders.
"""
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ENVIRONMENTS = {
    "seaweedfs": ["seaweedfs=4.18"],
    "meilisearch": ["meilisearch=1.5.1"],
    "trino-server": ["trino-server=434"],
    "newest-libraries": ["libcurl=8.23.0", "libsqlite=3.54.1", "libpq=18.6"],
    "oldest-postgres": ["postgresql=13.23"],
    "newest-postgres": ["postgresql=18.6"],
    "too-old-postgres": ["postgresql=12.3"],
    "actionlint": ["actionlint=1.7.12"],
    "kubernetes": ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"],
}


def cache():
    """Under root, servers run as other users, who cannot enter its home."""
    usual = "/var/cache" if os.geteuid() == 0 else Path.home() / ".cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or usual) / "orphan-sweep"


def prefix(name):
    """Installs the environment, unless it is there, and gives its folder."""
    packages = ENVIRONMENTS[name]
    folder = cache() / "-".join(packages).replace("=", "-")
    cache().mkdir(parents=True, exist_ok=True)
    with (cache() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            if not shutil.which("micromamba"):
                sys.exit(f"micromamba is needed to install {name}. `make test` runs without it.")
            print(f"Installing {name} in {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", folder,
                            "--channel", "conda-forge", *packages], check=True, stdout=sys.stderr)
            (folder / "complete").touch()
    return folder


if __name__ == "__main__":
    for environment in sys.argv[1:] or ENVIRONMENTS:
        print(prefix(environment))
