"""Compiles Python functions to machine code, from their bytecode, through LLVM.

A user's function compiles with Python's meaning or not at all. The engine's own kernels are
*native* code: see `primitives`. Nothing is known here about graphs.
"""
