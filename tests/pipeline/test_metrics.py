import numpy as np
from prometheus_client import Histogram

from itemstream.metrics import BulkHistogram


def test_a_bulk_histogram_exposes_what_the_librarys_own_would():
    buckets, values = (0.25, 0.5, 1), [0, 0.25, 0.375, 0.5, 1, 7]
    ours, theirs = (
        BulkHistogram("t", "", buckets),
        Histogram("t", "", buckets=buckets, registry=None),
    )
    ours.observe(np.array(values[:2]))
    ours.observe(np.array([]))
    ours.observe(np.array(values[2:]))
    for value in values:
        theirs.observe(value)
    expected = [sample for sample in theirs.collect()[0].samples if sample.name != "t_created"]
    assert next(ours.collect()).samples == expected
