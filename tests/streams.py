"""Endless random streams of the kinds that trip miners up. Each takes a `random.Random`."""

import itertools


def _draw(chance, odds):
    return frozenset(item for item, odd in odds.items() if chance.random() < odd)


def sparse(chance):
    odds = {f"i{rank}": 0.7 / rank for rank in range(1, chance.randint(3, 30))}
    while True:
        yield _draw(chance, odds)


def dense(chance):
    """Items that are nearly always there, so that closures keep growing and shrinking."""
    odds = {item: chance.choice([0.5, 0.9, 0.97, 0.995, 1]) for item in "abcdefg"}
    while True:
        yield _draw(chance, odds)


def drifting(chance):
    while True:
        odds = {item: chance.choice([0, 0.05, 0.3, 0.6, 0.95, 1]) for item in "abcdefg"}
        for _ in range(chance.randint(1, 150)):
            yield _draw(chance, odds)


def changing_vocabulary(chance):
    """Items come and go for good, and every transaction has one of its own."""
    lifetime = chance.choice([3, 20, 100])
    for number in itertools.count():
        first = number // lifetime
        yield _draw(chance, {f"v{first + age}": 0.6 for age in range(5)}) | {f"own{number}"}


def patterns(chance):
    """Overlapping bundles that now and then lack an item, so that ties form and break."""
    stock = [chance.sample("abcdefghijklmn", chance.randint(2, 5)) for _ in range(6)]
    while True:
        items = itertools.chain(*chance.sample(stock, chance.choice([0, 1, 1, 2])))
        yield frozenset(item for item in items if chance.random() < 0.96)


def many_bundles(chance):
    """More frequent items than keep a bit-sequence, each rare enough to be projected."""
    stock = [[f"b{chance.randrange(600)}" for _ in range(4)] for _ in range(150)]
    while True:
        items = chance.choice(stock) + chance.choice(stock[:10])[:2] * (chance.random() < 0.3)
        yield frozenset(item for item in items if chance.random() < 0.9)


def runs(chance):
    """One basket again and again, so that an itemset goes from nowhere to frequent at a stroke."""
    while True:
        basket = frozenset(chance.sample("abcdef", chance.randint(0, 3)))
        yield from [basket] * chance.choice([1, 2, 4, 5, 9, 10, 30])


SMALL = [runs, sparse, dense, drifting, changing_vocabulary, patterns]
