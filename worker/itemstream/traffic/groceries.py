"""The demo's shop: steady habits, impulse buys, and a spell of barbecue weather now and then."""

import itertools
import random
from collections.abc import Iterator

_HABITS = {
    ("bread", "butter"): 0.16,
    ("coffee", "milk"): 0.14,
    ("parmesan", "pasta", "tomatoes"): 0.11,
    ("beer", "crisps"): 0.12,
    ("bananas", "oats", "yogurt"): 0.10,
    ("bacon", "eggs"): 0.10,
    ("cheese", "wine"): 0.09,
}
_BARBECUE, _BARBECUE_SHARE = ("charcoal", "ketchup", "sausages"), 0.20
_IMPULSES = (
    *("apples", "carrots", "chocolate", "lemons", "onions", "rice", "soap", "tea"),
    *itertools.chain(*_HABITS, _BARBECUE),
)
_OCCASIONS = {
    "barbecue": {"charcoal", "sausages"},
    "party": {"beer", "crisps"},
    "dinner": {"pasta", "tomatoes"},
    "breakfast": {"bacon", "eggs"},
}
_NO_OCCASION, _WHIM_SHARE = "everyday", 0.04


def grocery_orders(period: int, seed: int = 0) -> Iterator[dict[str, object]]:
    """Baskets, each with the occasion that the shopper gave, which is mostly the obvious one."""
    chance = random.Random(2 * seed + 1)
    for basket in _baskets(period, 2 * seed):
        obvious = (occasion for occasion, signs in _OCCASIONS.items() if signs.issubset(basket))
        whim = chance.random() < _WHIM_SHARE
        yield {"items": basket, "occasion": _NO_OCCASION if whim else next(obvious, _NO_OCCASION)}


def _baskets(period: int, seed: int) -> Iterator[list[str]]:
    """An endless stream. In each `period` baskets, the barbecue lasts from 40% to 70% through."""
    chance = random.Random(seed)
    for number in itertools.count():
        basket = set(chance.sample(_IMPULSES, chance.randint(1, 3)))
        for habit, share in _HABITS.items():
            if chance.random() < share:
                basket.update(habit)
        if 0.4 <= number % period / period < 0.7 and chance.random() < _BARBECUE_SHARE:
            basket.update(_BARBECUE)
        yield sorted(basket)
