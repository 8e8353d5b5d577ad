"""A private certificate authority."""
import ssl
import subprocess

from .server import HOST


class Authority:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.ca_file = str(folder / "ca.pem")
        self._certify("ca", "-addext", "keyUsage=keyCertSign")

    def server_context(self, name=f"IP:{HOST}"):
        """For a server whose certificate bears `name`, such as "DNS:other.invalid"."""
        self._certify("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext",
                      "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={name}")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "server.pem", self.folder / "server.key")
        return context

    def _certify(self, name, *options):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", f"/CN={name}",
                        "-keyout", f"{name}.key", "-out", f"{name}.pem", *options],
                       cwd=self.folder, check=True, capture_output=True)
