"""One reader for both models: sources become tables, tables become binned `Events`."""

from .parts import Part, list_parts
from .reader import read_events

__all__ = ["Part", "list_parts", "read_events"]
