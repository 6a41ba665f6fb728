"""Lists of ids that are read a page at a time, or changed, against plain lists."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from mapreduce.toolkit.data import Segment
from pregel.loading.build import renumbering
from pregel.storage.ids import Ids

KINDS = st.sampled_from([st.integers(-(2**63), 2**63 - 1), st.integers(0, 60), st.text("aé😀", min_size=1, max_size=4)])
TWO_SETS = KINDS.flatmap(lambda kind: st.tuples(st.sets(kind, min_size=1, max_size=40), st.lists(kind, max_size=20)))


def ids_of(items, like):
    return Ids.of_series(pl.Series(items, dtype=pl.String if isinstance(like[0], str) else pl.Int64))


@given(TWO_SETS, st.data())
def test_pages(both, data):
    listed, others = sorted(both[0]), both[1]
    with patch("pregel.storage.ids.PAGE_BITS", 2), patch("pregel.storage.id_pages.PAGE_BITS", 2):
        homes, at = (Segment.create(), Segment.create()), data.draw(st.integers(0, len(listed) - 1))
        ids, sibling = (ids_of(listed, listed).paged(homes) for _ in range(2))
        assert ids[at] == listed[at] and np.flatnonzero(sibling.pages.flags).tolist() == [at // 4]
        assert sibling.part(at, at + 1).to_list() == [listed[at]]
        others += listed[::3]
        assert ids.positions(ids_of(others, listed)).tolist() == [
            listed.index(x) if x in listed else -1 for x in others
        ]
        assert sibling.to_list() == listed


@given(TWO_SETS, st.integers(1, 6), st.data())
def test_adding_and_removing(both, workers, data):
    def run_stage(plan, name, task, arguments):
        return [task(*each) for each in arguments]

    old, added = sorted(both[0]), sorted(set(both[1]) - both[0])
    removed = sorted(data.draw(st.sets(st.integers(0, len(old) - 1))))
    plan = SimpleNamespace(pool=SimpleNamespace(size=workers, nodes=lambda: range(workers)))
    with (
        patch("pregel.storage.ids.MOST_FOR_THE_DRIVER", 0),
        patch("pregel.loading.build.renumbering.run_stage", run_stage),
        patch("pregel.loading.build.numbering.run_stage", run_stage),
    ):
        more, grown = renumbering.with_added(ids_of(old, old), ids_of(added, old), plan)
        fewer, shrunk = renumbering.without(ids_of(old, old), np.array(removed, int), plan)
    new, kept = sorted(old + added), [at for at in range(len(old)) if at not in removed]
    assert more.to_list() == new and fewer.to_list() == [old[at] for at in kept]
    assert [new[at] for at in grown[np.arange(len(old))]] == old and [new[at] for at in grown.places] == added
    assert shrunk[np.array(kept, np.uint32)].tolist() == list(range(len(kept)))
    assert [old[at] for at in grown.old_range(1, len(new) - 1)] == [x for x in new[1:-1] if x in old]


def test_many_changes_close_together():
    marks = np.sort(np.random.default_rng(0).integers(0, 1000, 5000) ** 2)
    old = np.arange(10**6 + 1)
    assert (renumbering.Renumbering(marks, len(old))[old] == old - np.searchsorted(marks, old, "right")).all()
