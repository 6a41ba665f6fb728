"""Shared arrays, packed objects, shipped code, and the shuffle."""

from ..shuffle.fetching import fetch_in_ranges, on_this_node
from ..shuffle.map_output import MapOutput, chunks_by_stretch
from ..shuffle.spills import Spill
from ..transport.arrays import Array, SharedArray, side_by_side, working_array
from ..transport.frozen import Frozen, Unpickler, thaw
from ..transport.joined import no_backups
from ..transport.packing import Packer, Unpacker, pack, unpack
from ..transport.segments import Segment, any_lost, whereabouts
from ..transport.shipping import Shipped, dump

__all__ = [
    "Array",
    "Frozen",
    "MapOutput",
    "Packer",
    "Segment",
    "SharedArray",
    "Shipped",
    "Spill",
    "Unpacker",
    "Unpickler",
    "any_lost",
    "chunks_by_stretch",
    "dump",
    "fetch_in_ranges",
    "no_backups",
    "on_this_node",
    "pack",
    "side_by_side",
    "thaw",
    "unpack",
    "whereabouts",
    "working_array",
]
