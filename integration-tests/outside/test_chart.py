"""The Helm chart: a real API server takes it, and its pods' processes form a working cluster."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from adbc_driver_flightsql import dbapi
from cluster import DEPLOY
from kubernetes import Kubernetes, Object, api_server, pod_process
from programs import Postgres, SeaweedS3, free_port
from sample import GRID_SIDE, grid_table

CHART = DEPLOY / "helm/quadlake"
REQUIRED = {"image": {"repository": "quadlake"}, "warehouse": "s3://lake/a", "secret": "quadlake"}
SERVICE_TOKEN, CLIENT_TOKEN = "token-of-the-services", "token-of-a-client"
# A worker is found by its name, which its certificate must have.
ADDRESSES = {
    "worker": "127.0.0.1",
    "catalog": "127.0.0.2",
    "ingest": "127.0.0.3",
    "query": "127.0.0.4",
}


@pytest.fixture(scope="module")
def kubernetes(
    tmp_path_factory: pytest.TempPathFactory, certificates: Path
) -> Iterator[Kubernetes]:
    with api_server(tmp_path_factory.mktemp("kubernetes"), certificates) as kubernetes:
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        kubernetes.must("kubectl", "label", "namespace", "default", *levels)
        yield kubernetes


def role_of(item: Object) -> str:
    return str(item["metadata"]["labels"]["app.kubernetes.io/component"])


@pytest.mark.parametrize("security", ["tls", "mesh"])
def test_the_charts_pods_work_together(
    kubernetes: Kubernetes,
    certificates: Path,
    postgres: Postgres,
    s3: SeaweedS3,
    tmp_path: Path,
    security: str,
) -> None:
    contents = {
        "main": {
            "postgres-url": postgres.new_database(),
            "service-token": SERVICE_TOKEN + "\n",
            "tokens": f"client {CLIENT_TOKEN} write:grid\n",
        },
        "store": s3.variables(),
        "tls": {file.name: file.read_text() for file in certificates.iterdir()},
    }
    for name, data in contents.items():
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        kubernetes.must("kubectl", "apply", "-f-", stdin=json.dumps(secret | {"stringData": data}))
    values = REQUIRED | {
        "warehouse": s3.new_warehouse(),
        "secret": "main",
        "storeSecret": "store",
        "tls": {"secret": "tls", "publicSecret": "tls"} if security == "tls" else {"byMesh": True},
        "listenHost": "$(POD_IP)",
        "port": free_port(),
        "query": {"env": {"QUADLAKE_WORKERS_FROM": "1B"}},
    }
    kubernetes.must("helm", "install", security, CHART, "--values=-", stdin=json.dumps(values))

    release = f"--selector=app.kubernetes.io/instance={security}"
    pods = {
        role_of(d): d["spec"]["template"] for d in kubernetes.get("deployments", release).values()
    }
    hosts = {}
    for name, service in kubernetes.get("services", release).items():
        role = role_of(service)
        assert service["spec"]["selector"] == pods[role]["metadata"]["labels"]
        assert (service["spec"]["clusterIP"] == "None") == (role == "worker")
        hosts[f"{name}.default.svc"] = "localhost" if role == "worker" else ADDRESSES[role]

    stored = kubernetes.get("secrets")
    with ExitStack() as stack:
        running = {}
        # All at once, as Kubernetes starts them: the catalog is not there before the others.
        for role, ip in ADDRESSES.items():
            running[role] = pod_process(pods[role]["spec"], stored, ip, hosts, tmp_path / role)
            running[role].launch()
            stack.callback(running[role].stop)
        for role, service in running.items():
            service.wait_ready()
            [container] = pods[role]["spec"]["containers"]
            for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                check = container[probe]["httpGet"]
                assert (check["scheme"] == "HTTPS") == (service.authority is not None)
                assert service.get(check["path"])[0] == 200
            assert service.get("/metrics")[0] == 401

        query = running["query"]
        query.put("grid", grid_table(), CLIENT_TOKEN)
        join = "SELECT count(*) FROM grid a JOIN grid b ON ST_Intersects(a.geometry, b.geometry)"
        assert query.sql(join, CLIENT_TOKEN) == [(GRID_SIDE**2,)]
        plan = str(query.sql(f"EXPLAIN ANALYZE {join}", CLIENT_TOKEN))
        assert f"127.0.0.1:{values['port']}" in plan, "the worker took no part"
        assert SERVICE_TOKEN not in plan and s3.SECRET_KEY not in plan
        with pytest.raises(dbapi.Error, match="needs a token"):
            query.sql(join)
        for service in running.values():
            service.process.terminate()
        for service in running.values():
            assert service.process.wait() == 0
            assert all(json.loads(line) for line in service.log.read_text().splitlines())


def test_every_option_gives_valid_objects(kubernetes: Kubernetes) -> None:
    values = REQUIRED | {
        "tls": {"secret": "tls"},
        "otlpEndpoint": "http://127.0.0.1:4317",
        "env": {"QUADLAKE_MAX_QUERIES": 8},
        "podLabels": {"team": "maps"},
        "podAnnotations": {"note": "a: b"},
        "ingest": {"allowSource": ["s3://a/", "s3://b/"], "nodeSelector": {"disk": "ssd"}},
        "query": {"env": {"QUADLAKE_MAX_QUERIES": 9}, "service": {"type": "LoadBalancer"}},
        "networkPolicy": {"clients": []},
    }
    manifest = kubernetes.must("helm", "template", "all", CHART, "-f-", stdin=json.dumps(values))
    kubernetes.must("kubectl", "apply", "--validate=strict", "-f-", stdin=manifest)

    release = "--selector=app.kubernetes.io/instance=all"
    for deployment in kubernetes.get("deployments", release).values():
        template = deployment["spec"]["template"]
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "p"},
            "spec": template["spec"],
        }
        kubernetes.must("kubectl", "create", "--dry-run=server", "-f-", stdin=json.dumps(pod))
        env = {v["name"]: v.get("value") for v in template["spec"]["containers"][0]["env"]}
        is_query = role_of(deployment) == "query"
        assert env["QUADLAKE_MAX_QUERIES"] == ("9" if is_query else "8")
        assert ("QUADLAKE_TLS_CLIENT_CA" in env) != is_query

    callers = {
        role_of(policy): [
            peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"]
            for rule in policy["spec"].get("ingress", [])
            for peer in rule["from"]
        ]
        for policy in kubernetes.get("networkpolicies", release).values()
    }
    assert callers == {
        "catalog": ["ingest", "query"],
        "ingest": ["query"],
        "worker": ["query", "worker"],
        "query": [],
    }
    assert len(kubernetes.get("poddisruptionbudgets", release)) == 4
    [autoscaler] = kubernetes.get("horizontalpodautoscalers", release).values()
    assert autoscaler["spec"]["scaleTargetRef"]["name"] in kubernetes.get("deployments", release)


def test_the_chart_refuses_to_go_without_tls(kubernetes: Kubernetes) -> None:
    done = kubernetes.run("helm", "template", CHART, "-f-", stdin=json.dumps(REQUIRED))
    assert "set either tls.secret" in done.stderr
