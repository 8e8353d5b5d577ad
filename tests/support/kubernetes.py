"""A Kubernetes API server and its etcd. They judge and keep objects, and run no pod."""
import subprocess

from . import conda
from .server import HOST, Server, free_port

TOKEN = "kubernetes-test-token"


def tool(name):
    return conda.prefix("kubernetes") / "bin" / name


class Etcd(Server):
    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"

    def command(self):
        peer = f"http://{HOST}:{free_port()}"
        return [tool("etcd"), "--data-dir=data", f"--listen-client-urls={self.url}",
                f"--advertise-client-urls={self.url}", f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"]


class ApiServer(Server):
    def __init__(self, etcd):
        super().__init__()
        self.etcd = etcd
        (self.folder / "tokens").write_text(f"{TOKEN},test,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self.folder / "key.pem", "2048"], check=True,
                       capture_output=True)

    def command(self):
        return [tool("kube-apiserver"), f"--etcd-servers={self.etcd.url}", f"--bind-address={HOST}",
                f"--advertise-address={HOST}", "--endpoint-reconciler-type=none",
                f"--secure-port={self.port}", "--cert-dir=certificates", "--token-auth-file=tokens",
                "--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=test",
                "--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem",
                "--shutdown-watch-termination-grace-period=1s"]

    def ready(self):
        return super().ready() and self.shell("kubectl get namespace default").returncode == 0

    def shell(self, script, cwd=None, **variables):
        """Runs commands in which `kubectl` means this server, and fails on its warnings."""
        return subprocess.run(["sh", "-ec", f'''kubectl() {{
            "{tool("kubectl")}" --server https://{HOST}:{self.port} --token {TOKEN} \\
                --certificate-authority {self.folder}/certificates/apiserver.crt \\
                --warnings-as-errors "$@"
        }}
        {script}'''], env={"HOME": str(self.folder), **variables}, cwd=cwd, text=True,
            capture_output=True)
