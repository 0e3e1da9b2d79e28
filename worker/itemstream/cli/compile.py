"""`itemstream compile`."""

import argparse
from typing import get_args

from numba.core.event import install_recorder

from itemstream.classify.methods import compile_kernels
from itemstream.classify.options import Method
from itemstream.mining.miner import compile_miner


def main(_options: argparse.Namespace) -> None:
    with install_recorder("numba:compile") as compilations:
        compile_miner()
        for method in get_args(Method):
            compile_kernels(method)
    print("Compiled the kernels." if compilations.buffer else "The kernels were in the cache.")
