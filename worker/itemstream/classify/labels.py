"""The labels seen so far, and the commonest of them."""

import numpy as np

from itemstream.classify.options import MAX_LABEL_LENGTH
from itemstream.kernels.jit import inline_kernel
from itemstream.kernels.structs import Doubles, Longs, Struct
from itemstream.spelling import Scalar, spell

NO_LABEL = -1

_FADING = 0.9  # of a class's claim to its place, each block


class Totals(Struct):
    counts: Longs  # by label id
    seen: int  # labelled records, including those of classes that have lost their place
    leader: int  # the first label to reach the highest count


class Labels:
    """The first `classes` ids are the model's classes. Later ones are new in this block."""

    def __init__(self, room: int) -> None:
        self.totals = Totals()
        self.totals.allocate(counts=room)
        self.totals.leader = NO_LABEL
        self.replace([], np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    @property
    def classes(self) -> int:
        return len(self.prior)

    def counts(self) -> Longs:
        return self.totals.counts[: len(self.values)]

    def replace(self, values: list[Scalar], counts: Longs, recent: Doubles, prior: Doubles) -> None:
        self.values = values  # by id, as first given
        self.ids = {spell(value): number for number, value in enumerate(values)}
        # By class, at the end of the last block: its faded count, and its share of the stream.
        self.recent, self.prior = recent, prior
        self.totals.counts[:] = 0
        self.totals.counts[: len(counts)] = counts

    def id_of(self, value: Scalar) -> int:
        """A label's id, which it is given if it is new."""
        text = spell(value)
        if text not in self.ids:
            if len(text) > MAX_LABEL_LENGTH:
                raise ValueError(f"a label has over {MAX_LABEL_LENGTH} characters")
            self.ids[text] = len(self.values)
            self.values.append(value)
        return self.ids[text]

    def settle(self, block: Longs, max_classes: int) -> Longs:
        """Make classes of the labels that have been commonest of late, and return their old ids."""
        recent = np.bincount(block, minlength=len(self.values)).astype(np.float64)
        recent[: self.classes] += _FADING * self.recent
        kept = np.sort(np.argsort(-recent, kind="stable")[:max_classes])
        totals, values = self.totals, [self.values[each] for each in kept]
        counts, leader = totals.counts[kept], totals.leader
        self.replace(values, counts, recent[kept], counts / totals.seen)
        totals.leader = int(np.searchsorted(kept, leader) if leader in kept else counts.argmax())
        return kept


@inline_kernel
def count_label(totals: Totals, label: int) -> None:
    if label == NO_LABEL:
        return
    totals.counts[label] += 1
    totals.seen += 1
    if totals.leader == NO_LABEL or totals.counts[label] > totals.counts[totals.leader]:
        totals.leader = label
