import json
import statistics
import subprocess
import sys

import pytest

from broker import free_ports
from itemstream import NewMoment


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("replay - --min-support 0", "min_support must be above 0"),
        ("replay - --min-support 1.5", "at most 1"),
        ("replay - --min-support 0.1 --min-count 2", "not both"),
        ("run --min-support 0.1 --min-count 2", "not both"),
        ("replay - --window many", "--window"),
        ("replay - --every 0", "must be at least 1"),
        ("replay absent.dat", "cannot read absent.dat: No such file"),
        ("produce absent.dat", "cannot read absent.dat: No such file"),
        ("run --config absent.toml", "cannot read absent.toml: No such file"),
        ("run --config {typo}", "did you mean window.size?"),
        ("run --config {avro}", "avro records need registry.url"),
        ("run --config {paper}", "set classifier.max_rules"),
        ("replay - --bins 10,50", "must be like amount=10,50"),
        ("replay - --bins n=50,10", "numbers that rise"),
        ("replay - --separator ab", "one character"),
        ("replay - --maximal --min-lift 2", "but not both"),
        ("replay - --min-confidence 80", "must be at most 1"),
        ("replay {typo} --csv {typo}", "would overwrite"),
        ("serve --port 70000", "must be at most 65,535"),
        ("generate -N 0", "must be at least 1"),
        ("generate -o absent/x.dat", "cannot write absent/x.dat"),
        ("mine", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line(itemstream, tmp_path, command, complaint):
    files = {
        "typo": "[window]\nsiez = 5",
        "avro": "input.format = 'avro'",
        "paper": "classifier = {label = 'y', support = 'stream'}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = itemstream(*command.format_map({name: tmp_path / name for name in files}).split())
    (line,) = result.stderr.splitlines()
    assert complaint in line
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("NO_SUCH", 'property: "no.such"'),
        ("ISOLATION_LEVEL", "may not set isolation.level"),
        ("ACKS", "may not set acks"),
        ("TEST_MOCK_NUM_BROKERS", "may not set test.mock"),
        ("SASL_PASSWORD_FILE", "cannot read the file that kafka.client.sasl.password.file names"),
        ("BOOTSTRAP_SERVERS", "use kafka.bootstrap_servers"),
    ],
)
def test_a_bad_client_property_gets_one_line(itemstream, monkeypatch, name, complaint):
    monkeypatch.setenv(f"ITEMSTREAM_KAFKA__CLIENT__{name}", "hunter2")
    result = itemstream("run", "--bootstrap-servers", f"127.0.0.1:{free_ports(1)[0]}")
    (line,) = result.stderr.splitlines()
    assert complaint in line
    assert "hunter2" not in line
    assert result.returncode == 2


def test_a_property_that_only_the_producer_refuses_is_named_before_any_connection(
    itemstream, monkeypatch
):
    monkeypatch.setenv("ITEMSTREAM_KAFKA__CLIENT__ENABLE_AUTO_COMMIT", "False")  # as ours, so fine
    monkeypatch.setenv("ITEMSTREAM_KAFKA__CLIENT__RETRIES", "0")
    result = itemstream("check", "--bootstrap-servers", f"127.0.0.1:{free_ports(1)[0]}")
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "`retries` must be" in line) == (2, True)


def test_a_secret_that_the_client_cannot_parse_is_not_repeated(itemstream, monkeypatch):
    for name, value in {
        "SECURITY_PROTOCOL": "SASL_PLAINTEXT",
        "SASL_MECHANISM": "OAUTHBEARER",
        "ENABLE_SASL_OAUTHBEARER_UNSECURE_JWT": "true",
        "SASL_OAUTHBEARER_CONFIG": "clientSecret=hunter2",
    }.items():
        monkeypatch.setenv(f"ITEMSTREAM_KAFKA__CLIENT__{name}", value)
    result = itemstream("check", "--bootstrap-servers", f"127.0.0.1:{free_ports(1)[0]}")
    assert ("sasl.oauthbearer.config" in result.stderr, "hunter2" in result.stderr) == (True, False)


def test_an_unreachable_broker_gets_one_line(itemstream):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    result = itemstream("run", "--bootstrap-servers", address)
    (line,) = result.stderr.splitlines()
    assert f"cannot reach Kafka at {address}" in line
    assert "refused" in line
    assert result.returncode == 1


def test_help_does_not_import_numba():
    command = [sys.executable, "-X", "importtime", "-m", "itemstream", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "itemstream.cli.arguments" in result.stderr
    assert "numba" not in result.stderr


def test_generate_follows_its_parameters_and_holds_patterns(itemstream):
    flags = "generate", "-T", 8, "-I", 5, "-D", 5000, "-N", 400, "-L", 50
    text = itemstream(*flags).stdout
    baskets = [line.split() for line in text.splitlines()]
    assert len(baskets) == 5000
    assert all(basket and max(map(int, basket)) < 400 for basket in baskets)
    assert statistics.mean(map(len, baskets)) == pytest.approx(8, rel=0.1)
    miner = NewMoment(5000, min_support=0.02)
    miner.update(baskets)
    assert max(map(len, miner.closed())) >= 5
    assert text == itemstream(*flags).stdout != itemstream(*flags, "--seed", 1).stdout


def test_a_seed_varies_the_groceries_too(itemstream):
    flags = "generate", "--groceries", "-D", 20
    assert itemstream(*flags).stdout != itemstream(*flags, "--seed", 1).stdout != ""


def test_generate_writes_json_to_a_jsonl_file(itemstream, tmp_path):
    itemstream("generate", "-D", 3, "-N", 1, "-o", tmp_path / "x.jsonl")
    lines = (tmp_path / "x.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"items": [0]}] * 3


def test_in_the_demo_a_pattern_appears_and_fades(itemstream):
    result = itemstream("demo", "--seconds", 5)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Live page: http://127.0.0.1:" in result.stdout
    appeared = result.stdout.index("appeared: charcoal + ketchup + sausages")
    assert "faded: charcoal + ketchup + sausages" in result.stdout[appeared:]
    assert "\x1b" not in result.stdout
