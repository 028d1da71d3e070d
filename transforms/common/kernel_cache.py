"""Keeping a kernel's machine code for as long as all that went into it is unchanged.

Numba's own cache looks at the kernel's file alone, so it goes on running an old callee.
"""

import sys
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from inspect import isfunction, ismodule, unwrap
from types import CodeType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache


class KernelCache:
    """Stands in for a dispatcher's cache. It opens on first use, when all callees are defined."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def __getattr__(self, name: str) -> Any:
        return getattr(self._opened, name)

    @cached_property
    def _opened(self) -> Any:
        try:
            cache = FunctionCache(self._kernel.py_func)
        except RuntimeError:  # Nowhere is writable: compile in every process.
            return NullCache()
        recipe = repr([sys.implementation.cache_tag, *_ingredients(self._kernel, set())])
        # In the name, as an older index may hold classes that can no longer be unpickled.
        name = f"{self._kernel.__name__}-{sha256(recipe.encode()).hexdigest()[:20]}"
        cache._cache_file = IndexDataCacheFile(cache.cache_path, name, source_stamp=None)
        return cache


def _ingredients(value: Any, seen: set[Any]) -> Iterator[Any]:
    """The code and constants that Numba compiles in, without comments, paths or line numbers."""
    if isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        yield from _ingredients(value.co_consts, seen)
    elif isinstance(value, tuple | list | frozenset):
        yield type(value).__name__, len(value)
        for part in sorted(value, key=repr) if isinstance(value, frozenset) else value:
            yield from _ingredients(part, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isfunction(function := unwrap(value)):
        yield function.__module__, function.__qualname__
        if function not in seen:
            seen.add(function)
            yield sorted(getattr(value, "targetoptions", {}).items())
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
            named = list(_named(function.__code__, function.__globals__))
            yield from _ingredients([function.__code__, function.__defaults__, cells, named], seen)
    elif isinstance(value, type):
        yield value.__module__, value.__qualname__, getattr(value, "_fields", ())
    else:
        yield getattr(value, "__name__", None) or repr(value)


def _named(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """The globals that some code names, also through a module of the same package."""
    package = scope["__name__"].partition(".")[0]
    for value in (scope[name] for name in code.co_names if name in scope):
        yield value
        if ismodule(value) and value.__name__.startswith(f"{package}."):
            yield [vars(value).get(name) for name in code.co_names]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _named(inner, scope)
