"""Results as CSV, in which no item can become a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from itemstream.view.answer import Itemset
from itemstream.view.results import AssociationRule, Counted
from itemstream.view.table import itemset_text

# A spreadsheet that expects another separator starts a cell after that, whatever the quotes say.
_FORMULA = re.compile(r'(^|[;,])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def itemsets_csv(found: Sequence[Counted], size: int) -> bytes:
    rows = ([_cell(each.items), len(each.items), each.count, each.count / size] for each in found)
    return _csv(["items", "size", "count", "support"], rows)


def rules_csv(rules: Sequence[AssociationRule], size: int) -> bytes:
    rows = (
        [_cell(r.antecedent), _cell(r.consequent), r.count, r.count / size, r.confidence, r.lift]
        for r in rules
    )
    return _csv(["if", "then", "count", "support", "confidence", "lift"], rows)


def _cell(itemset: Itemset) -> str:
    return _FORMULA.sub(r"\1'", itemset_text(itemset))


def _csv(header: list[str], rows: Iterable[list[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue().encode()
