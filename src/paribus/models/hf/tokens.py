"""Requests as tokens."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from paribus.errors import InputError
from paribus.models.protocol import Message, Prompt, Score

Tokens = list[int]

# Requests are tokenised a batch at a time, so that memory does not grow with their number.
_BATCH_CHARACTERS = 1_000_000
_BATCH_SEQUENCES = 2_048


class Question(NamedTuple):
    """A `Score` as tokens: the log-probability of each branch, given the stem."""

    stem: Tokens
    branches: Sequence[Tokens]

    @property
    def length(self) -> int:
        return len(self.stem) + max(map(len, self.branches), default=0)

    @property
    def input_tokens(self) -> int:
        return len(self.stem) + sum(map(len, self.branches))


class Tokenizer:
    """Turns prompts into the tokens that one model expects, and refuses those it cannot take."""

    def __init__(
        self, inner: PreTrainedTokenizerBase, spec: str, window: int, has_encoder: bool
    ) -> None:
        self.inner = inner
        self.window = window
        self._spec = spec
        self._has_encoder = has_encoder
        self._before, self._after = self._special_tokens()

    def questions(self, requests: Mapping[int, Score]) -> Iterator[dict[int, Question]]:
        """Batches of questions, in an order that keeps shared prefixes together."""
        for positions in _batches(requests):
            texts = [self._text(requests[position].prompt) for position in positions]
            yield {
                position: self._question(text, tokens, requests[position].continuations)
                for position, text, tokens in zip(
                    positions, texts, self._encode(texts), strict=True
                )
            }

    def opening(self, prompt: Prompt) -> Tokens:
        """The tokens of a prompt to generate from."""
        text = self._text(prompt)
        tokens = self._framed(self._encode([text])[0])
        self._require_room(len(tokens) + (not self._has_encoder), text)
        return tokens

    def decode(self, tokens: Tokens) -> str:
        return str(
            self.inner.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        )

    def _question(self, text: str, tokens: Tokens, continuations: tuple[str, ...]) -> Question:
        if self._has_encoder:
            branches = self._encode(continuations)
        else:
            # Where a continuation merges with the end of the prompt, all are scored from before
            # that point, so that they stay comparable.
            wholes = self._encode([text + continuation for continuation in continuations])
            shared = min((shared_length(tokens, whole) for whole in wholes), default=len(tokens))
            tokens, branches = tokens[:shared], [whole[shared:] for whole in wholes]
        self._require_distinct(continuations, branches)
        question = Question(self._framed(tokens), branches)
        self._require_room(len(question.stem) if self._has_encoder else question.length, text)
        return question

    def _text(self, prompt: Prompt) -> str:
        if isinstance(prompt, str):
            return prompt
        if not self.inner.chat_template:
            return "\n\n".join(message.content for message in prompt)
        return self._chat(prompt)

    def _chat(self, messages: Sequence[Message]) -> str:
        turns = [{"role": message.role, "content": message.content} for message in messages]
        try:
            return str(
                self.inner.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
            )
        except TemplateError as error:
            raise InputError(
                f"The chat template of {self._spec} refuses these messages: {error}"
            ) from error

    def _encode(self, texts: Sequence[str]) -> list[Tokens]:
        if not texts:
            return []
        return self.inner(list(texts), add_special_tokens=False, verbose=False)["input_ids"]

    def _special_tokens(self) -> tuple[Tokens, Tokens]:
        """What the tokenizer puts before and after a text."""
        encoded = self.inner("a", return_special_tokens_mask=True)
        ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
        if all(added):
            return ids[:1], ids[1:]
        return ids[: added.index(0)], ids[len(ids) - added[::-1].index(0) :]

    def _framed(self, tokens: Tokens) -> Tokens:
        """Add the special tokens, once even where a template or the user has written them."""
        while self._before and tokens[: len(self._before)] == self._before:
            tokens = tokens[len(self._before) :]
        framed = self._before + tokens + (self._after if self._has_encoder else [])
        return framed or [self._start_token()]

    def _start_token(self) -> int:
        for token in (self.inner.bos_token_id, self.inner.eos_token_id):
            if token is not None:
                return int(token)
        raise InputError(f"{self._spec} has no token to start from, so a prompt cannot be empty.")

    def _require_room(self, length: int, text: str) -> None:
        if length > self.window:
            raise InputError(
                f"A prompt needs {length:,} tokens, but the context window of {self._spec} is "
                f"{self.window:,}. Use fewer examples, shorter texts or another model. "
                f"The prompt ends: {text[-60:]!r}"
            )

    def _require_distinct(self, continuations: Sequence[str], branches: Sequence[Tokens]) -> None:
        seen: dict[tuple[int, ...], str] = {(): ""}
        for continuation, branch in zip(continuations, branches, strict=True):
            other = seen.setdefault(tuple(branch), continuation)
            if other != continuation:
                raise InputError(
                    f"{self._spec} cannot tell {continuation!r} from {other!r}: its tokenizer "
                    "gives both the same tokens. Use other label words or another model."
                )


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The number of tokens that two sequences start with in common."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


def _flat(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "".join(turn.content for turn in prompt)


def _batches(requests: Mapping[int, Score]) -> Iterator[list[int]]:
    batch: list[int] = []
    longest = sequences = 0
    for position in sorted(requests, key=lambda position: _flat(requests[position].prompt)):
        request = requests[position]
        batch.append(position)
        sequences += len(request.continuations)
        longest = max(longest, len(_flat(request.prompt)))
        if sequences >= _BATCH_SEQUENCES or sequences * longest >= _BATCH_CHARACTERS:
            yield batch
            batch, longest, sequences = [], 0, 0
    if batch:
        yield batch
