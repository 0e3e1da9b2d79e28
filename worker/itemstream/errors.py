"""Failures that a user can act on. The command line prints them as one line, with no traceback."""


class ItemstreamError(Exception):
    exit_status: int


class UsageError(ItemstreamError):
    """Bad flags, settings or input file."""

    exit_status = 2


class RunError(ItemstreamError):
    """Something failed while running."""

    exit_status = 1
