"""Where kernels leave their predictions for a run of records."""

from itemstream.classify.labels import NO_LABEL, Totals
from itemstream.kernels.jit import inline_kernel
from itemstream.kernels.structs import Doubles, Ints, Struct

RUN = 1024
"""The most records that one call of a kernel takes."""

NO_RULE = -1


class Answers(Struct):
    label: Ints
    confidence: Doubles
    rule: Ints  # the main reason, or NO_RULE for a fallback

    def __init__(self) -> None:
        super().__init__()
        self.allocate(label=RUN, confidence=RUN, rule=RUN)


@inline_kernel
def fall_back(answers: Answers, record: int, totals: Totals) -> None:
    answers.rule[record] = NO_RULE
    answers.label[record] = totals.leader
    if totals.leader != NO_LABEL:
        answers.confidence[record] = totals.counts[totals.leader] / totals.seen
