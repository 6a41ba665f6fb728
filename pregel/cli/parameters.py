"""Turns `--param name=text` into the arguments of a program or an algorithm."""

from __future__ import annotations

import ast
import inspect
import typing
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mapreduce.errors import InputError, brief, unknown

if TYPE_CHECKING:
    from ..model.program import Parameter

Pairs = Annotated[
    list[str] | None, typer.Option("--param", "-p", metavar="NAME=VALUE", help="A parameter. May be repeated.")
]
WORDS = {"true": True, "false": False, "none": None}


def split_pairs(pairs: list[str]) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"expected NAME=VALUE, not {brief(pair)}", param_hint="--param")
        texts.setdefault(name, []).append(text)
    return texts


def check_names(texts: Mapping[str, Any], declared: Mapping[str, Parameter], owner: str) -> None:
    """Before the graph is read, which may take a while."""
    for name in texts:
        if name not in declared:
            raise InputError(f"{owner}: {unknown('parameter', name, declared)}")
    for name, parameter in declared.items():
        if name not in texts and parameter.default is inspect.Parameter.empty:
            raise InputError(f"{owner} needs the parameter {name!r}: pass --param {name}=VALUE")


def as_id(text: str, text_ids: bool) -> Any:
    with suppress(ValueError):
        return int(text) if not text_ids and str(int(text)) == text else text
    return text


def convert(name: str, texts: list[str], parameter: Parameter, text_ids: bool) -> Any:
    """Repeating a parameter gives a list, if it takes one of ids. Otherwise the last counts."""
    from ..model.schema import Id

    text, choices = texts[-1], typing.get_args(parameter.annotation)
    if any(typing.get_args(choice) == (Id,) for choice in choices) and (len(texts) > 1 or Id in choices):
        ids = [as_id(each, text_ids) for each in texts]
        return ids if len(ids) > 1 else ids[0]
    expected = parameter.annotation if parameter.annotation in (int, float, bool, str) else type(parameter.default)
    if parameter.is_id:
        return as_id(text, text_ids)
    if expected is str:
        return text
    value = _literal(text)
    if expected is float and type(value) is int:
        return float(value)
    # A default of 0 often stands for any number, so only an annotation rules out a float.
    allowed = {
        float: (float,),
        bool: (bool, int),
        int: (int,) if parameter.annotation is int else (int, float),
    }
    if expected in allowed and value is not None and type(value) not in allowed[expected]:
        raise InputError(f"the parameter {name!r} must be of type {expected.__name__}, not {brief(text)}")
    return value


def _literal(text: str) -> Any:
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text)
    return float(text) if text.lstrip("+-") in ("inf", "nan") else text
