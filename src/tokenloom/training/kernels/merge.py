"""Byte-pair merging over integer symbols, compiled by numba.

The idea: lay every distinct chunk out once, as a linked row of cells, and keep for each pair
of neighbouring symbols its weight and the places where it stands. Merging the heaviest pair
then touches only those places and their two neighbours.

Invariants:

- A cell names the pair that starts there, or NONE. A listed place whose cell names another pair
  is stale and is passed over, so nothing is ever removed from a list.
- A pair is born in one round: at the start, or in the merge that makes one of its symbols. From
  then on it only loses weight. So its places are written once, side by side and from left to
  right, and the queue may hold an old weight until that entry comes to the top.
- Ties go to the pair whose younger symbol is oldest, then to the lower ids. The result depends on
  no order of the input, and equally rare pairs grow into balanced trees, not long chains.
"""

import heapq

import numpy as np
from numpy.typing import NDArray

from tokenloom.training.kernels import inlined, kernel, prefetch

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Hashes = NDArray[np.uint64]

NONE = -1
SYMBOL_BITS = 21

# Columns of `cells`, a row for each symbol of each chunk.
PAIR, BEFORE, AFTER, CHUNK = range(4)
# Columns of `pairs`. A pair's places are `places[END - SIZE : END]`.
WEIGHT, SYMBOLS, END, SIZE = range(4)
# Entries of `control`, which the calling thread shares.
MERGED, STOP = range(2)

_SYMBOL_MASK = (1 << SYMBOL_BITS) - 1
_AHEAD = 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


def working_memory(symbols: int) -> tuple[Int32s, Int32s, Int32s]:
    """Allocate the `cells`, `places` and `fresh` of `merge_pairs`.

    This is done outside the kernel because NumPy, unlike numba, uses huge pages.
    """
    # Each merged place frees a cell and lists at most two new places.
    shapes = (symbols, 4), 3 * symbols, (symbols + 2, 2)
    cells, places, fresh = (np.empty(shape, np.int32) for shape in shapes)
    return cells, places, fresh


@kernel
def merge_pairs(
    symbols: Int32s,
    offsets: Int64s,
    tallies: Int64s,
    counts: Int64s,
    least: int,
    hashes: Hashes,
    reserved: Hashes,
    merges: Int32s,
    applied: Int64s,
    control: Int64s,
    cells: Int32s,
    places: Int32s,
    fresh: Int32s,
) -> None:
    """Fill `merges`, and `applied` with how often each took place, until no pair is left.

    Column 0 of `tallies` is the weight of a chunk; the others are only carried along. A pair
    must occur `least` times, by the chunks' `counts`, which no weight inflates. `hashes` has a row
    for each symbol, new ones included. No merge may make a hash in `reserved`.
    """
    alphabet = len(hashes) - len(merges)
    most_in_a_round = max(min(len(symbols), alphabet * alphabet), 2 * len(hashes))
    slots = np.full(_room_for(most_in_a_round), NONE, np.int32)
    pairs = np.empty((2 * most_in_a_round, 4), np.int64)

    born, listed = _lay_out(symbols, offsets, tallies, cells, pairs, slots, fresh)
    used = _list_places(fresh[:listed], pairs, 0, born, places, 0)

    # Most pairs stay too light ever to be merged, so only those above a floor are queued.
    floor = 1 << 62
    queue = [(0, 0, 0) for _ in range(0)]
    while control[MERGED] < len(merges) and not control[STOP]:
        if not queue:
            if floor == least:
                break
            floor = max(least, floor // 3)
            _enqueue(queue, pairs, 0, born, floor)
            continue
        lightness, _, pair = heapq.heappop(queue)
        if -lightness != pairs[pair, WEIGHT]:
            _enqueue(queue, pairs, pair, pair + 1, floor)
            continue

        step = control[MERGED]
        left, right = _left_of(pairs, pair), _right_of(pairs, pair)
        spots = places[pairs[pair, END] - pairs[pair, SIZE] : pairs[pair, END]]
        recurs = _occurs(least, pair, spots, cells, counts)
        if recurs and _hash_merged(hashes, alphabet + step, left, right, reserved):
            if born + most_in_a_round > len(pairs):
                pairs = np.concatenate((pairs, np.empty_like(pairs)))
            first = born
            born, listed = _merge(
                pair,
                alphabet + step,
                spots,
                tallies,
                cells,
                pairs,
                slots,
                fresh,
                born,
                applied[step],
            )
            used = _list_places(fresh[:listed], pairs, first, born, places, used)
            _enqueue(queue, pairs, first, born, floor)
            merges[step, 0], merges[step, 1] = left, right
            control[MERGED] = step + 1
        pairs[pair, WEIGHT] = 0


@kernel
def _lay_out(
    symbols: Int32s,
    offsets: Int64s,
    tallies: Int64s,
    cells: Int32s,
    pairs: Int64s,
    slots: Int32s,
    fresh: Int32s,
) -> tuple[int, int]:
    """Do the first round: link the cells, and find the pairs that the chunks start with."""
    born = listed = 0
    for chunk in range(len(offsets) - 1):
        start, end = offsets[chunk], offsets[chunk + 1]
        for place in range(start, end):
            cells[place, PAIR] = NONE
            cells[place, BEFORE] = place - 1 if place > start else NONE
            cells[place, AFTER] = place + 1
            cells[place, CHUNK] = chunk
            if place + 1 < end:
                pair, born = _find_pair(symbols[place], symbols[place + 1], pairs, slots, 0, born)
                listed = _place(pair, place, tallies[chunk, 0], cells, pairs, fresh, listed)
    return born, listed


@inlined
def _merge(
    pair: int,
    symbol: int,
    spots: Int32s,
    tallies: Int64s,
    cells: Int32s,
    pairs: Int64s,
    slots: Int32s,
    fresh: Int32s,
    born: int,
    applied: Int64s,
) -> tuple[int, int]:
    """Do one round: turn `pair` into `symbol` wherever it still stands."""
    first, listed = born, 0
    # Most rounds are small, and a small table stays in the processor's cache.
    slots = slots[: _room_for(2 * len(spots))]
    for place in spots[:_AHEAD]:
        prefetch(cells, place)
    for spot, place in enumerate(spots):
        # The time goes on waiting for memory: first for a cell, then for what the cell names.
        prefetch(cells, spots[min(spot + _AHEAD, len(spots) - 1)])
        soon = spots[min(spot + _AHEAD // 3, len(spots) - 1)]
        prefetch(tallies, cells[soon, CHUNK])
        prefetch(pairs, cells[cells[soon, BEFORE], PAIR])
        prefetch(pairs, cells[cells[soon, AFTER], PAIR])
        if cells[place, PAIR] != pair:
            continue
        chunk = cells[place, CHUNK]
        weight = tallies[chunk, 0]
        for column in range(len(applied)):
            applied[column] += tallies[chunk, column]

        before, second = cells[place, BEFORE], cells[place, AFTER]
        if before != NONE:
            broken = cells[before, PAIR]
            pairs[broken, WEIGHT] -= weight
            made, born = _find_pair(_left_of(pairs, broken), symbol, pairs, slots, first, born)
            listed = _place(made, before, weight, cells, pairs, fresh, listed)

        broken = cells[second, PAIR]
        cells[place, PAIR] = cells[second, PAIR] = NONE
        if broken != NONE:
            pairs[broken, WEIGHT] -= weight
            after = cells[second, AFTER]
            cells[place, AFTER], cells[after, BEFORE] = after, place
            made, born = _find_pair(symbol, _right_of(pairs, broken), pairs, slots, first, born)
            listed = _place(made, place, weight, cells, pairs, fresh, listed)
    return born, listed


@kernel
def _occurs(times: int, pair: int, spots: Int32s, cells: Int32s, counts: Int64s) -> bool:
    """Say whether `pair` still occurs so many times in the text."""
    for place in spots:
        if cells[place, PAIR] == pair:
            times -= counts[cells[place, CHUNK]]
            if times <= 0:
                return True
    return False


@inlined
def _room_for(pairs: int) -> int:
    """Choose a hash table's size: a power of two, at least twice the number of pairs."""
    return 4 << int(np.log2(pairs))


@inlined
def _find_pair(
    left: int, right: int, pairs: Int64s, slots: Int32s, first: int, born: int
) -> tuple[int, int]:
    """Find or add the pair of two symbols among this round's pairs, from `first` up to `born`.

    It gives the pair and the new `born`. A slot that holds an earlier round's pair counts as
    empty, so the table is never cleared.
    """
    both = (np.int64(left) << SYMBOL_BITS) | right
    slot = np.int64((np.uint64(both) * _ODD) >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] >= first:
        if pairs[slots[slot], SYMBOLS] == both:
            return slots[slot], born
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot] = born
    pairs[born, WEIGHT], pairs[born, SYMBOLS], pairs[born, SIZE] = 0, both, 0
    return born, born + 1


@inlined
def _place(
    pair: int, place: int, weight: int, cells: Int32s, pairs: Int64s, fresh: Int32s, listed: int
) -> int:
    """Record that `pair` stands at `place`, and give the new number of rows in `fresh`."""
    cells[place, PAIR] = pair
    pairs[pair, WEIGHT] += weight
    pairs[pair, SIZE] += 1
    fresh[listed, 0], fresh[listed, 1] = pair, place
    return listed + 1


@inlined
def _list_places(
    fresh: Int32s, pairs: Int64s, first: int, born: int, places: Int32s, used: int
) -> int:
    """Sort a round's (pair, place) rows into one run of `places` for each pair."""
    for pair in range(first, born):
        pairs[pair, END] = used
        used += pairs[pair, SIZE]
    for row in range(len(fresh)):
        pair = fresh[row, 0]
        places[pairs[pair, END]] = fresh[row, 1]
        pairs[pair, END] += 1
    return used


@kernel
def _enqueue(
    queue: list[tuple[int, int, int]], pairs: Int64s, first: int, last: int, floor: int
) -> None:
    """Queue the pairs from `first` up to `last` that weigh at least `floor`."""
    for pair in range(first, last):
        if pairs[pair, WEIGHT] >= floor:
            younger = max(_left_of(pairs, pair), _right_of(pairs, pair))
            tie = (younger << 2 * SYMBOL_BITS) | pairs[pair, SYMBOLS]
            heapq.heappush(queue, (-pairs[pair, WEIGHT], tie, pair))


@inlined
def _left_of(pairs: Int64s, pair: int) -> int:
    return int(pairs[pair, SYMBOLS] >> SYMBOL_BITS)


@inlined
def _right_of(pairs: Int64s, pair: int) -> int:
    return int(pairs[pair, SYMBOLS] & _SYMBOL_MASK)


@kernel
def token_hashes(data: NDArray[np.uint8], offsets: Int64s) -> Hashes:
    """Make a (hash, scale) row for each byte string. Two rows give that of the joined strings."""
    hashes = np.empty((len(offsets) - 1, 2), np.uint64)
    for row in range(len(hashes)):
        value, scale = np.uint64(0), np.uint64(1)
        for byte in data[offsets[row] : offsets[row + 1]]:
            value, scale = value * _ODD + np.uint64(byte + 1), scale * _ODD
        hashes[row, 0], hashes[row, 1] = value, scale
    return hashes


@kernel
def _hash_merged(hashes: Hashes, symbol: int, left: int, right: int, reserved: Hashes) -> bool:
    """Record the hash of the new `symbol`, and say whether no reserved token has it."""
    value = hashes[left, 0] * hashes[right, 1] + hashes[right, 0]
    hashes[symbol, 0], hashes[symbol, 1] = value, hashes[left, 1] * hashes[right, 1]
    found = np.searchsorted(reserved, value)
    return bool(found == len(reserved) or reserved[found] != value)
