"""What crosses for a mirror gives back its very bytes, whatever was sent before."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pregel.engine.messaging.packing import Packer
from pregel.engine.messaging.sending import BroadcastArray

SIZE = 40
TYPES = [np.dtype(x) for x in ("?", "u4", "f8", "f8,?", "i8,u4,f8")]


def slots_of(dtype, data, flags):
    memory = np.concatenate([data, flags, np.zeros(8)]).astype(np.uint8)
    return BroadcastArray(memory[: len(data)].view(dtype), memory[len(data) :][:SIZE])


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("is_slow", [False, True])
@given(seed=st.integers(0, 2**32), known=st.booleans(), first=st.integers(0, 3), share=st.sampled_from([0, 0.2, 1]))
def test_mirrors_get_the_senders_bytes_and_no_other_slot_changes(dtype, is_slow, seed, known, first, share):
    rng, shape = np.random.default_rng(seed), (SIZE, dtype.itemsize)
    old, stale, other = rng.integers(0, 256, (3, *shape), np.uint8)
    new = np.where(rng.random(shape) < share, rng.integers(0, 256, shape, np.uint8), old)
    had, has = rng.random((2, SIZE)) < 0.8
    wanted = np.flatnonzero(rng.random(SIZE - 3) < 0.6).astype(np.uint32)
    places = range(first, first + len(wanted))
    identity = np.full(dtype.itemsize, 1, np.uint8)

    mirrored, flags = other.copy(), np.ones(SIZE, bool)
    if known:
        mirrored[places], flags[places] = np.where(had[wanted, None], old[wanted], other[wanted]), had[wanted]
    sender = Packer(slots_of(dtype, new.ravel(), has), slots_of(dtype, old.ravel(), had), None)
    slots = slots_of(dtype, stale.ravel(), np.ones(SIZE))
    receiver, rest = Packer(slots, slots_of(dtype, mirrored.ravel(), flags), identity.view(dtype)[0]), places
    for part in np.split(wanted, [rng.integers(SIZE)]):
        frames = sender.differences(part, known) if is_slow else sender.copies(part)
        rest = receiver.unpack([frame.tobytes() for frame in frames], rest, known)

    expected, sent = stale.copy(), np.ones(SIZE, bool)
    expected[places], sent[places] = np.where(has[wanted, None], new[wanted], identity), has[wanted]
    assert (slots.messages.tobytes(), slots.flags.tolist(), len(rest)) == (expected.tobytes(), sent.tolist(), 0)


def test_a_message_that_has_not_changed_takes_half_a_byte():
    data, wanted = np.random.default_rng(0).random(SIZE).view(np.uint8), np.arange(SIZE, dtype=np.uint32)
    packer = Packer(*(slots_of(np.float64, data, np.ones(SIZE)) for _ in range(2)), None)
    sizes = [
        len(packer.differences(wanted, known)[0]) - len(packer.differences(wanted[:0], known)[0])
        for known in (True, False)
    ]
    assert sizes == [SIZE // 2, 8 * SIZE + SIZE // 2]


def test_a_silent_vertex_takes_one_bit_on_a_quick_link():
    data, flags = np.zeros(8 * SIZE), np.arange(SIZE) < 3
    frames = Packer(*(slots_of(np.float64, data, flags) for _ in range(2)), None).copies(np.arange(SIZE, dtype="u4"))
    assert sum(map(len, frames)) == 3 * 8 + SIZE // 8 + 1
