"""A one-node Trino with Iceberg tables in a local folder."""
import itertools
import json
import signal
from urllib.parse import urlsplit

from . import conda
from .client import exchange
from .database import Database
from .server import HOST, Server

# "lake" lets old files go at once; "archive" keeps Trino's own minimum of seven days.
CATALOGS = {"lake": "0s", "archive": "7d"}


class Trino(Server):
    stop_signal = signal.SIGKILL  # it keeps nothing in memory, and is slow to leave
    start_seconds = 300

    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self.prefix = conda.prefix("trino-server")
        self._numbers = itertools.count(1)
        (self.folder / "etc/catalog").mkdir(parents=True)
        (self.folder / "plugins").mkdir()
        (self.folder / "plugins/iceberg").symlink_to(
            self.prefix / "opt/trino-server/plugin/iceberg")
        (self.folder / "etc/config.properties").write_text(f"""
coordinator=true
node-scheduler.include-coordinator=true
http-server.http.port={self.port}
http-server.log.enabled=false
discovery.uri={self.url}
node.environment=test
node.id=test
node.bind-ip={HOST}
node.internal-address={HOST}
plugin.dir={self.folder}/plugins
""")
        for name, retention in CATALOGS.items():
            (self.folder / name).mkdir()
            # Without compression, a test can look for a value in the Parquet files.
            (self.folder / f"etc/catalog/{name}.properties").write_text(f"""
connector.name=iceberg
iceberg.catalog.type=TESTING_FILE_METASTORE
hive.metastore.catalog.dir=file://{self.folder / name}
iceberg.expire_snapshots.min-retention={retention}
iceberg.remove_orphan_files.min-retention={retention}
iceberg.compression-codec=NONE
""")

    def command(self):
        return [self.prefix / "bin/java", "-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties", "-cp",
                self.prefix / "opt/trino-server/lib/*", "io.trino.server.TrinoServer"]

    def ready(self):
        if not super().ready():
            return False
        status, _, body = exchange(self.port, "GET", "/v1/info")
        if status != 200 or json.loads(body)["starting"]:
            return False
        try:
            return bool(self.query("SELECT * FROM system.runtime.nodes"))
        except TrinoError:
            return False

    def query(self, sql, headers=()):
        headers = {"X-Trino-User": "test", **dict(headers)}
        reply = exchange(self.port, "POST", "/v1/statement", headers, sql.encode())
        rows = []
        while True:
            assert reply[0] == 200, reply
            page = json.loads(reply[2])
            if "error" in page:
                raise TrinoError(page["error"]["message"])
            rows += map(tuple, page.get("data", ()))
            if "nextUri" not in page:
                return rows
            reply = exchange(self.port, "GET", urlsplit(page["nextUri"]).path, headers)

    def new_database(self, catalog="lake"):
        schema = f"test_{next(self._numbers)}"
        self.query(f"CREATE SCHEMA {catalog}.{schema}")
        return TrinoSchema(self, catalog, schema)


class TrinoError(Exception):
    pass


class TrinoSchema(Database):
    engine = "trino"
    uuid_type = "varchar"

    def __init__(self, server, catalog, schema):
        self.server = server
        self.folder = server.folder / catalog / schema
        self.headers = {"X-Trino-Catalog": catalog, "X-Trino-Schema": schema}
        self.connection = {"type": "trino", "url": server.url, "user": "sweep", "catalog": catalog,
                           "schema": schema, "retention": CATALOGS[catalog],
                           "remove_orphan_files": True}

    def execute(self, script):
        self._query(script)

    def _query(self, sql):
        return self.server.query(sql, self.headers)

    def set_property(self, table, name, value):
        """In the newest metadata file, since this Trino has no statement for it."""
        path = max(self.folder.glob(f"{table}*/metadata/*.metadata.json"))
        metadata = json.loads(path.read_text())
        metadata["properties"][name] = str(value)
        path.write_text(json.dumps(metadata))
        path.with_name(f".{path.name}.crc").unlink(missing_ok=True)

    def files_holding(self, text):
        return [path for path in self.folder.rglob("*")
                if path.is_file() and text.encode() in path.read_bytes()]
