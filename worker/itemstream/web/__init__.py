"""The HTTP API and the page of `itemstream serve`."""
