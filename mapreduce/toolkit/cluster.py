"""Reading another node's segments, and talking to its workers. This imports Ray."""

from ..workers.cluster.links import Abandoned, Link, Parcel
from ..workers.cluster.remote_segments import RemoteSegment

__all__ = ["Abandoned", "Link", "Parcel", "RemoteSegment"]
