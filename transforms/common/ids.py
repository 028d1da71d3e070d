"""Numbering ids as they stream past."""

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel, prefetch, read_only

_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_CODE_BITS = 0xFFFFFFFF
_AHEAD = 24
_FIRST_SLOTS = 1 << 15
_NO_CHECKS = read_only(np.empty(0, np.int64))


class IdEncoder:
    """Gives each id a code, in order of first sight. All batches are Int64, or all are text.

    A whole number is its own key. A text is known by 96 bits of hash, so among ten million ids
    the chance that any two are taken for one is below 1e-15.
    """

    def __init__(self, remembers: bool = True) -> None:
        """One that `remembers` no ids cannot give them `sorted`."""
        self._remembers = remembers
        self._slots = np.zeros(2 * _FIRST_SLOTS, np.int64)
        """A hash table: a key, then 32 more bits of hash above the code plus 1."""
        self._count = 0
        self._seen = [pl.Series(dtype=pl.String)]

    def encode(self, ids: pl.Series) -> Array:
        if ids.dtype == pl.String:
            keys, checks = (ids.hash(seed).to_numpy().view(np.int64) for seed in (1, 2))
        else:
            keys, checks = ids.to_numpy(), _NO_CHECKS
        codes, new_rows = np.empty(len(ids), np.uint32), np.empty(len(ids), np.uint32)
        given, before, done = (read_only(keys), read_only(checks)), self._count, 0
        while done < len(ids):
            free_rows = new_rows[self._count - before :]
            done, self._count = _encode(*given, done, self._slots, self._count, codes, free_rows)
            if done < len(ids):
                self._slots = _grown(self._slots)
        if self._remembers:
            # Made anew, because a gathered text would keep its whole batch in memory.
            self._seen.append(ids.gather(new_rows[: self._count - before]).cast(pl.String) + "")
        return codes

    def sorted(self) -> tuple[pl.Series, Array]:
        """The ids in their order as text, and the code of each."""
        ids = pl.concat(self._seen, rechunk=True)
        order = ids.arg_sort()
        return ids.gather(order), order.to_numpy()


@kernel
def _home(key: int, shift: int) -> int:
    return 2 * int(np.int64(np.uint64(key) * _SPREAD >> np.uint64(shift)))


@kernel
def _encode(
    keys: Array, checks: Array, first: int, slots: Array, count: int, codes: Array, new_rows: Array
) -> tuple[int, int]:
    """Stops when the table is half full. Gives the next row and the number of codes."""
    shift, before = 64 - int(np.log2(len(slots) // 2 + 1)), count
    for row in range(first, len(keys)):
        prefetch(slots, _home(keys[np.uint64(min(row + _AHEAD, len(keys) - 1))], shift))
        key = keys[np.uint64(row)]
        check = checks[np.uint64(row)] & ~_CODE_BITS if len(checks) else 0
        at = _home(key, shift)
        entry = slots[np.uint64(at + 1)]
        while entry and (slots[np.uint64(at)] != key or entry & ~_CODE_BITS != check):
            at = (at + 2) & (len(slots) - 1)
            entry = slots[np.uint64(at + 1)]
        if not entry:
            if 4 * count >= len(slots):
                return row, count
            new_rows[count - before] = row
            count += 1
            entry = check | count
            slots[at], slots[at + 1] = key, entry
        codes[np.uint64(row)] = entry - 1
    return len(keys), count


def _grown(slots: Array) -> Array:
    larger = np.zeros(4 * len(slots), np.int64)
    _move(slots, larger)
    return larger


@kernel
def _move(slots: Array, larger: Array) -> None:
    shift = 64 - int(np.log2(len(larger) // 2 + 1))
    for old in range(0, len(slots), 2):
        if slots[old + 1]:
            at = _home(slots[old], shift)
            while larger[at + 1]:
                at = (at + 2) & (len(larger) - 1)
            larger[at], larger[at + 1] = slots[old], slots[old + 1]
