"""A reply from an OpenAI-compatible server, in either its chat or its text form."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from paribus.models.protocol import Reply, StopReason

# OpenAI writes -9999 for a token outside its list.
_SENTINEL = -9000.0
_STOP_REASONS: dict[str, StopReason] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "filtered",
    "refusal": "refusal",
}
_UNFINISHED = ("error", "abort")


class _Token(Struct, gc=False):
    token: str = ""
    logprob: float | None = None
    top_logprobs: "list[_Token] | dict[str, float | None] | None" = None

    def candidates(self) -> list[tuple[str, float | None]]:
        """The listed tokens, and this one too if the server lists only its rivals."""
        top = self.top_logprobs or []
        listed = list(top.items()) if isinstance(top, dict) else [(t.token, t.logprob) for t in top]
        if listed and self.token and self.token not in dict(listed):
            listed.append((self.token, self.logprob))
        return listed


class Logprobs(Struct, frozen=True):
    content: list[_Token] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class _Part(Struct):
    text: str = ""


class _Message(Struct, frozen=True):
    content: str | list[_Part] | None = None
    refusal: Any = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(Struct):
    text: str | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: Logprobs | list[Any] | None = None


class Completion(Struct):
    choices: list[_Choice]
    model: Any = None
    usage: Any = None

    @property
    def finished(self) -> bool:
        if not self.choices or self.choices[0] == _Choice():
            return False
        return self.choices[0].finish_reason not in _UNFINISHED

    @property
    def input_tokens(self) -> int:
        return tokens_in(self.usage, "prompt_tokens")

    @property
    def logprobs(self) -> Logprobs:
        given = self.choices[0].logprobs
        return given if isinstance(given, Logprobs) else Logprobs()

    def reply(self) -> Reply:
        choice = self.choices[0]
        message = choice.message or _Message(choice.text)
        content = message.content or str(message.refusal or "")
        stop_reason = _STOP_REASONS.get((choice.finish_reason or "").lower(), "stop")
        return Reply(
            text=content if isinstance(content, str) else "".join(part.text for part in content),
            reasoning=str(message.reasoning or message.reasoning_content or ""),
            stop_reason="refusal" if message.refusal else stop_reason,
            input_tokens=self.input_tokens,
            output_tokens=tokens_in(self.usage, "completion_tokens"),
            served_model=str(self.model or ""),
        )

    def next_tokens(self) -> list[tuple[str, float]]:
        """The candidates for the first token. llama-server gives the chat form on both routes."""
        logprobs = self.logprobs
        listed: Iterable[tuple[str, float | None]] = ()
        if logprobs.content:
            listed = logprobs.content[0].candidates()
        elif logprobs.top_logprobs:
            listed = (logprobs.top_logprobs[0] or {}).items()
        return [
            (token, value) for token, value in listed if value is not None and value > _SENTINEL
        ]

    def echoed(self, ending: str) -> list[tuple[str, float]] | None:
        """The tokens of `ending` in an echoed prompt, or None if they are not all there."""
        tokens, values = self.logprobs.tokens or [], self.logprobs.token_logprobs or []
        if len(tokens) != len(values):
            return None
        # One new token follows the prompt, unless the model stopped at once.
        for end in (len(tokens) - 1, len(tokens)):
            start, length = end, 0
            # Empty tokens are the first bytes of the character that follows them.
            while start > 1 and (length < len(ending) or not tokens[start - 1]):
                start -= 1
                length += len(tokens[start])
            pairs = zip(tokens[start:end], values[start:end], strict=True)
            found = [(token, value) for token, value in pairs if value is not None]
            if len(found) == end - start and "".join(token for token, _ in found) == ending:
                return found
        return None


def tokens_in(usage: Any, name: str) -> int:
    """A count from a reply's `usage`, or 0. A paid reply is not thrown away over its usage."""
    try:
        return max(int(usage[name]), 0)
    except (LookupError, TypeError, ValueError, OverflowError):
        return 0
