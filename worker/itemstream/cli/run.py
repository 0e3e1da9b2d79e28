"""`itemstream run`."""

import argparse
import logging
import os
import signal

from itemstream.cli.arguments import settings_from
from itemstream.kafka.topics import Cluster, prepare_outputs
from itemstream.kafka.worker import Worker
from itemstream.metrics import Metrics

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

_log = logging.getLogger(__name__)


def main(options: argparse.Namespace) -> None:
    # Until there is a worker there is nothing to finish, and compiling may swallow an exception.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    settings = settings_from(options)
    cluster = Cluster(settings.kafka)
    outputs = prepare_outputs(cluster, settings)
    metrics = Metrics()
    with metrics.served(settings.metrics) as url:
        worker = Worker(settings, cluster, outputs, metrics)
        _stop_on_signal(worker)
        _log.info(
            "reading %s as group %s: window %d, min_count %d, metrics %s",
            ", ".join(settings.kafka.topics),
            settings.kafka.group,
            settings.window.size,
            settings.window.threshold(),
            f"at {url}" if url else "off",
        )
        worker.run()
    _log.info("stopped")


def _stop_on_signal(worker: Worker) -> None:
    """The first signal stops the worker cleanly. A second kills it, which loses nothing either."""

    def stop(*_: object) -> None:
        worker.stop()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
