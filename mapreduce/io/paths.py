"""From the path or the URI that a user gives to a `Location`."""

from __future__ import annotations

import os
import re
import urllib.parse
from collections.abc import Iterable

from ..errors import InputError, printable
from .local import LocalPath
from .location import Location
from .uris import OBJECT_STORES, Uri

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
# A `?` that is not followed by `name=` is a wildcard.
FORM = re.compile(r"([a-z][a-z0-9+.-]+)://(?:([^/]*)@)?([^/?]*)/*(.*?)/*(\?\w+=.*)?", re.IGNORECASE | re.DOTALL)


def locate(path: PathLike | Location) -> Location:
    if isinstance(path, Location):
        return path
    if not (match := FORM.fullmatch(os.fspath(path))):
        if re.match(r"(s3|gs|gcs|hdfs):/", os.fspath(path)):
            raise InputError(f"{printable(os.fspath(path), None)}: a URI needs two slashes, and pathlib.Path drops one")
        return LocalPath(path)
    scheme, user, host, key, query = match.groups("")
    if scheme.lower() == "file":
        return LocalPath(f"/{urllib.parse.unquote(key)}")
    if scheme.lower() in OBJECT_STORES and {".", ".."} & set(key.split("/")):  # which would be signed wrongly
        name = printable(f"{scheme}://{host}/{key}", None)
        raise InputError(f"{name}: an object store does not follow `.` or `..`; write the path without them")
    return Uri(scheme.lower(), host, key, user, query)


def shown(path: PathLike | Location) -> str:
    """As errors name it, without any keys or options."""
    return locate(path).shown
