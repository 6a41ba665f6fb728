"""Carries a user's functions and objects to the workers, with the modules that they import."""

from __future__ import annotations

import io
import pickle
import secrets
import sys
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from ..dependencies.modules import Source, code_of, loaded_modules, read_source
from ..dependencies.ownership import SCRIPTS, is_users_module
from ..errors import ProgramError
from . import importing, stand_ins
from .pickling import CodePickler, modules_by_value
from .segments import Blob

T = TypeVar("T")
LARGEST_IN_A_MESSAGE = 1 << 20  # a larger one is written once, for all the workers to read


class Shipped(Generic[T]):
    """An object as the driver has it now. It is pickled only if it leaves the process, and then once."""

    _is_plain = False

    def __init__(self, value: T, what: str) -> None:
        self._value, self._what = [value], what
        self._bytes: bytes | Blob | None = None

    @classmethod
    def plain(cls, value: T, what: str) -> Shipped[T]:
        """For one that holds nothing of the user's but numbers, and so needs no code with it."""
        shipped = cls(value, what)
        shipped._is_plain = True
        return shipped

    def __getstate__(self) -> dict[str, Any]:
        if self._is_plain:
            return vars(self)
        if self._bytes is None:
            try:
                self._bytes = data = dump(self._value[0])
            except Exception as error:
                raise ProgramError(
                    f"{self._what} cannot be sent to the workers: {error}\n"
                    "Keep such objects out of it, or pass workers=0."
                ) from None
            if len(data) > LARGEST_IN_A_MESSAGE:
                self._bytes = Blob()
                self._bytes.append(data)
        return {"_value": [], "_what": self._what, "_bytes": self._bytes}

    def get(self) -> T:
        if not self._value:
            assert self._bytes is not None
            data = self._bytes.view() if isinstance(self._bytes, Blob) else self._bytes
            try:
                self._value.append(pickle.loads(data))
            except Exception as error:
                raise ProgramError(f"a worker cannot load {self._what}: {type(error).__name__}: {error}") from None
        return self._value[0]


def dump(value: Any, with_imports: bool = True) -> bytes:
    """For `pickle.loads`. From the driver, it also brings a worker the modules that its functions import."""
    token = secrets.token_hex(8) if with_imports and not importing.is_worker() else None
    with modules_by_value():
        if shipment := _copied(value, token):
            doubtful = {name: _copied(sys.modules[name], token) for name in shipment.doubtful_modules()}
            return shipment.sealed({name: each and each.sealed({}) for name, each in doubtful.items()})
    return _Shipment(token, {}, copies_modules=False).add(value).sealed({})  # so the worker has to import them


def _copied(value: Any, token: str | None) -> _Shipment | None:
    """None if even stand-ins do not make it possible to copy the user's modules."""
    places: dict[int, stand_ins.Place] = {}
    while True:
        shipment = (_ShipmentWithStandIns if places else _Shipment)(token, places)
        try:
            return shipment.add(value)
        except MemoryError:
            raise
        except Exception:
            found = stand_ins.places(members for members, _, _ in shipment.namespaces.values())
            if found.keys() <= places.keys():
                return None
            places = places | found


class _Shipment(CodePickler):
    """Pickles a value and then, in turns, the modules that what came before imports. With no token, only the value."""

    def __init__(self, token: str | None, places: Mapping[int, stand_ins.Place], copies_modules: bool = True) -> None:
        self._file, self._token, self._places, self._turns = io.BytesIO(), token, places, 0
        self._sources: dict[str, Source | None] = {}
        super().__init__(self._file, copies_modules)

    def add(self, value: Any) -> _Shipment:
        self.dump(value)
        done = set[str](SCRIPTS)
        if not self._copies_modules:
            self.imported |= dict.fromkeys(loaded_modules())
        while self._token and (names := [name for name in self.imported if name not in done]):
            done.update(names)
            if copies := {name: sys.modules[name] for name in names if self._is_copied(name)}:
                self.dump(copies)
                self._turns += 1
        return self

    def doubtful_modules(self) -> list[str]:
        """Those that it may import in a way that cannot be followed. A worker opens one only when that happens."""
        if not (self._token and (self.computes_imports or self.sealed_code)):
            return []
        others = [name for name in loaded_modules() if name not in self.imported]
        if self.computes_imports:
            return others
        return [name for name in others if any(name.partition(".")[0].encode() in each for each in self.sealed_code)]

    def sealed(self, doubtful: dict[str, bytes | None]) -> bytes:
        is_open = self.computes_imports or bool(self.sealed_code)
        needs_imports = self._token and (self._turns or self._sources or is_open)
        if not (needs_imports or self._places):
            return self._file.getvalue()
        imports = self._token and importing.Imports(self._token, self._sources, doubtful, is_open)
        return pickle.dumps(_Arrival(imports, self._file.getvalue(), self._turns))

    def _is_copied(self, name: str) -> bool:
        """If it is the user's and is not loaded here, its text goes instead."""
        if name in sys.modules and self._copies_modules:
            return is_users_module(sys.modules[name])
        if (top := name.partition(".")[0]) not in sys.modules or is_users_module(sys.modules[top]):
            self._sources[name] = source = read_source(name)
            for code, namespace in code_of(name, source) if source else ():
                self.note_imports(code, namespace)
        return False


class _ShipmentWithStandIns(_Shipment):
    def persistent_id(self, obj: Any) -> Any:
        if place := self._places.get(id(obj)):
            self._sources[place.module] = read_source(place.module)
            return tuple(place)
        return None


class _Arrival:
    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return arrive, self._arguments


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, place: Any) -> Any:
        return stand_ins.take(*place)


def arrive(imports: importing.Imports | None, data: bytes, turns: int) -> Any:
    """Checkpoints may name this function."""
    if imports and importing.is_worker():
        importing.prepare(imports)
    unpickler = _Unpickler(io.BytesIO(data))
    value = unpickler.load()
    for _ in range(turns if importing.is_worker() else 0):
        importing.install(unpickler.load())
    return value
