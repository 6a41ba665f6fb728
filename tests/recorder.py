"""Runs a function of two numbers as machine code, and brings back what it returns, flattened."""

import numpy as np

from pregel.compiler.kernels import Kernel
from pregel.compiler.primitives import bits, kind, use_heap

__native__ = True

KINDS = (type(None), bool, int, float)


def record(value, out):
    if isinstance(value, (tuple, list)):
        for item in value:
            record(item, out)
        return
    out[0] += 1
    out[2 * out[0]] = KINDS.index(kind(value))
    out[2 * out[0] + 1] = 0 if value is None else bits(value) if kind(value) is float else value


def call(function, heap, size, out, a, b):
    use_heap(heap, size)
    out[0] = 0
    record(function(a, b), out)


def compiled(function):
    heap, out, kernels = np.empty(1 << 20, np.uint8), np.zeros(4096, np.int64), {}

    def run(a, b):
        kernels.setdefault((type(a), type(b)), Kernel(call, function, heap, len(heap), out))(a, b)
        pairs = out[2 : 2 * out[0] + 2].reshape(-1, 2)
        return [(None, bool(word), int(word), float(word.view(np.float64)))[tag] for tag, word in pairs]

    return run
