"""Compose's services as local processes, but for Grafana. Only addresses and waits are changed."""

import contextlib
import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from broker import free_ports
from broker.local import local_broker
from kafka_worker.rig import wait_for
from views import get

DEPLOY = Path(__file__).parents[1]


class Stack:
    def __init__(self, services, image, folder, cleanup):
        self._services, self._image, self._folder, self._cleanup = services, image, folder, cleanup
        *ports, first, second = free_ports(7)
        self.ports = dict(zip((9092, 9093, 19092, 8080, 9090), ports, strict=True))
        self.metrics_ports = first, second
        settings = services["kafka"]["environment"].items()
        settings = {
            k.removeprefix("KAFKA_").lower().replace("_", "."): self.local(v) for k, v in settings
        }
        cleanup.enter_context(local_broker(*ports[:2], quick=False, extra=settings))
        assert self.start("topics").wait() == 0
        self.workers = [self.start("worker", port) for port in self.metrics_ports]
        self.start("traffic")
        self.start("serve")
        self._start_prometheus()

    def local(self, text):
        text = re.sub(r"kafka(?=:)|0\.0\.0\.0|localhost(?=:)", "127.0.0.1", text)
        return re.sub(r"\b\d{4,5}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)

    def start(self, name, metrics_port=0, command=None, **options):
        service = self._services[name]
        entrypoint = service.get("entrypoint") or json.loads(self._image.settings["ENTRYPOINT"])
        variables = {key: self.local(value) for key, value in service["environment"].items()}
        variables["ITEMSTREAM_METRICS__LISTEN"] = f"127.0.0.1:{metrics_port}"
        command = command or [*entrypoint, *map(self.local, service["command"])]
        return self._own(self._image.start(command, variables, **options))

    def _start_prometheus(self):
        config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        (job,) = config["scrape_configs"]
        (lookup,) = job.pop("dns_sd_configs")
        assert self._image.variables["ITEMSTREAM_METRICS__LISTEN"] == f"0.0.0.0:{lookup['port']}"
        assert lookup["names"] == ["worker"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in self.metrics_ports]}]
        (self._folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        rules = (DEPLOY / "prometheus" / "alerts.yml").read_text()
        (self._folder / "alerts.yml").write_text(re.sub(r"for: (\d+)m", r"for: \1s", rules))
        flags = (self.local(each) for each in self._services["prometheus"]["command"])
        command = ["prometheus", *(each.replace("/etc/itemstream", ".") for each in flags)]
        command.append("--storage.tsdb.path=data")
        self._own(subprocess.Popen(command, cwd=self._folder, start_new_session=True))

    def _own(self, process):
        def stop():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        self._cleanup.callback(stop)
        return process

    def ask(self, port, path):
        with contextlib.suppress(OSError, ValueError):  # it may still be starting
            return get(f"http://127.0.0.1:{self.ports[port]}{path}")[1]
        return {}

    def values(self, query):
        answer = self.ask(9090, f"/api/v1/query?query={urllib.parse.quote(query)}")
        assert answer.get("errorType") != "bad_data", answer
        found = (each["value"][1] for each in answer.get("data", {}).get("result", ()))
        return [float(value) for value in found if value != "NaN"]

    def is_firing(self, alert):
        return self.values(f'ALERTS{{alertname="Itemstream{alert}", alertstate="firing"}}')


@pytest.fixture(scope="module")
def stack(services, image, tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        stack = Stack(services, image, tmp_path_factory.mktemp("prometheus"), cleanup)
        wait_for(lambda: stack.values('itemstream_partitions{stage="working"}') == [2, 2])
        yield stack


def test_the_metrics_follow_prometheuss_conventions_and_the_probe_passes(stack, run, services):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{stack.metrics_ports[0]}/metrics") as page:
        text = page.read().decode()
    run("promtool", "check", "metrics", input=text)
    assert all(line.startswith(("#", "itemstream_")) for line in text.splitlines())
    _, *probe = services["worker"]["healthcheck"]["test"]
    probe = [each.replace("9464", str(stack.metrics_ports[0])) for each in probe]
    assert stack.start("worker", command=probe).wait() == 0


def test_every_query_of_the_dashboard_has_data(stack):
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    assert len(queries) > 30
    for query in queries:
        query = query.replace("$job", "itemstream").replace("$__rate_interval", "20s")
        print(query)
        wait_for(lambda query=query: stack.values(query))
    assert not stack.is_firing("DeadLetters")


def test_serve_has_the_traffics_habits(stack):
    suggestions = wait_for(lambda: stack.ask(8080, "/api/suggest?item=bread").get("suggestions"))
    assert suggestions[0]["item"] == "butter"
    assert get(f"http://127.0.0.1:{stack.ports[8080]}/api/itemsets", Host="example.com")[0] == 403


def test_a_flood_of_bad_records_and_then_stopping_the_workers_fire_their_alerts(stack):
    flood = stack.start("traffic", command=["itemstream", "produce", "-"], stdin=subprocess.PIPE)
    flood.communicate(b'{"oops": 1}\n' * 10_000)
    wait_for(lambda: stack.is_firing("DeadLetters"))
    for worker, alert in zip(stack.workers, ["WorkerDown", "NoWorker"], strict=True):
        wait_for(lambda alert=alert: not stack.is_firing(alert))
        worker.terminate()
        assert worker.wait() == 0
        wait_for(lambda alert=alert: stack.is_firing(alert))
