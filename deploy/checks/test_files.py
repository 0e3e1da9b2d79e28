import json
import re
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from itemstream.cli.arguments import make_parser
from itemstream.config import load_settings

DEPLOY = Path(__file__).parents[1]


def test_compose_opens_ports_on_loopback_only_and_mounts_what_exists(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 4
    assert "ports" not in services["worker"]  # or there could be only one
    mounts = [
        each["source"] for service in services.values() for each in service.get("volumes", ())
    ]
    assert [Path(each).exists() for each in mounts] == [True] * 4


@pytest.fixture(scope="module")
def manifests(run):
    return list(yaml.safe_load_all(run("kustomize", "build", "deploy/kubernetes")))


@pytest.mark.parametrize("version", ["1.32", "1.35"])
def test_the_manifests_fit_their_schemas(manifests, version):
    kinds = [
        kubernetes_validate.validate(each, version, strict=True) and each["kind"]
        for each in manifests
    ]
    assert sorted(kinds) == [
        "ConfigMap",
        *["Deployment"] * 2,
        "PodDisruptionBudget",
        *["Service"] * 2,
    ]


def test_the_pods_commands_settings_and_selectors_agree(manifests):
    pods = [each["spec"]["template"] for each in manifests if each["kind"] == "Deployment"]
    settings = load_settings(DEPLOY / "kubernetes" / "worker.toml", {})
    for pod in pods:
        (container,) = pod["spec"]["containers"]
        options, (port,) = make_parser().parse_args(container["args"]), container["ports"]
        assert port["containerPort"] == vars(options).get("port", settings.metrics.address()[1])
        assert options.config == Path(container["volumeMounts"][0]["mountPath"], "worker.toml")
        assert container["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": port["name"]}
    for selector in filter(None, (each.get("spec", {}).get("selector") for each in manifests)):
        assert selector.get("matchLabels", selector) in [pod["metadata"]["labels"] for pod in pods]


def test_every_alert_passes_its_unit_test_and_has_a_runbook_entry(run):
    run("promtool", "check", "config", "deploy/prometheus/prometheus.yml")
    run("promtool", "test", "rules", "deploy/prometheus/alerts_test.yml")
    rules = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"][0]["rules"]
    names = [rule["alert"] for rule in rules]
    assert (
        re.findall(r"^## (\w+)", (DEPLOY.parent / "docs" / "runbook.md").read_text(), re.M) == names
    )
    assert [rule["annotations"]["runbook"] for rule in rules] == [
        f"docs/runbook.md#{n.lower()}" for n in names
    ]
    assert set(
        re.findall(r"Itemstream\w+", (DEPLOY / "prometheus" / "alerts_test.yml").read_text())
    ) == set(names)


def test_the_dashboards_panels_have_places_of_their_own():
    panels = json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]
    boxes = [panel["gridPos"] for panel in panels]
    cells = [(b["x"] + x, b["y"] + y) for b in boxes for x in range(b["w"]) for y in range(b["h"])]
    assert (len(set(cells)), len({panel["id"] for panel in panels})) == (len(cells), len(panels))


def test_the_image_compiles_nothing_though_it_cannot_write(image):
    assert not image.settings["USER"].startswith(("0", "root"))
    process = image.start(["itemstream", "compile"], stdout=subprocess.PIPE, text=True)
    assert process.communicate() == ("The kernels were in the cache.\n", None)
