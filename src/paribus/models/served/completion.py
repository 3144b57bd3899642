"""A reply from an OpenAI-compatible server, in either its chat or its text form."""

import math
import re
from collections.abc import Iterable

from msgspec import Struct

from paribus.models.protocol import Reply, StopReason

# OpenAI writes -9999 for a token outside its list.
_SENTINEL = -9000.0
_STOP_REASONS: dict[str | None, StopReason] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "filtered",
}
_UNFINISHED = ("error", "abort")
_PIECES = re.compile(r"\w+|[^\w\s]+")
_SMALLEST_WINDOW = 2000


class _Token(Struct, gc=False):
    token: str = ""
    logprob: float | None = None
    top_logprobs: "list[_Token] | None" = None


class Logprobs(Struct, frozen=True):
    content: list[_Token] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class _Part(Struct):
    text: str = ""


class _Message(Struct, frozen=True):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct):
    text: str | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class _Usage(Struct, frozen=True):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None

    @property
    def finished(self) -> bool:
        return bool(self.choices) and self.choices[0].finish_reason not in _UNFINISHED

    @property
    def logprobs(self) -> Logprobs | None:
        return self.choices[0].logprobs

    def reply(self) -> Reply:
        choice = self.choices[0]
        message = choice.message or _Message(choice.text)
        content = message.content or message.refusal or ""
        stop_reason = _STOP_REASONS.get(choice.finish_reason, "stop")
        usage = self.usage or _Usage()
        return Reply(
            text=content if isinstance(content, str) else "".join(part.text for part in content),
            reasoning=message.reasoning or message.reasoning_content or "",
            stop_reason="refusal" if message.refusal else stop_reason,
            input_tokens=usage.prompt_tokens or 0,
            output_tokens=usage.completion_tokens or 0,
            served_model=self.model or "",
        )

    def next_tokens(self) -> list[tuple[str, float]]:
        """The candidates for the first token. llama-server gives the chat form on both routes."""
        logprobs = self.logprobs or Logprobs()
        listed: Iterable[tuple[str, float | None]] = ()
        if logprobs.content:
            listed = ((top.token, top.logprob) for top in logprobs.content[0].top_logprobs or ())
        elif logprobs.top_logprobs:
            listed = (logprobs.top_logprobs[0] or {}).items()
        return [
            (token, value) for token, value in listed if value is not None and value > _SENTINEL
        ]

    def echoed(self, ending: str) -> list[tuple[str, float]] | None:
        """The tokens of `ending` in an echoed prompt, or None if they are not all there."""
        logprobs = self.logprobs or Logprobs()
        tokens, values = logprobs.tokens or [], logprobs.token_logprobs or []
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

    def truncates(self, texts: Iterable[str]) -> bool:
        """Whether the server read fewer tokens than the prompt must hold, as Ollama does."""
        read = (self.usage and self.usage.prompt_tokens) or 0
        if read < _SMALLEST_WINDOW:
            return False
        prompt = " ".join(texts)
        # Usage can be approximate, so a near miss counts only at a typical window's size.
        if abs(read - 2 ** round(math.log2(read))) <= 2:
            return len(_PIECES.findall(prompt)) > read
        return len(prompt.split()) > 2 * read
