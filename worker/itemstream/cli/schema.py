"""`itemstream schema`."""

import argparse
import sys

from itemstream.messages import json_schema


def main(options: argparse.Namespace) -> None:
    sys.stdout.buffer.write(json_schema(options.message))
