"""The deployment files: Kubernetes' against its schemas, and HAProxy's in front of two real servers."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack

import kubernetes_validate
import pytest
import trustme
import yaml

from postmood import Client, PostmoodError, Result
from postmood.core.protocol import Endpoints
from postmood.serving.supervisor.metrics import Metrics
from postmood.serving.supervisor.server import running_server
from tests.helpers import ROOT, postmood
from tests.served import traffic, wait_until

TOKEN = {"Authorization": "Bearer sesame"}


def test_the_manifests_fit_their_schemas():
    documents = list(yaml.safe_load_all((ROOT / "deploy" / "kubernetes.yaml").read_text()))
    assert len(documents) == 5
    for document in documents:
        kubernetes_validate.validate(document, "1.33", strict=True)


def test_the_autoscaler_reads_metrics_that_are_scraped_and_served(server):
    deploy = ROOT / "deploy"
    pod = next(yaml.safe_load_all((deploy / "kubernetes.yaml").read_text()))["spec"]["template"]
    monitor = yaml.safe_load((deploy / "pod-monitor.yaml").read_text())["spec"]
    assert monitor["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert monitor["podMetricsEndpoints"][0]["port"] in [port["name"] for port in pod["spec"]["containers"][0]["ports"]]
    [rule] = yaml.safe_load((deploy / "prometheus-adapter.yaml").read_text())["rules"]["custom"]
    names = re.findall(r"rate\((\w+)", rule["metricsQuery"])
    assert len(names) == 3
    wait_until(lambda: all(Metrics(server).total(name) for name in names), 30)


@pytest.fixture(scope="module")
def proxy(server, repository, tmp_path_factory):
    """Its address and certificate file, and the second replica. The first is the session's server."""
    haproxy = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin")
    if haproxy is None:
        pytest.skip("needs HAProxy: apt install haproxy")
    folder, authority = tmp_path_factory.mktemp("proxy"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    with ExitStack() as stack:
        endpoints = Endpoints.on_free_ports()
        second, front = stack.enter_context(running_server(repository, endpoints)), Endpoints.on_free_ports()
        variables = {"ADDRESS": front.grpc, "CERTIFICATE": str(folder / "server.pem"), "TOKEN": "sesame"}
        for name, replica in (("FIRST", server), ("SECOND", endpoints)):
            variables |= {f"{name}_GRPC": replica.grpc, f"{name}_HTTP": f"{replica.host}:{replica.http_port}"}
        environment = {f"POSTMOOD_{name}": value for name, value in variables.items()}
        process = stack.enter_context(
            subprocess.Popen([haproxy, "-f", ROOT / "deploy" / "haproxy.cfg"], env=environment)
        )
        stack.callback(process.terminate)

        def is_listening():
            with socket.socket() as caller:
                return caller.connect_ex((front.host, front.grpc_port)) == 0

        wait_until(is_listening, 30)
        yield front.grpc, folder / "ca.pem", second, endpoints


@pytest.mark.parametrize("scheme", ["grpcs", "https"])
def test_tls_and_a_token(proxy, scheme):
    address, ca_file, *_ = proxy
    url = f"{scheme}://{address}"
    run = postmood(
        "predict", "--text=so happy", "--server", url, "--ca-file", ca_file, "--header=Authorization: Bearer sesame"
    )
    assert run.stdout.startswith("positive"), run.stderr
    with Client(url, ca_file=ca_file, headers=TOKEN) as client:
        assert len(client.explain(text="so happy", samples=16).words) == 2
    for options, cause in (({"ca_file": ca_file}, "401"), ({"headers": TOKEN}, "(?i)certificate")):
        with Client(url, retry=False, **options) as client, pytest.raises(PostmoodError, match=cause):
            client.predict(text="so happy")


def test_killing_one_of_two_replicas_loses_no_post(proxy):
    address, ca_file, second, endpoints = proxy
    options = {"headers": TOKEN, "ca_file": ca_file}
    with traffic(f"grpcs://{address}", **options) as by_grpc, traffic(f"https://{address}", **options) as by_http:
        wait_until(lambda: Metrics(endpoints).by("model", "nv_inference_count")["engine"] > 30)
        second.process.kill()
    assert {type(answer) for answer in by_grpc + by_http} == {Result}
