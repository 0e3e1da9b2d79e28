"""`itemstream schema`."""

import argparse
import sys

from itemstream.messages import json_schema
from itemstream.metrics.catalogue import Metrics


def main(options: argparse.Namespace) -> None:
    if options.message == "metrics":
        print(*Metrics().table(), sep="\n")
    else:
        sys.stdout.buffer.write(json_schema(options.message))
