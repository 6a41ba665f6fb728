"""Compiled code gives Python's answer, raises, or does not compile. It never gives another answer."""

import collections
import enum
import functools
import itertools
import math
import operator
import random
import re
import textwrap
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorder import compiled

from pregel.compiler.errors import OVERFLOW, Fault, Unsupported

INTEGERS = [
    0,
    1,
    -1,
    2,
    3,
    -7,
    10,
    63,
    64,
    2**31,
    2**53 + 1,
    -(2**53) - 3,
    2**62 + 12345,
    2**63 - 1,
    -(2**63),
]
FLOATS = [
    0.0,
    -0.0,
    0.5,
    1.0,
    -1.0,
    2.5,
    2.675,
    -7.25,
    1e-320,
    2.0**53,
    2.0**63,
    1e308,
    math.inf,
    -math.inf,
    math.nan,
]
SMALL = [-3, -1, 0, 1, 2, 5, 12]


class Point(NamedTuple):
    x: int
    y: float = 1.5

    def norm(self):
        return self.x * self.x + self.y

    @property
    def double(self):
        return 2 * self.x


class Vector(NamedTuple):
    x: int

    def __add__(self, other):
        return Vector(self.x + other.x)


class Phase(enum.IntEnum):
    ASK = 1
    TELL = 2


class Settings:
    scale = 3

    def apply(self, x):
        return self.scale * x


def helper(x, y=2, *, z=3):
    return x * y + z


def evens(n):
    for i in range(n):
        if i % 2 == 0:
            yield i


def recursive(n):
    return 1 if n < 2 else n * recursive(n - 1)


SETTINGS, CONFIG = Settings(), SimpleNamespace(rate=0.5)
TABLE, WEIGHTS, SEEDS, ARRAY = [5, 3, 8], {5: 0.5, 1: 2.0}, {1, 12}, np.array([0.5, 1.5])
NAMED, BOUND = {"rate": 2}, functools.partial(helper, z=9)
NAMESPACE = {**globals(), "collections": collections, "functools": functools, "operator": operator}


def define(source, **names):
    body = source if "return" in source else f"return {source}"
    namespace = NAMESPACE | names
    exec("def f(a, b):\n" + textwrap.indent(textwrap.dedent(body), "    "), namespace)
    return namespace["f"]


def leaves(value):
    return [x for item in value for x in leaves(item)] if isinstance(value, tuple | list) else [value]


def check(source, inputs, may_overflow=False, **names):
    function = define(source, **names)
    run = compiled(function)
    for a, b in inputs:
        try:
            expected = leaves(function(a, b))
        except Exception:
            expected = None
        try:
            got = run(a, b)
        except Fault as fault:
            beyond = expected and any(type(x) is complex or (type(x) is int and abs(x) >= 2**63) for x in expected)
            excused = may_overflow and (fault.site.reason == OVERFLOW or "NaN" in fault.site.reason)
            assert expected is None or beyond or excused, (source, a, b, fault)
        else:
            assert expected is not None, (source, a, b, got)
            assert repr(got) == repr(expected), (source, a, b)


EDGE_CASES = list(itertools.product([*INTEGERS, *FLOATS, True, False], repeat=2))


def edge_cases(source):
    """Each pair of types costs a compilation, so `b` varies only if it is used."""
    return EDGE_CASES if re.search(r"\bb\b", source) else [(a, 0) for a in [*INTEGERS, *FLOATS, True, False]]


@pytest.mark.parametrize("symbol", "+ - * / // % & | ^ >> < <= == != > >= and or".split())  # noqa: SIM905
def test_operators(symbol):
    check(f"a {symbol} b", EDGE_CASES, may_overflow=symbol == "/")


@pytest.mark.parametrize("symbol", ["**", "<<"])
def test_operators_that_grow(symbol):
    check(f"a {symbol} b", [(a, b) for a, b in EDGE_CASES if float in (type(a), type(b)) or b < 100])


def test_long_division_and_rounding_are_exact():
    rng = random.Random(0)
    check("a / b", [(rng.getrandbits(63) - 2**62, rng.getrandbits(rng.randint(1, 63)) + 1) for _ in range(3000)])
    halves = [(rng.randrange(10**6) / 1000, rng.random() * 10 ** rng.randint(-3, 17)) for _ in range(3000)]
    check("round(a, 2), round(-a, 0), round(b, 2), round(b, 9)", halves)
    check("math.fsum([a, 1e16, b, -1e16, a / 3, 1e-30])", halves)


@pytest.mark.parametrize(
    "source",
    [
        *("-a", "+a", "~a", "not a", "abs(a)", "int(a)", "float(a)", "bool(a)", "round(a)", "round(a, 2)"),
        *(
            "min(a, b), max(a, b), min(a, b, 1)",
            "divmod(a, b)",
            "isinstance(a, int), isinstance(a, (float, bool))",
        ),
        *("math.floor(a)", "math.ceil(a)", "math.trunc(a)", "math.isclose(a, b)", "math.isqrt(a)"),
        *("math.isnan(a), math.isinf(a), math.isfinite(a)", "math.copysign(a, b)", "math.fmod(a, b)"),
        "a is None, a is True",
    ],
)
@pytest.mark.filterwarnings("ignore:Bitwise inversion")
def test_functions_of_numbers(source):
    check(source, edge_cases(source))


ORDINARY = [
    "helper(a), helper(a, b), helper(y=a, x=b, z=1), helper(*(a, b))",
    "sum(i * b for i in range(a)), sum(range(a, b)), sum([0.5] * a, 1)",
    "min((i % 3, -i) for i in range(a)), max(range(a), key=lambda i: i % 4)",
    "min(range(a), default=b), max((i / 2 for i in range(a)), default=None)",
    "any(10 // i > b for i in range(a, -1, -1)), all(i < b for i in range(a))",
    "next((i for i in range(a) if i > b), -1)",
    "next(i for i in range(a) if i > b)",
    "[(i, j) for i in range(a) for j in range(i) if j != b]",
    "list(evens(a)), sum(x * y for x in evens(a) for y in evens(b))",
    "list(range(a, b, 2)), list(range(a, b, -2)), len(range(a, b)), a in range(b), list(range(9)[a:b])",
    "list(range(0, 9, a))",
    "list(enumerate(range(a), b)), list(zip(range(a), range(b, 9))), list(reversed(range(a)))",
    "[(at, x) for at, x in enumerate(range(a), 1)], [at * x for at, x in enumerate([a, b])], next(enumerate([b]))",
    "list(zip(range(a), range(b), strict=True))",
    "list(map(abs, range(a, b))), list(filter(None, range(a, b))), functools.reduce(operator.mul, range(1, a), 1)",
    "sorted(i * 7 % 5 for i in range(a)), sorted(range(a), key=lambda i: i % 3, reverse=True)",
    "sorted({i % 4 for i in range(a)}), len(set(range(a)) & set(range(b))), len({a, b} | {1}), b in {a, 1}",
    "(1, 2.5, 3)[a]",
    "[1, 2, 3][a]",
    "list(range(7))[a:b], list(range(7))[a::-1], list(range(7))[:b:2], tuple(range(7))[a:]",
    "(a, b) < (1, 2), (a, b) == (1, 2), (a,) < (a, b), [a, b] <= [1, 2], [a] == [b], 0 < a <= b < 12",
    "TABLE[a]",
    "WEIGHTS[a]",
    "ARRAY[a]",
    "WEIGHTS.get(a, b), a in WEIGHTS, list(WEIGHTS), a in SEEDS, sorted(SEEDS), a in TABLE, sum(TABLE), TABLE[a:]",
    "NAMED['rate'] * a, CONFIG.rate * a, SETTINGS.apply(a), a == Phase.TELL, Phase.ASK + a, float('inf') > a",
    "Point(a), Point(y=0.5, x=b).norm(), Point(a)._replace(y=b), Point(a).double, Point(a) < Point(b)",
    "math.gcd(a, b), math.lcm(a, b), a.bit_length(), a.bit_count(), math.prod(range(1, a))",
    "math.comb(a, b), math.factorial(a)",
    "collections.Counter(i * i % 5 for i in range(a)).most_common(2), recursive(5)",
    "BOUND(b), (lambda x, y=a: x + y + b)(1)",
    "x = 0\nfor i in range(a):\n    x += 0.5\nreturn x, x * 2 // 3",
    "best = math.inf\nfor i in range(a):\n    best = min(best, 2**60 + i)\nreturn best, best + 1",
    "best = None\nfor i in range(a):\n    if best is None or i % 3 > best:\n        best = i % 3\nreturn best",
    "x = None if a > 0 else a\nreturn x + 1",
    "if a > 0:\n    x = 1\nreturn x",
    "for i in range(a):\n    pass\nreturn i",
    "n = 0\nwhile a > 1:\n    n += 1\n    if a % 2:\n        a = 3 * a + 1\n        continue\n    a //= 2\nreturn n",
    "for i in range(a):\n    if i == b:\n        break\nelse:\n    i = -1\nreturn i",
    "for _ in range(5):\n    a, b = b, a + b\nreturn a, b",
    "x, y = list(range(a))\nreturn y",
    "if (n := a + b) > 2:\n    raise ValueError(f'bad {n}')\nassert a, 'zero'\nreturn n",
    "match a:\n    case 1 | 2:\n        return 5\n    case _:\n        return b",
    "word = 'x' if a > 0 else 'y'\nreturn word == 'x', word in ('y', 'z')",
    "xs = [1]\nys = xs\nys += [a, 2.5]\nxs.insert(b, 7)\nxs.reverse()\nreturn xs.pop(), ys, xs + ys, xs.count(a)",
    "xs = list(range(5))\nxs.remove(a)\ndel xs[b]\nxs.extend(xs)\nreturn xs, xs.index(4)",
    "xs = [a]\nfor x in xs:\n    if x > 0:\n        xs.append(x - 2)\nreturn xs",
    "rows = [[0] * 3 for _ in range(3)]\nrows[a][b] = 1\nreturn rows",
    "d = {}\nfor i in range(9 * a):\n    d[i * i % 31] = d.get(i * i % 31, 0) + i\nreturn list(d.items()), d[b]",
    "d = {i: i for i in range(a)}\nd.pop(b, 0)\nd[b] = 9\nd[1.0] = 4\nreturn list(d), list(d.values()), len(d)",
    "d = collections.defaultdict(list)\nfor i in range(a):\n    d[i % 3, b].append(i)\nreturn list(d.items())",
    "d = {1: 1}\nfor k in d:\n    d[a] = 2\nreturn len(d)",
    "def inner(x):\n    return x + a\nreturn inner(b), inner(0.5)",
    "n = 0\nfor t in range(a):\n    n += sum(1 for i in range(b) if i > t)\nreturn n",
    "x = 5\nys = [x for x in range(a)]\nreturn x, ys",
    "s = set()\nfor j in range(50 * a):\n    s.add(j % 7)\n    s.discard(j * b % 7)\nreturn sorted(s), len(s)",
    "missing_name",
]


@pytest.mark.parametrize("source", ORDINARY)
def test_ordinary_python(source):
    check(source, itertools.product(SMALL, repeat=2))


@pytest.mark.parametrize(
    "source",
    [
        *("str(a)", "f'{a}'", "a is b", "type(a)", "hash(a)", "print(a)", "random.random()", "recursive(a)"),
        *("TABLE.append(a)", "list({a, b})", "a & 0xFFFFFFFFFFFFFFFF", "Vector(a) + Vector(b)", "ARRAY.cumsum()"),
        "try:\n    return a // b\nexcept ZeroDivisionError:\n    return 0",
        "g = (i for i in range(a))\nreturn sum(g), sum(g)",
        "g = (i + b for i in range(a))\nb = 7\nreturn sum(g)",
        "fs = [lambda: i for i in range(a)]\nreturn fs[0]()",
        "def bump():\n    nonlocal a\n    a += 1\nbump()\nreturn a",
        *("round(ARRAY[a], 2)", "~(ARRAY[a] > b)", "(ARRAY[a] > 0) + (ARRAY[a] > 1)", "isinstance(ARRAY[a], int)"),
        "{1: 1}.keys().isdisjoint([a])",
        "global TABLE\nTABLE = a\nreturn a",
        "TABLE[0] = a\nreturn a",
        "SETTINGS.scale = a\nreturn a",
        "t = ()\nfor i in range(a):\n    t = (t, i)\nreturn len(t)",
    ],
)
def test_what_cannot_match_python_is_refused(source):
    with pytest.raises(Unsupported) as caught:
        compiled(define(source))(1, 2)
    assert caught.value.site.filename in ("<string>", __file__)
    assert caught.value.__cause__ is None


def combine(parts):
    binary = st.sampled_from("+ - * / // % < == and or".split())  # noqa: SIM905
    return st.one_of(
        st.tuples(parts, binary, parts).map(lambda p: "({} {} {})".format(*p)),
        st.tuples(parts, parts, parts).map(lambda p: "({} if {} else {})".format(*p)),
        st.tuples(st.sampled_from(["min", "max"]), parts, parts).map(lambda p: "{}({}, {})".format(*p)),
        st.tuples(st.sampled_from(["-", "abs", "int", "float", "round"]), parts).map(lambda p: "{}({})".format(*p)),
    )


expressions = st.recursive(st.sampled_from(["a", "b", "x", "x", "0", "3", "-2", "0.5", "True"]), combine, max_leaves=7)


@given(expressions, expressions, expressions)
def test_random_code(first, condition, second):
    source = f"x = 1\nfor _ in range(2):\n    x = {first}\n    if {condition}:\n        x = {second}\nreturn x"
    check(source, itertools.product(INTEGERS, FLOATS), may_overflow=True)
