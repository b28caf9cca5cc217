"""The rates model: events raise or lower the rates of other processes."""

from ..graph import Edges
from .data import RateData
from .distributions import Bursts, Responses, TimedEvents
from .peaks import Correlograms, Heights, PolyaUrn

__all__ = [
    "Bursts",
    "Correlograms",
    "Edges",
    "Heights",
    "PolyaUrn",
    "RateData",
    "Responses",
    "TimedEvents",
]
