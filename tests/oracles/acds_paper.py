"""AC-DS as the paper has it, with sets and loops. Records are dicts of strings and numbers."""

import itertools
import math
from collections import Counter
from fractions import Fraction


def entropy(labels):
    return -sum(n / len(labels) * math.log2(n / len(labels)) for n in Counter(labels).values())


def fayyad_irani(pairs):
    """Cuts for a sorted list of (number, label)."""
    labels, size = [label for _, label in pairs], len(pairs)

    def cost(gap):
        return gap * entropy(labels[:gap]) + (size - gap) * entropy(labels[gap:])

    gaps = [gap for gap in range(1, size) if pairs[gap - 1][0] < pairs[gap][0]]
    if not gaps:
        return []
    gap = min(gaps, key=lambda gap: round(cost(gap), 6))
    whole, left, right = (len(set(x)) * entropy(x) for x in (labels, labels[:gap], labels[gap:]))
    delta = math.log2(3 ** len(set(labels)) - 2) - (whole - left - right)
    if entropy(labels) - cost(gap) / size <= (math.log2(size - 1) + delta) / size:
        return []
    cut = (pairs[gap - 1][0] + pairs[gap][0]) / 2
    return [*fayyad_irani(pairs[:gap]), cut, *fayyad_irani(pairs[gap:])]


class PaperACDS:
    def __init__(self, block_size, min_support):
        self.block_size, self.min_support = block_size, Fraction(str(min_support))
        self.memory = {}  # M: itemset -> (frequency by class, t)
        self.blocks, self.block, self.ranked = 0, [], []
        self.cuts, self.totals, self.majority = {}, Counter(), None

    def predict(self, record):
        """The label, its confidence, and the rule's items and count."""
        items = self.items(record)
        for itemset in self.ranked:
            if items.issuperset(itemset):
                frequencies = self.memory[itemset][0]
                label = max(frequencies, key=frequencies.get)
                return label, self.confidence(itemset), [(itemset, frequencies.total())]
        share = self.totals[self.majority] / self.totals.total() if self.totals else None
        return self.majority, share, []

    def learn(self, record, label):
        self.totals[label] += 1
        if self.totals[label] > self.totals[self.majority]:
            self.majority = label
        self.block.append((record, label))
        if len(self.block) == self.block_size:
            self.blocks += 1
            self.discretise()
            self.mine([(self.items(record), label) for record, label in self.block])
            self.block = []

    def discretise(self):
        for field in {f for x, _ in self.block for f in x if not isinstance(x[f], str)}:
            pairs = sorted((x[field], y) for x, y in self.block if field in x)
            self.cuts.setdefault(field, fayyad_irani(pairs))

    def items(self, record):
        items = set()
        for field, value in record.items():
            if isinstance(value, str):
                items.add(f"{field}={value}")
            elif cuts := self.cuts.get(field):
                below = [f"{cut:g}" for cut in cuts if cut < value][-1:]
                above = [f"{cut:g}" for cut in cuts if cut >= value][:1]
                upper = f"{field}<={above[0]}" if above else f"{field}>{below[0]}"
                items.add(f"{below[0]}<{upper}" if below and above else upper)
        return items

    def mine(self, block):
        def count(itemset):
            return Counter(label for items, label in block if items.issuperset(itemset))

        for itemset, (frequencies, _) in self.memory.items():
            frequencies.update(count(itemset))
        candidates, size = {(item,) for items, _ in block for item in items}, 1
        while candidates or any(len(itemset) >= size for itemset in self.memory):
            for itemset in candidates - self.memory.keys():
                self.memory[itemset] = count(itemset), self.blocks
            frequent = {
                s for s in self.memory if len(s) == size and self.supp(s) >= self.min_support
            }
            candidates, size = self.gen(frequent), size + 1
        self.decay()
        self.rank()

    def gen(self, frequent):
        joined = {(*p, q[-1]) for p in frequent for q in frequent if p[:-1] == q[:-1] and p < q}
        return {a for a in joined if frequent.issuperset(itertools.combinations(a, len(a) - 1))}

    def supp(self, itemset):
        frequencies, t = self.memory[itemset]
        seen = (self.blocks - t + 1) * self.block_size
        return Fraction(max(frequencies.values(), default=0), seen)

    def confidence(self, itemset):
        frequencies = self.memory[itemset][0]
        return max(frequencies.values()) / frequencies.total()

    def decay(self):
        allowance = self.min_support * self.block_size
        for itemset, (frequencies, t) in list(self.memory.items()):
            if max(frequencies.values(), default=0) + allowance * (t - 1) < allowance * self.blocks:
                del self.memory[itemset]

    def rank(self):
        self.ranked = sorted(
            (itemset for itemset in self.memory if self.confidence(itemset) > 0.5),
            key=lambda s: (-self.confidence(s), -self.memory[s][0].total(), len(s), s),
        )
