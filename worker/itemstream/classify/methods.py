"""The classifiers by the names that settings give them."""

import msgspec

from itemstream.classify.acds import ACDS
from itemstream.classify.model import RuleModel
from itemstream.classify.options import Method, Options
from itemstream.classify.weighted import WeightedRules

MODELS: dict[Method, type[RuleModel]] = {model.method: model for model in (ACDS, WeightedRules)}


def make_model(method: Method, options: Options) -> RuleModel:
    given = msgspec.structs.asdict(options)
    return MODELS[method](**{name: given[name] for name in Options.__struct_fields__})


def compile_kernels(method: Method) -> None:
    """Take a small model through everything that it does, so that a real one need never wait."""
    baskets = [["a", "b"], ["a"], ["b"], []] * 8
    MODELS[method](block_size=16).predict_then_learn(baskets, ["x", "y", "y", "x"] * 8)
