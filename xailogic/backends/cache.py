"""A cache of things that hold a solver, and so must be closed when they leave it."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast

from cachetools import Cache, LRUCache


class Closeable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closeable)


class ClosingCache(LRUCache[Hashable, Closeable]):
    """Keeps the `maxsize` resources that were used last."""

    def obtain(self, key: Hashable, make: Callable[[], Resource]) -> Resource:
        """What `make` gave for this key before, unless it has since been closed to make room."""
        try:
            return cast(Resource, self[key])
        except KeyError:
            pass
        self[key] = resource = make()
        return resource

    def popitem(self) -> tuple[Hashable, Closeable]:
        key, resource = super().popitem()
        resource.close()
        return key, resource

    def shed(self, most: int, is_spent: Callable[[Any], bool]) -> None:
        """Close what is spent, and then all but the `most` that were used last."""
        # Reading through `Cache` does not count as a use.
        for key in [key for key in self if is_spent(Cache.__getitem__(self, key))]:
            self.pop(key).close()
        while len(self) > most:
            self.popitem()

    def close(self) -> None:
        while self:
            self.popitem()
