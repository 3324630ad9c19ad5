"""A real Kubernetes API server on loopback, and as much of a kubelet as it takes to run a pod."""

import base64
import json
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cluster import Service
from programs import BARE_ENVIRONMENT, Program, free_port, ops_program, wait_until

Object = dict[str, Any]


class Kubernetes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(
        self, program: str, *args: str | Path, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        environment = {"HOME": str(self.folder), "KUBECONFIG": str(self.folder / "kubeconfig")}
        return subprocess.run(
            [ops_program(program), *args],
            env=BARE_ENVIRONMENT | environment,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )

    def must(self, program: str, *args: str | Path, stdin: str = "") -> str:
        """The output of a command that must succeed without a warning."""
        done = self.run(program, *args, stdin=stdin)
        assert done.returncode == 0 and "warning" not in done.stderr.lower(), done.stderr
        return done.stdout

    def get(self, kind: str, *selection: str) -> dict[str, Object]:
        listing = json.loads(self.must("kubectl", "get", kind, *selection, "--output=json"))
        return {item["metadata"]["name"]: item for item in listing["items"]}


@contextmanager
def api_server(folder: Path, certificates: Path) -> Iterator[Kubernetes]:
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    cert, key = certificates / "tls.crt", certificates / "tls.key"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(certificates / "ca.crt"),
    }
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(config))

    store = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"]
    store += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
    store += [f"--initial-cluster=default={peer}"]
    api = [f"--etcd-servers={etcd}", f"--secure-port={port}", "--token-auth-file=tokens.csv"]
    api += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]
    api += ["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"]
    api += [f"--tls-cert-file={cert}", f"--tls-private-key-file={key}", "--cert-dir=."]
    api += [f"--service-account-key-file={cert}", f"--service-account-signing-key-file={key}"]
    api += ["--service-account-issuer=test", "--authorization-mode=RBAC"]
    with (
        Program([ops_program("etcd"), *store], folder / "etcd.log"),
        Program([ops_program("kube-apiserver"), *api], folder / "api.log") as running,
    ):
        kubernetes = Kubernetes(folder)

        def is_ready() -> bool:
            assert running.process.poll() is None, running.log.read_text()[-4000:]
            return kubernetes.run("kubectl", "get", "--raw=/readyz").returncode == 0

        wait_until(is_ready, "the API server")
        yield kubernetes


def pod_process(
    spec: Object, stored: dict[str, Object], ip: str, hosts: dict[str, str], folder: Path
) -> Service:
    """The process of a pod's container, with its arguments and its environment.

    With no containers and no cluster DNS, two things are replaced in the values: a mount's
    path by the folder that holds its files, and a Service's name by its address in `hosts`.
    """

    def secret(name: str) -> dict[str, str]:
        return {k: base64.b64decode(v).decode() for k, v in stored[name]["data"].items()}

    [container] = spec["containers"]
    replacements = dict(hosts)
    for mount in container["volumeMounts"]:
        [volume] = [volume for volume in spec["volumes"] if volume["name"] == mount["name"]]
        if source := volume.get("secret"):
            files, mounted = secret(source["secretName"]), folder / mount["name"]
            mounted.mkdir(parents=True)
            for item in source.get("items", [{"key": key, "path": key} for key in files]):
                (mounted / item["path"]).write_text(files[item["key"]])
            replacements[mount["mountPath"] + "/"] = f"{mounted}/"

    environment: dict[str, str] = {}
    for source in container.get("envFrom", []):
        environment |= secret(source["secretRef"]["name"])
    for variable in container["env"]:
        match variable:
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                value = ip
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                value = secret(name)[key]
            case _:
                value = re.sub(r"\$\((\w+)\)", lambda used: environment[used[1]], variable["value"])
                for old, new in replacements.items():
                    value = value.replace(old, new)
        assert ".svc" not in value, f"{value} names no Service"
        environment[variable["name"]] = value

    authority = Path(environment["QUADLAKE_TLS_CA"]) if "QUADLAKE_TLS_CA" in environment else None
    return Service(container["args"], folder / "log", environment, authority)
