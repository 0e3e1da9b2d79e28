import tempfile

import pytest

from itemstream.errors import UsageError
from itemstream.files import source
from itemstream.files.layout import Layout
from itemstream.files.sheet import Sheet
from itemstream.files.table import Table

CLEAN = "size,town,label\n0.5,Köln,yes\n12,,no\n"
VALUES = [{"size": "0.5", "town": "Köln", "label": "yes"}, {"size": "12", "label": "no"}]


def open_table(text, required="label", **layout):
    """With all its rows read."""
    with tempfile.TemporaryFile() as file:
        file.write(text if isinstance(text, bytes) else text.encode())
        file.seek(0)
        table = Table(
            Sheet(source.Source("-", file, 100_000, 0), None), Layout(**layout), [required]
        )
        features = set(table.columns) - {table.column(required)}
        batches = table.read(table.columns, dict.fromkeys(features, "measured"))
        return table, [(numbers, by_row(columns)) for numbers, columns in batches]


def by_row(columns):
    rows = zip(*columns.values(), strict=True)
    return [{name: cell for name, cell in zip(columns, row, strict=True) if cell} for row in rows]


def read(text, required="label", **layout):
    return [row for _, rows in open_table(text, required, **layout)[1] for row in rows]


def one_column(cells):
    return "x\tlabel\n" + "".join(f"{cell}\tyes\n" for cell in cells)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace(",", separator) for separator in [";", "\t", "|", " , "]),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "sep=:\n" + CLEAN.replace(",", ":"),
        '"size", "town" ,"label"\n"0.5", " Köln" , "yes" \n12,"",no',
        "\n,,\n" + CLEAN.replace("\n", "\n \n,,\n"),
        *(
            f"{title}\n{CLEAN}"
            for title in [
                "label",
                "label,,",
                "Target,label,",
                "Sales by label",
                "# size, town, label",
                "Saved on Monday, 4 May, 2026",
                "Towns, sizes, years, label",
            ]
        ),
        CLEAN.replace("12", "\ufeffSIZE,Town,label\n12"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", ",,\n", 1),
        ",size,town,label\n0,0.5,Köln,yes\n1,12,n/a,no\n",
        "Unnamed: 0,size,town,label\n0,0.5,Köln,yes\n1,12,\\N,no\n",
    ],
)
def test_saved_forms_give_the_same_rows(text):
    assert read(text) == VALUES


@pytest.mark.parametrize("chunk", [1, 2, 5, 1000])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_rows_keep_their_first_lines(monkeypatch, chunk, newline):
    monkeypatch.setattr(source, "_CHUNK_BYTES", chunk)
    text = '\ufeffTitle\nx,label\n"é\n""b"" , c",yes\n\n5" nail,no\n'.replace("\n", newline)
    values = [{"x": f'é{newline}"b" , c', "label": "yes"}, {"x": '5" nail', "label": "no"}]
    assert open_table(text)[1] == [([3, 6], values)]


def test_column_names():
    found, _ = open_table("x,X, Label \n1,2,a\n")
    assert found.columns == ["x", "X", "Label"]
    assert [found.find(name) for name in ["X", " LABEL", "y"]] == ["X", "Label", None]


def test_a_class_may_share_its_columns_name():
    rows = read("text,spam\nbuy,spam\nhi,ham\nwin,spam\n", "spam")
    assert [row["text"] for row in rows] == ["buy", "hi", "win"]


def test_missing_values():
    text = one_column(["nan", "None", "-"])
    assert [row.get("x") for row in read(text)] == [None, "None", "-"]
    assert [row.get("x") for row in read(text, missing=["NONE"])] == ["nan", None, "-"]


@pytest.mark.parametrize(
    ("cells", "plain"),
    [
        (["0,5", "1,234", "NA", "007", "-1,5E-3"], ["0.5", "1.234", None, "007", "-1.5E-3"]),
        (["1,234", "1,234.5"], ["1234", "1234.5"]),
        (["1.234", "1.234,5"], ["1234", "1234.5"]),
        (["1.234.567", "1 234", "1\u202f234"], ["1234567", "1234", "1234"]),
        (["1.234", "007"], ["1.234", "007"]),
        (["\u22123", "4"], ["-3", "4"]),
        (["0,5", "-", "1,5"], ["0.5", "-", "1.5"]),
        (["0,5", "low"], ["0,5", "low"]),
    ],
)
def test_numbers(cells, plain):
    assert [row.get("x") for row in read(one_column(cells))] == plain


def test_other_columns_are_evidence_and_the_label_stays():
    assert read("x;y;label\n1,234;0,5;1,5\n") == [{"x": "1.234", "y": "0.5", "label": "1,5"}]


@pytest.mark.parametrize(("early", "late"), [("0,5", "1,234"), ("7", "1,2340"), ("", "1,2340")])
def test_later_batches_are_rewritten(early, late):
    first, second = open_table(one_column([early] * 1000 + [late]))[1]
    assert (len(first[1]), second[0]) == (1000, [1002])
    assert second[1][0]["x"] == late.replace(",", ".")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "standard input is empty"),
        ("Title\na;lable\n1;2\n", "line 2 has 'a', 'lable'; the nearest is 'lable'"),
        ("a,b\n1,label\n2,other\n", "no column 'label'; line 1 has 'a', 'b'"),
        ("Target,label\nx,label\n1,yes\n", "line 1: this or line 2 could be the header"),
        ("a,a,label\n", "line 1: two columns are named 'a'"),
        ("Label,LABEL\n", "line 1: 'label' could be any of"),
        (CLEAN + "town,size,label\n", "line 4: the header is repeated in another order"),
        (CLEAN + "1,a\n", "line 4: .* has 3 cells but this row has 2"),
        (CLEAN + "1,a,b,c\n", "line 4: .* has 3 cells but this row has 4"),
        (CLEAN + '1,a,"b\n2,a,b\n', "line 4: a quote is unclosed"),
        (CLEAN + '1,"a,b\n2,"a",b\n', "line 4: a quote is unclosed"),
        (CLEAN + '1,a,"b\n' + "2,a,b\n" * 30_000, "line 4: a quote is unclosed"),
        (CLEAN + "x," * 60_000, "line 4: the line has over 100,000 bytes"),
        (CLEAN + "1,\0,b\n", "line 4: has a NUL byte"),
        (CLEAN.encode("latin-1"), "line 2: .* as UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: .* as UTF-8"),
        (one_column(["5", "1,234"]), "line 3: '1,234' under 'x' could be 1234 or 1.234; give"),
        ("x;label\n1.234;a\n", "line 2: '1.234' under 'x' could be 1234 or 1.234"),
        (one_column(["0.5"] * 1000 + ["0,5"]), "line 1002: '0,5' .* decimal mark is '.'"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(UsageError, match=message):
        read(text)
