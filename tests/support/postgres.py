"""A throwaway PostgreSQL cluster, its databases, and PgBouncer in front of it."""
import itertools
import os
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest

from . import conda
from .database import Database
from .server import HOST, Server, program

VERSION = os.environ.get("POSTGRES")


def postgres_program(name, version=VERSION):
    """A server program of one of conda.py's PostgreSQL versions, or else of this system's."""
    if version:
        return str(conda.prefix(f"{version}-postgres") / "bin" / name)
    paths = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"),
                   key=lambda path: float(path.parts[-3]))
    return str(paths[-1]) if paths else program(name)


class Postgres(Server):
    """`postgres` needs no password; every other role must give its own."""

    stop_signal = signal.SIGINT  # "fast": ends the sessions instead of waiting for them
    user_under_root = "postgres"

    def __init__(self, version=VERSION):
        super().__init__()
        self.version = version
        self.data = self.folder / "data"
        self._numbers = itertools.count(1)
        self.initialize()

    def initialize(self):
        subprocess.run([postgres_program("initdb", self.version), "--no-sync", "--auth=trust",
                        "--encoding=UTF8", "--locale=C", "--username=postgres", self.data],
                       check=True, stdout=subprocess.DEVNULL, cwd=self.folder, user=self.user)
        (self.data / "pg_hba.conf").write_text(
            f"host all,replication postgres {HOST}/32 trust\n"
            f"host all all {HOST}/32 scram-sha-256\n")

    def command(self):
        return [postgres_program("postgres", self.version), "-D", self.data, "-h", HOST,
                "-p", self.port, "-k", "", "-c", "fsync=off", "-c", "full_page_writes=off",
                "-c", "password_encryption=scram-sha-256"]

    def ready(self):
        try:
            PostgresDatabase(self, "postgres").connect().close()
        except psycopg2.OperationalError:
            return False
        return True

    def new_database(self, options=""):
        """`options` continue CREATE DATABASE."""
        name = f"test_{next(self._numbers)}"
        PostgresDatabase(self, "postgres").execute(f"CREATE DATABASE {name} {options}")
        return PostgresDatabase(self, name)


class Standby(Postgres):
    def __init__(self, primary):
        self.primary = primary
        super().__init__()

    def initialize(self):
        subprocess.run([postgres_program("pg_basebackup", self.version), "-h", HOST,
                        "-p", str(self.primary.port), "-U", "postgres", "-D", self.data, "-R",
                        "--checkpoint=fast", "--no-sync"],
                       check=True, cwd=self.folder, user=self.user)


class PgBouncer(Server):
    """Transaction pooling for every database of one cluster."""

    # Later versions wait for clients on SIGTERM, and a shell's background job ignores SIGQUIT.
    stop_signal = signal.SIGKILL
    user_under_root = "postgres"

    def __init__(self, cluster):
        super().__init__()
        (self.folder / "users").write_text('"postgres" ""\n')
        # Round robin, so that session state is soon missed by a client that relies on it.
        (self.folder / "pgbouncer.ini").write_text(f"""
[databases]
* = host={HOST} port={cluster.port}
[pgbouncer]
listen_addr = {HOST}
listen_port = {self.port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
""")

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]

    def pooled(self, database):
        """The same database, reached through the pooler."""
        return PostgresDatabase(self, database.name)


class PostgresDatabase(Database):
    engine = "postgres"
    uuid_type = "uuid"

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.url = self.url_for("postgres")
        self.connection = {"type": "postgres", "url": self.url}

    def url_for(self, user, password=None):
        login = f"{user}:{password}" if password else user
        return f"postgresql://{login}@{HOST}:{self.server.port}/{self.name}"

    def literal(self, value):
        return f"'\\x{value.hex()}'" if isinstance(value, bytes) else super().literal(value)

    def connect(self):
        """A connection in autocommit mode, for tests that hold a lock."""
        connection = psycopg2.connect(self.url)
        connection.autocommit = True
        return connection

    def needs_version(self, major):
        if int(self.column("SHOW server_version_num")[0]) < major * 10000:
            pytest.skip(f"the test's own SQL needs PostgreSQL {major}")

    def create_loose_collation(self, name, level):
        """At level 2 it ignores case, and at level 1 accents too."""
        try:
            self.execute(f"CREATE COLLATION {name} (provider = icu, deterministic = false, "
                         f"locale = 'und-u-ks-level{level}')")
        except psycopg2.errors.FeatureNotSupported:
            pytest.skip("this PostgreSQL was built without ICU")

    def execute(self, script):
        self._query(script)

    def _query(self, sql):
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []
