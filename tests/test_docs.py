"""The code in the manual and in docstrings runs."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

import mapreduce
import pregel

ROOT = Path(__file__).parent.parent
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]
PUBLIC = [*(getattr(pregel, name) for name in ("program", "read", "run", "Graph"))]
PUBLIC += [mapreduce.Dataset, mapreduce.Store, mapreduce.from_items]
PUBLIC += [getattr(pregel.algorithms, name) for name in pregel.algorithms.__all__]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, write, python):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    done = python("-W", "error", write(code, "page.py"))
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("module", sorted({each.__module__ for each in PUBLIC}))
def test_docstrings(module):
    outcome = doctest.testmod(importlib.import_module(module))
    assert outcome.attempted and not outcome.failed
