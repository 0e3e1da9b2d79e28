"""The definitions, applied directly. A window is a list of frozensets."""


def support(itemset, window):
    return sum(itemset <= transaction for transaction in window)


def closed_itemsets(window, min_count):
    """The closed sets are exactly the intersections of one or more transactions."""
    intersections = set()
    for transaction in set(window):
        intersections |= {transaction & other for other in intersections} | {transaction}
    counts = {itemset: support(itemset, window) for itemset in intersections if itemset}
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def delta(old_window, old, window, new, min_count):
    """The added, changed and removed (items, count, reason) between two answers, each sorted."""

    def entries(itemsets, reason):
        return sorted(
            (tuple(sorted(each)), support(each, window), reason(each)) for each in itemsets
        )

    def why_added(itemset):
        return "split" if support(itemset, old_window) >= min_count else "frequent"

    def why_removed(itemset):
        return "absorbed" if support(itemset, window) >= min_count else "infrequent"

    return (
        entries(new.keys() - old.keys(), why_added),
        entries((each for each in new if old.get(each, new[each]) != new[each]), lambda _: None),
        entries(old.keys() - new.keys(), why_removed),
    )
