"""The base of models that wrap another."""

from collections.abc import Sequence

from paribus.models.protocol import Abilities, Model, Request


class Wrapper:
    """Passes on everything in the Model protocol except `run`, which a subclass defines."""

    def __init__(self, inner: Model) -> None:
        self.inner = inner

    @property
    def spec(self) -> str:
        return self.inner.spec

    @property
    def served(self) -> bool:
        return self.inner.served

    def identity(self) -> str:
        return self.inner.identity()

    def abilities(self) -> Abilities:
        return self.inner.abilities()

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        return self.inner.count_tokens(requests)

    def check(self, requests: Sequence[Request]) -> None:
        self.inner.check(requests)
