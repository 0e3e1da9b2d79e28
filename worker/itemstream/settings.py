"""Every setting, with its default and what makes it valid. See docs/settings.md."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from itemstream.classify.options import Method, Options
from itemstream.mining.threshold import resolve_min_count

DEFAULT_MIN_SUPPORT = 0.01

Text = Annotated[str, Meta(min_length=1)]
Format = Literal["json", "text"]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class KafkaSettings(Section, frozen=True):
    bootstrap_servers: Text = "localhost:9092"
    group: Text = "itemstream"
    topics: Annotated[tuple[str, ...], Meta(min_length=1)] = ("transactions",)
    client: dict[str, str | bool | int | float] = field(default_factory=dict)


class InputSettings(Section, frozen=True):
    format: Format = "json"
    items: Text = "items"
    fields: tuple[Text, ...] = ()
    id: str = "id"
    dead_letter_topic: str = "itemstream-dead-letters"

    def __post_init__(self) -> None:
        for path in (self.items, self.id, *self.fields):
            _check_path(path)
        if self.fields and self.format != "json":
            raise ValueError(f"{self.format} records have no fields to take items from")

    def fields_beside(self, label: str | None) -> list[str]:
        """The fields that give items. Where there is a label, it and the id never do."""
        return [
            path for path in dict.fromkeys(self.fields) if not label or path not in (label, self.id)
        ]


class WindowSettings(Section, frozen=True):
    size: int = 10_000
    min_support: float | None = None
    min_count: int | None = None

    def __post_init__(self) -> None:
        self.threshold()

    def threshold(self) -> int:
        """The count from which an itemset is frequent."""
        neither = self.min_support is None and self.min_count is None
        support = DEFAULT_MIN_SUPPORT if neither else self.min_support
        return resolve_min_count(self.size, support, self.min_count)


class DeltaSettings(Section, frozen=True):
    topic: str = "itemset-deltas"
    snapshot_topic: str = "itemset-snapshots"
    max_delay_ms: Annotated[int, Meta(ge=1)] = 100
    max_bytes_per_second: Annotated[int, Meta(ge=1)] = 4_000_000
    enabled: bool = True


class StateSettings(Section, frozen=True):
    topic: str | None = None
    checkpoint_seconds: Annotated[float, Meta(gt=0)] = 30.0


class ClassifierSettings(Options, frozen=True):
    label: Text | None = None
    method: Method = "ac-ds"
    topic: str = "predictions"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_for(self.method)


class MetricsSettings(Section, frozen=True):
    listen: str = "127.0.0.1:9464"

    def __post_init__(self) -> None:
        self.address()

    def address(self) -> tuple[str, int] | None:
        if not self.listen:
            return None
        match = re.fullmatch(r"\[?(.+?)\]?:(\d{1,5})", self.listen)
        if not match or int(match[2]) > 65_535:
            raise ValueError(f'listen must be "host:port", or "" for none, not {self.listen!r}')
        return match[1], int(match[2])


class Settings(Section, frozen=True):
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    input: InputSettings = field(default_factory=InputSettings)
    window: WindowSettings = field(default_factory=WindowSettings)
    deltas: DeltaSettings = field(default_factory=DeltaSettings)
    state: StateSettings = field(default_factory=StateSettings)
    classifier: ClassifierSettings = field(default_factory=ClassifierSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)

    def __post_init__(self) -> None:
        topics = [*self.kafka.topics, self.deltas.topic, self.input.dead_letter_topic]
        topics.append(self.state_topic())
        if self.classifier.label:
            topics.append(self.classifier.topic)
        for topic in topics:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
                raise ValueError(f"{topic!r} is not a topic name: use letters, digits, . _ and -")
            if topics.count(topic) > 1:
                raise ValueError(
                    f"topic {topic!r} is named twice among kafka.topics, deltas.topic, "
                    "classifier.topic, state.topic and input.dead_letter_topic"
                )
        if not self.deltas.enabled and not self.classifier.label:
            raise ValueError(
                "with deltas.enabled = false and no classifier.label there is nothing to publish"
            )

    def state_topic(self) -> str:
        """A group's name may hold what a topic's cannot. Keys tell groups apart anyway."""
        return (
            self.state.topic or re.sub(r"[^A-Za-z0-9._-]", "_", self.kafka.group)[:200] + "-state"
        )

    def check_for_records(self) -> None:
        """Check what matters where the label is a path into records, and not a table's column."""
        if not (label := self.classifier.label):
            return
        _check_path(label)
        if self.input.format != "json":
            raise ValueError(f"{self.input.format} records have no path to take a label from")
        if label == self.input.items:
            raise ValueError(f"{label!r} cannot be both classifier.label and input.items")
        self.classifier.check_kinds(self.input.fields_beside(label), "input.fields")


def _check_path(path: str) -> None:
    if re.search(r'["\\\x00-\x1f]', path):
        raise ValueError(f"the path {path!r} has a quote, backslash or control character")
