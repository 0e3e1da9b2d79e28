import csv
import io
import json

import pytest

import labelled
from itemstream import ACDS, WeightedRules
from itemstream.cli.main import main

RECORDS, LABELS = labelled.mixed(0, 700)
COLUMNS = ["colour", "shape", "coat", "size", "price", "speed"]
ROWS = [each | {"id": y, "class": y} for each, y in zip(RECORDS, LABELS, strict=True)]


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, [*COLUMNS, "id", "class"], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def library_accuracy(model, records=RECORDS):
    return labelled.accuracy(labelled.guesses(model, records, LABELS), LABELS, skip=100)


@pytest.fixture
def evaluate(tmp_path, capsys):
    def run(text, *flags, name="data.csv"):
        (tmp_path / name).write_text(text)
        status = main(
            ["evaluate", str(tmp_path / name), "--label", "class", "--block-size", "100", *flags]
        )
        output = capsys.readouterr()
        return (
            (json.loads(output.out) if "--json" in flags else output.out)
            if not status
            else (status, output.err)
        )

    return run


def test_both_methods_get_the_librarys_scores_and_the_id_is_no_feature(evaluate):
    report = evaluate(table(), "--json")
    assert (report["method"], report["rows"], report["scored"]) == ("ac-ds", 700, 600)
    assert report["accuracy"] == library_accuracy(ACDS(block_size=100)) < 0.95
    assert report["majority_baseline"] == max(map(LABELS[100:].count, set(LABELS))) / 600
    guesses = labelled.guesses(WeightedRules(block_size=100), RECORDS, LABELS)[100:]
    right = list(zip(guesses, LABELS[100:], strict=True)).count(("big", "big"))
    assert report["methods"]["weighted"]["classes"]["big"] == {
        "count": LABELS[100:].count("big"),
        "precision": right / guesses.count("big"),
        "recall": right / LABELS[100:].count("big"),
    }


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        (["--method", "weighted"], lambda: WeightedRules(block_size=100)),
        (["--nominal", "PRICE"], lambda: ACDS(block_size=100, nominal=["price"])),
        (
            ["--support", "stream", "--min-support", "0.2"],
            lambda: ACDS(block_size=100, support="stream", min_support=0.2),
        ),
    ],
)
def test_flags_shape_the_model(evaluate, flags, model):
    report = evaluate(table(), "--json", *flags)
    assert report["accuracy"] == library_accuracy(model())
    assert len(report["methods"]) == (1 if "--method" in flags else 2)


def test_fields_can_be_chosen(evaluate):
    sizes = [{"size": each.get("size")} for each in RECORDS]
    report = evaluate(table(), "--json", "--field", "Size", "--field", "CLASS")
    assert report["accuracy"] == library_accuracy(ACDS(block_size=100), sizes)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("export.csv", "\ufeffOrders\n\n" + table(delimiter=";", restval="N/A").replace(".", ",")),
        ("upper.tsv", table(delimiter="\t").replace("id\tclass", "ID\tClass")),
        ("gaps.csv", table([row for each in ROWS for row in (each, {"size": 3})])),
        ("rows.jsonl", "\n".join(map(json.dumps, ROWS))),
    ],
    ids=lambda value: value[:10],
)
def test_other_forms_of_the_same_rows_score_the_same(evaluate, name, text):
    assert evaluate(text, "--json", name=name)["accuracy"] == library_accuracy(ACDS(block_size=100))


def test_baskets_from_standard_input(itemstream):
    lines = [{"items": ["tea"], "y": 1, "z": 1}, {"items": ["jam"], "y": 2, "z": 2}, "bad"] * 10
    flags = "--label", "y", "--block-size", 10, "--json"
    result = itemstream("evaluate", "-", *flags, stdin="\n".join(map(json.dumps, lines)))
    report = json.loads(result.stdout)
    assert (report["accuracy"], report["scored"]) == (1, 10)
    assert report["methods"]["ac-ds"]["rules"]["2"] == [
        {"items": ["jam"], "confidence": 1, "count": 10}
    ]
    assert "line 3 skipped" in result.stderr


def test_the_report_is_readable_and_users_text_stays_text(evaluate):
    output = evaluate(table().replace("pink", "[red]\x1b[2J").replace("new", "[/bold]"))
    assert "\x1b" not in output
    for part in (
        "majority baseline",
        "precision",
        "Strongest rules of weighted",
        "[/bold]",
        "[red]",
    ):
        assert part in output


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (table().replace("class", "klass"), [], "klass"),
        (table(ROWS[:100]), [], "give a smaller --block-size"),
        (table([{"size": 1}]), [], "none of the 1 row(s)"),
        (table([]), [], "none of the 0 row(s)"),
        ("class\na\n", [], "no column to predict"),
        (table(), ["--numeric", "prize"], "did you mean 'price'"),
        (table(), ["--field", "weight"], "no column 'weight'"),
        (table(), ["--id", "key"], "no column 'key'"),
        (table(), ["--method", "weighted", "--min-support", "0.1"], "settings of ac-ds"),
        ("a,b\n", ["--as", "baskets"], "has no label"),
    ],
    ids=range(10),
)
def test_a_mistake_gets_one_line(evaluate, text, flags, message):
    status, error = evaluate(text, *flags)
    assert (status, error.count("\n")) == (2, 1)
    assert message in error


def test_orders_take_their_label_from_their_rows(evaluate):
    rows = "".join(f"{n},tea,\n{n},{'jam' if n % 2 else 'ham'},{n % 2}\n" for n in range(300))
    text = f"order,product,class\n{rows}last,jam,1\nlast,ham,0\n"
    report = evaluate(text, "--json", "--group-by", "order", "--item", "product")
    assert (report["accuracy"], report["rows"], report["rejected"]) == (1, 300, 1)


def test_numbers_as_labels_are_spelt_alike_and_codes_stay_as_typed(evaluate):
    rows = "code;class\n" + "1,2;1\n3.682;0.0\n1,2;1.0\n3.682;0\n" * 40
    report = evaluate(rows, "--json", "--nominal", "code")
    assert (report["accuracy"], report["fields"]) == (1, {"code": "nominal"})
    assert report["methods"]["ac-ds"]["rules"]["1"][0]["items"] == ["code=1,2"]


def test_a_spreadsheets_error_cell_leaves_its_column_numeric(evaluate):
    report = evaluate(table([ROWS[0] | {"price": "#DIV/0!"}, *ROWS]), "--json")
    assert report["fields"]["price"] == "numeric"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (json.dumps(ROWS, indent=1), [], "is one JSON value"),
        (
            "\n".join(map(json.dumps, ROWS)),
            ["--field", "size", "--field", "prize"],
            "field 'prize'",
        ),
        ('{"items": [{"sku": 1}]}', [], "none of the 1 record(s)"),
    ],
    ids=range(3),
)
def test_a_mistake_with_json_is_named(evaluate, text, flags, message):
    status, error = evaluate(text, *flags, name="data.json")
    assert status == 2
    assert message in error.splitlines()[-1]
