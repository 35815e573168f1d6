"""A cache for objects that hold a solver, and so must be closed when they leave it."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast

from cachetools import Cache, LRUCache


class Closeable(Protocol):
    """Anything with a `close` method."""

    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closeable)


class ClosingCache(LRUCache[Hashable, Closeable]):
    """Keeps the `maxsize` resources that were used last, and closes the others."""

    def obtain(self, key: Hashable, make: Callable[[], Resource]) -> Resource:
        """Return the resource that is cached under a key, or else make one and cache it."""
        try:
            return cast(Resource, self[key])
        except KeyError:
            pass
        self[key] = resource = make()
        return resource

    def popitem(self) -> tuple[Hashable, Closeable]:
        """Evict and close the resource that was used least recently."""
        key, resource = super().popitem()
        resource.close()
        return key, resource

    def shed(self, most: int, is_spent: Callable[[Any], bool]) -> None:
        """Close the resources that are spent, and then all but the `most` that were used last."""
        # Reading through `Cache` does not count as a use.
        for key in [key for key in self if is_spent(Cache.__getitem__(self, key))]:
            self.pop(key).close()
        while len(self) > most:
            self.popitem()

    def close(self) -> None:
        while self:
            self.popitem()
