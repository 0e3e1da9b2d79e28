"""The three meanings of a CSV, as people and spreadsheets save them."""

import csv
import io
import random

import pytest

from itemstream.errors import UsageError

BASKETS = [["whole milk", "007"], ["tea"], ["7", "rolls/buns", "tea"], ["tea", "007"]] * 2
TABLE = [["town", "size", "code"], ["Köln", "0.5", "007"], ["", "12", "7"], ["Graz", "3.25", ""]]
TABLE_ITEMS = [
    ["town=Köln", "size=0.5", "code=007"],
    ["size=12", "code=7"],
    ["town=Graz", "size=3.25"],
]
SALES = [
    ["order", "qty", "product"],
    ["01", "1,5", "tea"],
    ["01", "1.234", "007"],
    ["1", "2", "tea"],
]


def saved(rows, pad=None, **dialect):
    text, width = io.StringIO(), max(map(len, rows))
    padded = rows if pad is None else [row + [pad] * (width - len(row)) for row in rows]
    csv.writer(text, **dialect).writerows(padded)
    return text.getvalue()


def forms(rows):
    plain = saved(rows, lineterminator="\n")
    return [
        plain,
        "\ufeff" + saved(rows),
        *(saved(rows, delimiter=mark) for mark in ";\t|"),
        saved(rows, quoting=csv.QUOTE_ALL),
        saved(rows, pad=""),
        saved(rows, pad="NaN", delimiter=";"),
        saved([[f" {cell} " for cell in row] for row in rows]),
        "sep=:\n" + saved(rows, delimiter=":"),
        "\n,,\n" + plain.replace("\n", "\n\n,,\n"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        *forms(BASKETS),
        saved([["Item 1", "Item 2", "Item 3"], *BASKETS], pad=""),
        saved(
            [
                ["Sales in May"],
                [],
                ["V1", "V2", "V3"],
                *BASKETS[:4],
                ["V1", "V2", "V3"],
                *BASKETS[4:],
            ]
        ),
        saved([["id", "item1", "item2", "item3"], *([f"o{n}", *b] for n, b in enumerate(BASKETS))]),
    ],
)
def test_baskets(baskets_in, text):
    assert baskets_in(text, meaning="baskets") == BASKETS


@pytest.mark.parametrize(
    ("text", "baskets"),
    [
        ("", []),
        ("whole milk\ntea\n", [["whole milk"], ["tea"]]),
        ("1,2,3\n2,3\n", [["1", "2", "3"], ["2", "3"]]),
        ("milk,AA1,AA2\ntea,jam\n", [["milk", "AA1", "AA2"], ["tea", "jam"]]),
        ("item1,item2\nitem3\n", [["item1", "item2"], ["item3"]]),
        ("V1,V2,V3\nV8,a,b\nc,d\n", [["V8", "a", "b"], ["c", "d"]]),
        ("i1,i2\ni3,i4\n", [["i1", "i2"], ["i3", "i4"]]),
        ('"a;b",c\n"a;b"\n', [["a;b", "c"], ["a;b"]]),
        (
            "milk 1,5%;tea\ntea;jam\njam;tea\n",
            [["milk 1,5%", "tea"], ["tea", "jam"], ["jam", "tea"]],
        ),
        ("a,b\nNA,null\n", [["a", "b"], []]),
    ],
)
def test_baskets_that_look_like_something_else(baskets_in, text, baskets):
    assert baskets_in(text, meaning="baskets") == baskets


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        ("Sales\n\n" + saved(BASKETS), "line 1: this could be a title.*--skip 2", {"skip": 2}),
        ("Sales\n\n" + saved(BASKETS[:4]), "could be a title", {"skip": 2}),
        ("# saved in May\n" + saved(BASKETS), "could be a title.*--skip 1", {"skip": 1}),
        ("a,b;c\n" * 3, "line 1: items could be separated by ',' or ';'", {"separator": ";"}),
        ("tea\n" * 200 + "a;b\n", "line 201: ';' could be the separator", {"separator": ";"}),
    ],
    ids=range(5),
)
def test_baskets_in_doubt_are_refused_with_a_remedy(baskets_in, text, message, remedy):
    with pytest.raises(UsageError, match=message):
        baskets_in(text, meaning="baskets")
    last = baskets_in(text, meaning="baskets", **remedy)[-1]
    assert last in (BASKETS[-1], ["a,b", "c"], ["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        *forms(TABLE),
        saved(TABLE, delimiter=";").replace(".", ","),
        saved([[cell or "N/A" for cell in row] for row in TABLE]),
        saved([["Sales"], ["Region: west"], [], *TABLE], pad=""),
        saved([*TABLE, [], ["Total", "15.75"], [], ["Saved in May"]]),
        "Sales, by town\n" + saved(TABLE, delimiter=";"),
        "# town, size and code, as of today\n" + saved(TABLE),
        saved([*TABLE[:2], ["TOWN", "Size", "code"], *TABLE[2:]]),
        saved([[str(number or ""), *row] for number, row in enumerate(TABLE)]),
    ],
)
def test_tables(baskets_in, text):
    assert baskets_in(text, meaning="table") == TABLE_ITEMS


def test_named_columns_say_that_a_csv_is_a_table_and_are_spelt_as_named(baskets_in):
    text = saved(TABLE, delimiter=";").replace(".", ",").replace("town;size", "TOWN;Size")
    assert baskets_in(text, reading={"fields": ("town",), "bins": {"size": (1, 3.25)}}) == [
        ["town=Köln", "size<1"],
        ["size>=3.25"],
        ["town=Graz", "size>=3.25"],
    ]
    assert baskets_in(text, reading={"bins": {"size": (1,)}})[1] == ["code=7", "size>=1"]


@pytest.mark.parametrize("reading", [{}, {"fields": ("*",)}])
def test_any_column_name_will_do(baskets_in, reading):
    names = ["items", 'a "b"', "c.d", "e[]", "größe", "two\nlines"]
    text = saved([names, list("uvwxyz")])
    expected = [f"{name}={cell}" for name, cell in zip(names, "uvwxyz", strict=True)]
    assert baskets_in(text, reading=reading, meaning="table") == [expected]


def test_a_column_may_hold_a_list_of_items(baskets_in):
    text = 'order,Items\n1,"tea, jam"\n2,\n'
    assert baskets_in(text, reading={"delimiter": ","}, meaning="table") == [["tea", "jam"], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (saved(TABLE[1:]), "line 1: this looks like data.*--skip"),
        ("x,y\nx,z\nw,y\n", "line 1: this looks like data"),
        (
            "Sales,west\ntown,size\n" + "Graz,1\nLinz,\n" * 9,
            "line 1: this or line 2 could be the header",
        ),
        (saved([["Sales", "", "page one"], *TABLE]), "line 1: this or line 2 could be the header"),
        ("city,shop,note\nPorto,a\nFaro,b\nLisbon,c", "line 1: this or line 2"),
        ("name,city\nSmith, Ann,Porto\nJones, Bob,Faro\nLee, Cy,Braga", "line 1: this or line 2"),
        ("# city,shop\nPorto,a\nFaro,b", "line 1: this or line 2"),
        ("Report, March\n\ncity,product\n" + "Porto,tea\nFaro,jam\n" * 3, "line 1: this or line 3"),
        ("By:,Ann\nOf:,May\n\ncity,product\n" + "Porto,tea\nFaro,jam\n" * 3, "this or line 4"),
        ("a,b;c\nd,e;f\n", "could be separated by ',' or ';'"),
        (saved([*TABLE, ["Graz"]]), "line 5: .* has 3 cells but this row has 1"),
    ],
    ids=range(11),
)
def test_tables_in_doubt_are_refused(baskets_in, text, message):
    with pytest.raises(UsageError, match=message):
        baskets_in(text, meaning="table")


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        (
            "ip,t\n192.168.100.200,1.250\n",
            {"reading": {"bins": {"t": (10,)}}},
            "ip=192.168.100.200|t<10",
        ),
        ('size,w\n"38,40",1.250\n', {}, "size=38.40|w=1.250"),
        ("id;tel;sum\n1,5;912 345 678;102.345\n", {}, "id=1,5|tel=912 345 678|sum=102.345"),
        ('n,town\n"1,250",a\n980,b\n', {}, "n=1,250|town=a"),
        ('n\n"1,250"\n', {"reading": {"bins": {"n": (10,)}}, "decimal": "."}, "n>=10"),
        ("n;b\n1,5;x\n-;y\n", {"reading": {"bins": {"n": (10,)}}}, "b=x|n<10"),
        ("N,b\n5,x\n", {"reading": {"fields": ("N",), "bins": {"n": (10,)}}}, "n<10"),
        ("no,Products\n1,tea\n", {"reading": {"items": "products"}}, "tea"),
        ("Sales,\ncity,note\nPorto,\nFaro,\nGraz,x\n", {}, "city=Porto"),
        ("Order,Ann\n\norder,what\n1,tea\n", {"group_by": ["order"], "item": "what"}, "tea"),
        ("a, b\tc\nx, y\tz\n", {"name": "x.tsv"}, "a, b=x, y|c=z"),
    ],
    ids=range(11),
)
def test_cells_that_are_easily_misread(baskets_in, text, options, first):
    assert baskets_in(text, meaning="table", **options)[0] == first.split("|")


def test_total_may_be_a_value(baskets_in):
    found = baskets_in("brand,fuel\nTotal,diesel\nTotal,gas\n", meaning="table")
    assert found == [["brand=Total", "fuel=diesel"], ["brand=Total", "fuel=gas"]]


def test_skip_says_where_the_header_is(baskets_in):
    text = "a,b\ntown,2026\nGraz,up\n"
    assert baskets_in(text, meaning="table", skip=1) == [["town=Graz", "2026=up"]]


@pytest.mark.parametrize(
    "text", [*forms(SALES), "Sales by order\n\n" + saved(SALES).replace("order,", "Order ,")]
)
def test_orders(baskets_in, text):
    assert baskets_in(text, group_by=["order"], item="product") == [["tea", "007"], ["tea"]]


def test_an_orders_rows_may_be_anywhere(baskets_in):
    chance, expected, rows = random.Random(0), {}, []
    for _ in range(3000):
        who, day, item = str(chance.randrange(200)), chance.choice("ab"), chance.choice("uvwxyz ")
        rows += [[who, day, item]] * chance.choice([1, 1, 2])
        expected.setdefault((who, day), {})[item] = None
    text = saved([["who", "day", "what"], *rows])
    found = baskets_in(text, group_by=["who", "day"], item="what")
    assert found == [[item for item in items if item != " "] for items in expected.values()]


def test_an_orders_other_columns_can_be_fields(baskets_in):
    text = "o,i,shop,price\n1,a,x,5\n1,b,x,50\n"
    reading = {"fields": ("shop",), "bins": {"price": (10,)}}
    found = baskets_in(text, reading=reading, group_by=["o"], item="i")
    assert found == [["a", "b", "shop=x", "price<10", "price>=10"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("order,product\n1,a\n,b\n", "line 3: 'order' has no value"),
        ("order,produce\n1,a\n", "no column 'product'.*nearest is 'produce'"),
    ],
)
def test_broken_orders_are_named(baskets_in, text, message):
    with pytest.raises(UsageError, match=message):
        baskets_in(text, group_by=["order"], item="product")
