"""The folders that `partition_by` makes, and the manifest of an output in which only some of them are replaced."""

from __future__ import annotations

import urllib.parse
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from ..errors import InputError, brief, printable, warn
from ..formats.manifest import decode_schema, encode_schema
from ..formats.text_types import CANDIDATES, best_type, cast_to, possible_types
from ..io.finding import NULL_FOLDER, folder_values
from ..io.parts import Manifest
from ..operators.conversion import convert, refuse
from ..operators.frames import Frames
from ..operators.python_values import TEXT_YEARS, check_times
from ..operators.types import TypeClash, unify
from .destinations import Destination, manifest_if_whole


def as_text(values: pl.Series) -> pl.Series:
    """For folders' names, from which each must come back as it is."""
    text = convert(check_times(values.to_frame(), TEXT_YEARS).to_series(), pl.String())
    refuse(values, cast_to(text, values.dtype).ne_missing(values), values.dtype, "cannot be a folder's name")
    return text


def folder_name(column: str, value: str | None) -> str:
    """Escaped, so that a value cannot name another folder, one that readers pass over, or that of the nulls."""
    name, text = (urllib.parse.quote(part, safe="") for part in (column, value or ""))
    name = _first_escaped(name) if name.startswith(("_", ".")) else name
    return f"{name}={NULL_FOLDER if value is None else _first_escaped(text) if text == NULL_FOLDER else text}"


def _first_escaped(text: str) -> str:
    return f"%{ord(text[0]):02X}{text[1:]}"


def check_columns(empty: pl.DataFrame, columns: Iterable[str]) -> None:
    if set(empty.columns) <= set(columns):
        raise InputError("partition_by takes every column, which leaves none for the files")
    for name, dtype in ((name, empty[name].dtype) for name in columns if name in empty):
        if dtype.is_nested() or dtype == pl.Duration:
            raise InputError(f"partition_by: the column {brief(name)} is of {dtype}, which cannot be a folder's name")


def _columns_of(name: str) -> list[str]:
    return [column for column, _ in folder_values(tuple(name.split("/")))]


def values_of_prefix(destination: Destination) -> pl.DataFrame:
    """One row, of what a name such as `out/day=3` says, in the types that `out` has."""
    manifest = manifest_if_whole(destination.root)
    types = decode_schema(manifest.schema) if manifest and manifest.schema else {}
    texts = [pl.Series(name, [x], pl.String) for name, x in folder_values(tuple(destination.prefix.split("/")))]
    typed = [cast_to(t, types.get(t.name) or best_type(possible_types(t, CANDIDATES))) for t in texts]
    for given, text, own in zip(destination.prefix.split("/"), texts, typed, strict=False):
        if own.null_count() > text.null_count():
            raise InputError(
                f"{destination.shown}: {brief(text[0])} is not a {own.dtype}, as {brief(own.name)} is there"
            )
        if (usual := folder_name(own.name, as_text(own)[0])) != given:
            raise InputError(f"{destination.shown}: this partition's folder is named {usual}")
    return pl.DataFrame(typed)


def without_prefix(shown: str, values: pl.DataFrame, frames: Frames) -> Frames:
    """A column that the folder's name gives must agree with it, and is not written."""
    for frame in frames:
        for own in (own for own in values if own.name in frame):
            distinct = frame[own.name].unique(maintain_order=True)
            for at in as_text(distinct).ne_missing(as_text(own)).arg_true()[:1]:
                raise InputError(
                    f"{shown}: a row has {brief(distinct[at])} for {brief(own.name)}, so it belongs elsewhere"
                )
        yield frame.drop(values.columns, strict=False)


def merged(destination: Destination, earlier: Manifest | None, new: Manifest) -> Manifest:
    """The earlier output, with the job's partitions in place of its own."""
    scopes = tuple(destination.scopes(new.files))
    if destination.keeps and new.schema:
        _check_spellings(destination, {name.rpartition("/")[0] for name in earlier.files} if earlier else set(), new)
    if earlier is None or destination.is_whole or (earlier.schema and not decode_schema(earlier.schema)):
        return new
    kept = {name: size for name, size in earlier.files.items() if not name.startswith(scopes)}
    present = {name.rpartition("/")[0] for name in destination.root.files()}
    if gone := {folder for name in kept if (folder := name.rpartition("/")[0]) not in present}:
        more = f" and {len(gone) - 1:,} more" * (len(gone) > 1)
        warn(f"{destination.root.shown} no longer has {printable(min(gone))}{more}, which it now leaves out")
        kept = {name: size for name, size in kept.items() if name.rpartition("/")[0] not in gone}
    if not (kept and new.files):
        return replace(earlier, files=kept) if kept else new
    check_alike(destination, replace(earlier, files=kept), new.format, _columns_of(next(iter(new.files))))
    schemas = [pl.DataFrame(schema=decode_schema(each.schema)) for each in (earlier, new) if each.schema]
    try:
        schema = encode_schema(unify(schemas)) if schemas else None
    except TypeClash as clash:
        raise InputError(f"{destination.shown}: with the partitions that stay, {clash}: cast the column") from None
    return Manifest(new.format, dict(sorted((kept | new.files).items())), schema)


def _check_spellings(destination: Destination, known: set[str], new: Manifest) -> None:
    """A folder that was named by hand, such as `month=01`, would stay beside the job's `month=1`."""
    types, scopes = decode_schema(new.schema or ""), destination.scopes(new.files)
    for folder in {name.rpartition("/")[0] for name in destination.root.files()} - known:
        values = [pl.Series(name, [x], pl.String) for name, x in folder_values((*folder.split("/"), ""))]
        if all(each.name in types for each in values):
            typed = [
                cast_to(
                    each.str.replace(r"^0+(\d)", "${1}") if types[each.name].is_numeric() else each, types[each.name]
                )
                for each in values
            ]
            usual = "".join(f"{folder_name(each.name, as_text(each)[0])}/" for each in typed)
            if usual in scopes and not f"{folder}/".startswith(usual) and not any(each.null_count() for each in typed):
                raise InputError(
                    f"{destination.shown}: it has {printable(folder)}, which this job would write as {usual[:-1]}"
                )


def check_alike(destination: Destination, earlier: Manifest, format: str, columns: list[str]) -> None:
    theirs = _columns_of(next(iter(earlier.files)))
    if (earlier.format, theirs) != (format, columns):
        there, here = (
            f"{kind} {f'partitioned by {brief(names)}' if names else 'with no partitions'}"
            for kind, names in ((earlier.format, theirs), (format, columns))
        )
        raise InputError(f"{destination.shown}: what would stay is {there}, and this job writes {here}")
