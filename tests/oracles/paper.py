"""NewMoment as the paper has it: shifting bit-sequences, and a hash table keyed by support."""

from collections import defaultdict

from bitarray.util import zeros


class PaperMiner:
    def __init__(self, window, min_count, first_window=()):
        self.min_count = min_count
        self.bits = defaultdict(lambda: zeros(window))
        self.table = defaultdict(set)
        for position, transaction in enumerate(first_window, window - len(first_window)):
            for item in transaction:
                self.bits[item][position] = 1
        self.build(frozenset(), self._nodes(self.bits, min_count))

    def closed(self):
        return {itemset: support for support, found in self.table.items() for itemset in found}

    def slide(self, transaction):
        oldest = frozenset(item for item, bits in self.bits.items() if bits[0])
        for bits in self.bits.values():
            bits <<= 1
        nodes = self._nodes(oldest, self.min_count - 1)
        self.delete(frozenset(), nodes, oldest, defaultdict(set))
        for item in transaction:
            self.bits[item][-1] = 1
        self.append(frozenset(), self._nodes(transaction, self.min_count))

    def build(self, parent, siblings):
        for itemset, support, children in _visit(parent, siblings, self.min_count, self.table):
            self.build(itemset, children)
            if all(bits.count() < support for _, bits in children):
                self.table[support].add(itemset)

    def append(self, parent, siblings):
        """Build over the subsets of the new transaction. Each has gained one in support."""
        for itemset, support, children in _visit(parent, siblings, self.min_count, self.table):
            self.append(itemset, children)
            if all(bits.count() < support for _, bits in children):
                self.table[support - 1].discard(itemset)
                self.table[support].add(itemset)

    def delete(self, parent, siblings, oldest, were_closed):
        """Visit the subsets of the oldest transaction that were frequent with it."""
        for itemset, support, children in _visit(parent, siblings, self.min_count - 1, were_closed):
            self.delete(itemset, children, oldest, were_closed)
            if itemset in self.table[support + 1]:
                self.table[support + 1].remove(itemset)
                were_closed[support].add(itemset)
                absorbed = any(itemset < other and other - oldest for other in self.table[support])
                if support >= self.min_count and not absorbed:
                    self.table[support].add(itemset)

    def _nodes(self, items, least):
        nodes = [(item, self.bits[item]) for item in sorted(set(items))]
        return [(item, bits) for item, bits in nodes if bits.count() >= least]


def _visit(parent, siblings, least, table):
    """Each sibling that passes leftcheck, with its support and its frequent children."""
    for position, (item, bits) in enumerate(siblings):
        itemset, support = parent | {item}, bits.count()
        if not any(itemset < other for other in table[support]):
            children = [(other, bits & others) for other, others in siblings[position + 1 :]]
            yield itemset, support, [child for child in children if child[1].count() >= least]
