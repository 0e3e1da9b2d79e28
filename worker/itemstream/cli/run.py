"""`itemstream run`."""

import argparse
import logging
import os
import signal

from itemstream.cli.arguments import settings_from
from itemstream.errors import UsageError
from itemstream.kafka.job import Job
from itemstream.kafka.topics import Cluster, prepare_outputs
from itemstream.kafka.worker import Worker
from itemstream.metrics import Metrics
from itemstream.registry.schemas import Schemas
from itemstream.settings import Settings

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

_log = logging.getLogger(__name__)


def main(options: argparse.Namespace) -> None:
    # Until there is a worker there is nothing to finish, and compiling may swallow an exception.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    settings = settings_from(options)
    try:
        settings.check_for_topics()
    except ValueError as error:
        raise UsageError(f"bad setting: {error}") from None
    schemas = Schemas(settings) if settings.registry.url else None
    cluster = Cluster(settings.kafka)
    outputs = prepare_outputs(cluster, settings)
    metrics = Metrics()
    with metrics.served(settings.metrics) as url:
        worker = Worker(Job(settings, outputs, metrics, schemas), cluster)
        _stop_on_signal(worker)
        _log.info(
            "reading %s as group %s: %s, metrics %s",
            ", ".join(settings.kafka.topics),
            settings.kafka.group,
            _describe(settings),
            f"at {url}" if url else "off",
        )
        worker.run()
    _log.info("stopped")


def _describe(settings: Settings) -> str:
    window, classifier = settings.window, settings.classifier
    jobs = [f"window {window.size}, min_count {window.threshold()}"] * settings.deltas.enabled
    if classifier.label:
        jobs.append(f"predicting {classifier.label} by {classifier.method}")
    return ", ".join(jobs)


def _stop_on_signal(worker: Worker) -> None:
    """The first signal stops the worker cleanly. A second kills it, which loses nothing either."""

    def stop(*_: object) -> None:
        worker.stop()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
