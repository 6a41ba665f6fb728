"""The manual's code runs and its links resolve, and every public name has a docstring with an example that runs."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import mapreduce
import pregel
from mapreduce.dataset import Groups
from mapreduce.execution.report import Stage
from pregel.results.statistics import Superstep
from pregel.results.trace import Trace, Visit
from pregel.storage.description import Description

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MET_BUT_NOT_EXPORTED = [Description, Groups, Stage, Superstep, Trace, Visit]


def public_objects():
    """By qualified name: what the packages export, and the methods and properties of those classes."""
    modules = [pregel, pregel.algorithms, pregel.testing, mapreduce]
    exported = [getattr(module, name) for module in modules for name in module.__all__]
    found = [each for each in exported + MET_BUT_NOT_EXPORTED if not inspect.ismodule(each)]
    for cls in list(filter(inspect.isclass, found)):
        members = (getattr(cls, name) for name in vars(cls) if not name.startswith("_"))
        functions = (getattr(member, "fget", None) or getattr(member, "func", member) for member in members)
        found += filter(inspect.isroutine, functions)
    return {f"{each.__module__}.{each.__qualname__}": each for each in found}


PUBLIC = public_objects()


def entries(public, heading):
    """The names that a section of a numpydoc docstring lists."""
    section = re.search(rf"^{heading}\n-+\n(.*?)(\n\n\w+\n---|\Z)", inspect.cleandoc(public.__doc__), re.M | re.S)
    lines = re.findall(r"^\S.*", section[1], re.M) if section else []
    return {name.lstrip("*") for line in lines for name in line.partition(" : ")[0].split(", ")}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if "://" not in link and not resolves(link)] == []


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda p: p.name)
def test_a_page(page, write, python):
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    done = python("-W", "error", write(code, "page.py"))
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_describes_parameters_and_errors(name):
    public = PUBLIC[name]
    assert public.__doc__
    if inspect.isclass(public):
        fields = {field for field in inspect.get_annotations(public) if not field.startswith("_")}
        assert fields <= entries(public, "Attributes")
    if inspect.isroutine(public) or public is mapreduce.Store:  # the one class that users construct
        assert entries(public, "Parameters") == inspect.signature(public).parameters.keys() - {"self"}
    if inspect.isroutine(public):
        raised = re.findall(r"^ +raise (?:\w+\.)?(\w+)\(", inspect.getsource(public), re.M)
        private = {each.__name__ for each in pregel.InputError.__subclasses__()}
        assert {"InputError" if each in private else each for each in raised} <= entries(public, "Raises")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch):
    """With no names given to it, so that it also runs when it is pasted."""
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__ or "", {"__name__": "__main__"}, name, None, 0)
    outcome = doctest.DocTestRunner(verbose=False).run(example)
    assert outcome.attempted and not outcome.failed
