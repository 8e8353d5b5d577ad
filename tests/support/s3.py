"""SeaweedFS's S3 gateway, and its buckets."""
import base64
import hashlib
import hmac
import itertools
import json
import subprocess
import time
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree

from . import conda
from .client import exchange
from .server import HOST, Server, free_port

ACCESS_KEY = "test-access-key"
READER_KEY = "test-reader-key"
SECRET_KEY = "test-secret-key-91c4"


def authorization(method, target, headers):
    """Signature Version 4 over all of `headers`."""
    names = sorted(headers)
    now = headers["x-amz-date"]
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    canonical = "\n".join([method, *target.partition("?")[::2],
                           *(f"{name}:{headers[name]}" for name in names), "", ";".join(names),
                           headers["x-amz-content-sha256"]])
    signature = f"AWS4{SECRET_KEY}".encode()
    for text in *scope.split("/"), "\n".join([
            "AWS4-HMAC-SHA256", now, scope, hashlib.sha256(canonical.encode()).hexdigest()]):
        signature = hmac.digest(signature, text.encode(), "sha256")
    return (f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders={';'.join(names)}, "
            f"Signature={signature.hex()}")


class SeaweedFS(Server):
    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"
        self._numbers = itertools.count(1)
        self._ports = {name: free_port() for name in (
            "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port",
            "filer.port.grpc", "s3.port.grpc")}
        rights = {ACCESS_KEY: ["Admin", "Read", "Write", "List"], READER_KEY: ["Read", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET_KEY}],
             "actions": actions} for key, actions in rights.items()]}))

    def command(self):
        return [conda.prefix("seaweedfs") / "bin/weed", "-logtostderr", "server", f"-ip={HOST}",
                f"-ip.bind={HOST}", f"-dir={self.folder}", "-master.telemetry=false",
                "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=1000",
                "-volume.preStopSeconds=0", "-s3", "-s3.config=s3.json", f"-s3.port={self.port}",
                "-s3.port.iceberg=0", f"-s3.localSocket={self.folder}/s3.socket",
                f"-filer.localSocket={self.folder}/filer.socket",
                *(f"-{name}={port}" for name, port in self._ports.items())]

    def shell(self, line):
        master, filer = (f"-{name}={HOST}:{self._ports[f'{name}.port']}."
                         f"{self._ports[f'{name}.port.grpc']}" for name in ("master", "filer"))
        subprocess.run([self.command()[0], "shell", master, filer], input=line, text=True,
                       cwd=self.folder, check=True, capture_output=True)

    def ready(self):
        return super().ready() and self.send("GET", "/")[0] == 200

    def send(self, method, path, query=(), body=b"", headers=()):
        path = quote(path)
        query = "&".join(f"{name}={quote(value, safe='')}"
                         for name, value in sorted(dict(query).items()))
        headers = {"host": f"{HOST}:{self.port}", **dict(headers),
                   "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
                   "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
                   "content-md5": base64.b64encode(hashlib.md5(body).digest()).decode()}
        headers["authorization"] = authorization(method, f"{path}?{query}", headers)
        return exchange(self.port, method, f"{path}?{query}".rstrip("?"), headers, body)

    def new_bucket(self, lockable=False):
        bucket = Bucket(self, f"bucket-{next(self._numbers)}")
        bucket.call("PUT", headers={"x-amz-bucket-object-lock-enabled": "true"} if lockable else {})
        return bucket


class Bucket:
    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.connection = {"type": "s3", "url": server.url, "bucket": name,
                           "access_key": ACCESS_KEY, "secret_key": SECRET_KEY}

    def call(self, method, name=None, **options):
        path = f"/{self.name}" if name is None else f"/{self.name}/{name}"
        status, _, body = self.server.send(method, path, **options)
        assert status in (200, 204), body
        return body

    def set_versioning(self, status):
        self.call("PUT", query={"versioning": ""}, body=(
            f"<VersioningConfiguration><Status>{status}</Status></VersioningConfiguration>"
        ).encode())

    def add(self, names):
        # Empty objects need no volume, which takes the server seconds to make.
        for name in names:
            self.call("PUT", name)

    def names(self):
        """A name for each version and each delete marker."""
        root = ElementTree.fromstring(self.call("GET", query={"versions": ""}))
        assert root.findtext("{*}IsTruncated") == "false"
        decode = unquote_plus if root.findtext("{*}EncodingType") else str
        return sorted(decode(key.text) for key in root.iterfind("*/{*}Key"))
