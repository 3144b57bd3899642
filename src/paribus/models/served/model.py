"""What the served back ends have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec.structs import replace

from paribus.errors import CallsStoppedError
from paribus.models.budget import Limits
from paribus.models.protocol import Generate, Message, Prompt, Reply, Request, Score
from paribus.models.served.endpoint import Endpoint
from paribus.models.served.failures import CallError, HTTPError, TransientError
from paribus.models.served.pace import Pace
from paribus.models.spec import Spec

if TYPE_CHECKING:
    from paribus.models.served.client import Client

T = TypeVar("T")

_DISPENSABLE = ("temperature", "seed", "stop")
_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4


class ServedModel(ABC):
    """Runs requests concurrently, and learns from the server's refusals what it accepts."""

    served = True

    def __init__(self, spec: Spec, limits: Limits) -> None:
        self.spec = str(spec)
        self._provider = spec.provider
        self._name = spec.name
        self._endpoint = Endpoint.of(spec)
        self._limits = limits
        self._pace = Pace(limits)
        # Parameters that the server refused, each with the name to use for it, if any.
        self._refused: dict[str, str | None] = {}

    def identity(self) -> str:
        return f"{self._provider}:{self._name}@{self._endpoint.url}"

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        return [
            sum(
                math.ceil(len(message.content.encode()) / _BYTES_PER_TOKEN) + _TOKENS_PER_MESSAGE
                for message in as_messages(request.prompt)
            )
            for request in requests
        ]

    def check(self, requests: Sequence[Request]) -> None:  # noqa: B027
        """Only the server knows its context window."""

    def run(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        # Imported here, since dry runs and fully stored reruns do without aiohttp.
        from paribus.models.served.client import Client
        from paribus.models.served.dispatch import dispatch

        if requests:
            client = Client(self._endpoint, self._headers(), self._pace, self._limits.budget)
            yield from dispatch(client, self._answer, requests, self._limits.concurrency)

    @abstractmethod
    def _headers(self) -> dict[str, str]: ...

    @abstractmethod
    async def _generate(self, client: Client, request: Generate) -> Reply: ...

    @abstractmethod
    async def _score(self, client: Client, request: Score) -> Reply: ...

    async def _answer(self, client: Client, request: Request) -> Reply:
        try:
            if isinstance(request, Score):
                reply = await self._score(client, request)
            else:
                reply = self._as_asked(await self._generate(client, request), request)
        except TransientError:
            raise
        except CallError as error:
            return self._failed(error)
        return replace(
            reply,
            text=self._clean(reply.text),
            reasoning=self._clean(reply.reasoning),
            served_model=self._clean(reply.served_model),
        )

    async def _post(self, client: Client, path: str, body: dict[str, Any], shape: type[T]) -> T:
        """Send `body`, doing without any parameter that the server turns out to refuse."""
        while True:
            names = {name: self._refused.get(name, name) for name in body}
            sent = {new: body[old] for old, new in names.items() if new and body[old] is not None}
            try:
                content = await client.post(path, {"model": self._name} | sent, body["max_tokens"])
                return msgspec.convert(content, shape)
            except msgspec.ValidationError as error:
                message = self._endpoint.scrub_error(str(error))
                raise CallError(f"The reply has an unexpected form: {message}") from None
            except HTTPError as error:
                if not self._learn(error, sent):
                    raise

    def _learn(self, error: HTTPError, sent: dict[str, Any]) -> bool:
        """Note the parameter that `error` objects to, if there is a way around it."""
        if error.status not in (400, 422) or not error.unsupported:
            return False
        if "max_tokens" in sent and error.mentions("max_completion_tokens|parameter: .max_tokens"):
            self._refused["max_tokens"] = "max_completion_tokens"
            return True
        refused = [name for name in _DISPENSABLE if name in sent and error.mentions(name)]
        self._refused |= dict.fromkeys(refused)
        return bool(refused)

    def _as_asked(self, reply: Reply, request: Generate) -> Reply:
        """Apply the stop texts, which a server may ignore, and note what else it did not honour."""
        ends = [reply.text.index(stop) for stop in request.stop if stop and stop in reply.text]
        if ends:
            reply = replace(reply, text=reply.text[: min(ends)], stop_reason="stop")
        refused = [f"without {name}" for name in ("temperature", "seed") if name in self._refused]
        return replace(reply, adapted=(*reply.adapted, *refused))

    def _failed(self, error: CallError) -> Reply:
        if not isinstance(error, HTTPError):
            return Reply(error=str(error))
        if remedy := error.remedy(self._endpoint):
            raise CallsStoppedError(
                f"{self._endpoint.url} refused {self._name}: {str(error).rstrip('.')}. "
                f"{remedy}. A rerun resumes."
            ) from None
        filtered = error.mentions("content_filter")
        return Reply(error=str(error), stop_reason="filtered" if filtered else None)

    def _clean(self, text: str) -> str:
        # A reply that was cut inside an emoji ends in half a surrogate pair.
        return self._endpoint.scrub_reply(text).encode(errors="replace").decode()


def as_messages(prompt: Prompt) -> tuple[Message, ...]:
    return (Message("user", prompt),) if isinstance(prompt, str) else prompt
