"""`itemstream serve`."""

import argparse
import signal
import sys
import time

from itemstream.cli.arguments import settings_from
from itemstream.cli.logs import start_logging
from itemstream.view.reader import Reader
from itemstream.web.server import serving


def main(options: argparse.Namespace) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = settings_from(options)
    start_logging(settings.log)
    # It answers only once it has the whole picture.
    with (
        Reader.following(settings) as reader,
        serving(reader, options.host, options.port, only_localhost=options.only_localhost) as url,
    ):
        print(f"Serving group {settings.kafka.group} at {url}", flush=True)
        while True:
            time.sleep(1)
            reader.partitions()  # raises if the reader has stopped
