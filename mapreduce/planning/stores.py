"""Plans `write_store`: a new store, or a segment more in each bucket of one that exists."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from ..errors import Error, InputError, brief
from ..formats.manifest import decode_schema, encode_schema
from ..formats.storable import storable
from ..formats.store import Bucket, Writer
from ..io.parts import Manifest, load_manifest
from ..operators.types import TypeClash, unify
from .flow import Flow
from .folders import FolderOutput, Written
from .outputs import bucketed

MOST_BUCKETS = 64


def to_update(output: FolderOutput, keys: tuple[str, ...]) -> Manifest | None:
    """None if there is no store yet."""
    root, shown = output.destination.root, output.destination.shown
    manifest = load_manifest(root)
    if manifest is None:
        output.destination.check([""], output.inputs)
    elif manifest.format != "store":
        raise InputError(f"{shown}: this is not a store, so it cannot be updated")
    elif manifest.key_columns != list(keys):
        raise InputError(f"{shown}: this store's key is {brief(manifest.key_columns)}, not {brief(list(keys))}")
    else:
        manifest.verify(root)
    return manifest


def write(output: FolderOutput, flow: Flow, keys: tuple[str, ...], delete: str | None, earlier: Manifest | None) -> int:
    assert flow.empty is not None
    job, shown, empty = output.job, output.destination.shown, flow.empty
    if delete is not None:
        if empty[delete].dtype not in (pl.Boolean, pl.Null):
            raise InputError(f"delete= needs a column of bools, and {brief(delete)} is of {empty[delete].dtype}")
        empty = empty.drop(delete)
    try:
        before = [pl.DataFrame(schema=decode_schema(earlier.schema))] if earlier and earlier.schema else []
        schema = encode_schema(unify([*before, storable(empty, "parquet")]))
    except TypeClash as clash:
        raise InputError(f"{shown}: with the rows that it has, {clash}: cast the column") from None
    buckets = list(map(Bucket, earlier.buckets, earlier.dead_bytes or [0] * len(earlier.files))) if earlier else []

    def describe(now: Manifest | None, new: Written, made: list[Bucket]) -> Manifest:
        if output.destination.keeps and now != earlier:  # a claim at a URI has lapsed
            raise Error(f"{shown}: another job has updated this store meanwhile, so this update was not kept")
        sizes = (earlier.files if earlier else {}) | new
        manifest = Manifest("store", {name: sizes[name] for own in made for name in own.segments}, schema, keys[0])
        manifest = manifest if len(keys) == 1 else replace(manifest, key=None, keys=list(keys))
        segments, dead = [own.segments for own in made], [own.dead_bytes for own in made]
        return replace(manifest, segments=segments, dead_bytes=dead) if earlier else manifest

    flow = bucketed(job, flow, keys, len(buckets) or min(job.partitions_for(flow.size), MOST_BUCKETS))
    return output.fill(flow, "store", ".sqlite", Writer(keys, delete, output.destination.root, buckets), describe)
