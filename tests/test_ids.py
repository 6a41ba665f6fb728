"""Lists of ids that are read a page at a time, or changed, against plain lists."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from mapreduce.toolkit.data import Segment, SharedArray
from pregel.loading.build import renumbering
from pregel.storage.ids import Ids
from pregel.storage.marks import Marks, Share, SpreadMarks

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
        fewer, shrunk = renumbering.without(ids_of(old, old), Marks(np.array(removed, int)), plan)
    new, kept = sorted(old + added), [at for at in range(len(old)) if at not in removed]
    assert more.to_list() == new and fewer.to_list() == [old[at] for at in kept]
    assert [new[at] for at in grown[np.arange(len(old))]] == old and [
        new[at] for at in grown.places(np.arange(len(added)))
    ] == added
    assert shrunk[np.array(kept, np.uint32)].tolist() == list(range(len(kept)))
    assert [old[at] for at in grown.old_range(1, len(new) - 1)] == [x for x in new[1:-1] if x in old]


def test_many_changes_close_together():
    marks = np.sort(np.random.default_rng(0).integers(0, 1000, 5000) ** 2)
    old = np.arange(10**6 + 1)
    assert (renumbering.Renumbering(Marks(marks), len(old))[old] == old - np.searchsorted(marks, old, "right")).all()


@given(TWO_SETS, st.data(), st.integers(1, 9), st.integers(0, 40))
def test_taking_some_from_parts(both, data, piece, gap):
    listed = sorted(both[0])
    positions = sorted(data.draw(st.sets(st.integers(0, len(listed) - 1))))
    parts = [np.array_split(array.view(), 3) for array in ids_of(listed, listed).arrays()]
    ids = Ids(*(SharedArray.joined(list(map(SharedArray.of, own))) for own in parts))
    with patch.multiple("mapreduce.transport.arrays", ITEMS_IN_A_PIECE=piece, BYTES_WORTH_A_READ=gap):
        assert ids.among(np.array(positions, np.uint32)).to_list() == [listed[at] for at in positions]


def test_a_few_are_taken_without_reading_the_rest():
    array = SharedArray.joined([SharedArray.of(np.arange(10**6) + at) for at in (0, 10**6)])
    wanted = [0, 5, 999_999, 10**6, 1_500_000]
    with patch.object(array.as_joined, "read_each", wraps=array.as_joined.read_each) as reading:
        assert array.take(np.array(wanted)).tolist() == wanted
    assert sum(len(buffer) for call in reading.call_args_list for _, buffer in call.args[0]) == 8 * 9


@given(st.lists(st.integers(0, 30)), st.lists(st.integers(-1, 31), min_size=2), st.integers(1, 5), st.integers(1, 4))
def test_marks_in_pages(numbers, others, workers, page):
    numbers, others = np.sort(np.array(numbers, int)), np.array(others)
    with patch("pregel.storage.marks.PAGE", page):
        marks = SpreadMarks([Share.of(own, None) for own in np.array_split(numbers, workers)])
    assert all((marks.before(others, side) == numbers.searchsorted(others, side)).all() for side in ("left", "right"))
    assert marks.has(others).tolist() == [x in numbers for x in others]
    low, high = sorted(others[:2])
    assert marks.between(low, high).tolist() == [x for x in numbers if low <= x < high]
    places = others[(others >= 0) & (others < len(numbers))]
    assert marks.at(places).tolist() == numbers[places].tolist()
