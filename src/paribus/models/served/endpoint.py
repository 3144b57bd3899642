"""Where a served model lives, and the one key that may be sent there."""

import os
import re
from dataclasses import dataclass, field

from paribus.errors import InputError
from paribus.models.spec import Spec, base_url

_PROVIDER_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_PARTLY_MASKED = re.compile(r"[\w-]+\*{3,}[\w-]*")
# Shorter keys are placeholders such as "ollama", which an answer may well contain.
_SHORTEST_REAL_KEY = 16


@dataclass(frozen=True)
class Endpoint:
    """A server's address and its key.

    Attributes:
        variable: The environment variable that holds the key.
        own: Whether this is the provider's endpoint, as opposed to an `@URL`.
    """

    url: str
    variable: str
    own: bool
    _key: str = field(repr=False)

    @classmethod
    def of(cls, spec: Spec) -> "Endpoint":
        if spec.url is not None:
            url, variable = spec.url, "PARIBUS_API_KEY"
        else:
            prefix = spec.provider.upper()
            chosen = os.environ.get(f"{prefix}_BASE_URL") or _PROVIDER_URLS[spec.provider]
            url, variable = base_url(chosen, f"{prefix}_BASE_URL"), f"{prefix}_API_KEY"
        return cls(url, variable, spec.url is None, os.environ.get(variable, "").strip())

    def key(self) -> str:
        """The key to send. It may be empty, except at a provider's own address."""
        if not self._key and self.url in _PROVIDER_URLS.values():
            raise InputError(f"{self.url} needs a key. Set {self.variable} in the environment.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{self.variable} holds a character that no key has. Copy it again.")
        return self._key

    def scrub_error(self, message: str) -> str:
        """Take the key out of an error, since some servers quote it, whole or in part."""
        if self._key:
            edge = "" if len(self._key) >= _SHORTEST_REAL_KEY else r"\b"
            message = re.sub(edge + re.escape(self._key) + edge, "[key]", message)
        return _PARTLY_MASKED.sub("[key]", message)

    def scrub_reply(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_REAL_KEY else text
