"""What the user has said about a file."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

FileFormat = Literal["text", "json", "csv"]
Meaning = Literal["baskets", "table"]

FORMATS: dict[str, FileFormat] = {
    **dict.fromkeys((".dat", ".txt"), "text"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
}

MISSING = (
    *("NA", "N/A", "#N/A", "null", "NaN", "?", "\\N", "inf", "-inf"),
    *("<NA>", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
)


class Layout(NamedTuple):
    """None leaves a choice to the file's name and content."""

    format: FileFormat | None = None
    meaning: Meaning | None = None
    group_by: Sequence[str] = ()
    item: str | None = None
    separator: str | None = None
    decimal: str | None = None
    skip: int | None = None  # lines before the header or the first record
    missing: Sequence[str] = MISSING
    labelled: bool = False  # it is read for its features, so a CSV is a table

    def missing_cells(self) -> set[str]:
        """Case folded."""
        return {"", *(spelling.strip().casefold() for spelling in self.missing)}
