"""Hashes that no library's version can change, so that a split stays where it was."""

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel


def mixed(words: Array) -> Array:
    """SplitMix64 (Steele, Lea and Flood, 2014): each bit of a word sways all of the result."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ (words >> np.uint64(31)))


def salted(hashes: Array, seed: int, purpose: str) -> Array:
    """64 random bits for each hash. Other seeds and purposes draw independently."""
    return mixed(hashes ^ text_hashes(pl.Series([f"{purpose} {seed}"])))


def draws(hashes: Array, seed: int, purpose: str) -> Array:
    """The salted hashes as numbers from 0 up to 1."""
    return np.asarray((salted(hashes, seed, purpose) >> np.uint64(11)) / 2.0**53)


def text_hashes(texts: pl.Series) -> Array:
    texts = texts.fill_null("")
    joined = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
    return mixed(_fnv(joined, np.cumsum(texts.str.len_bytes().to_numpy(), dtype=np.int64)))


def number_hashes(numbers: Array) -> Array:
    return mixed(np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64))


@kernel
def _fnv(text: Array, ends: Array) -> Array:
    """64-bit FNV-1a of each run of bytes."""
    hashes = np.empty(len(ends), np.uint64)
    start = 0
    for row, end in enumerate(ends):
        word = np.uint64(0xCBF29CE484222325)
        for at in range(start, end):
            word = (word ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
        hashes[row], start = word, end
    return hashes
