"""What an HTTP failure means: try again, give up on this request, or stop the run."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from paribus.models.served.endpoint import Endpoint

_LONGEST_MESSAGE = 400
_BILLING = re.compile(
    r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance|API usage limits",
    re.IGNORECASE,
)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|invalid model|\bmodel\b.{0,120}(not found|does not exist)",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"invalid_api_key|API key not valid", re.IGNORECASE)
_ABOUT_ONE_REQUEST = re.compile(r"logprobs|content_filter|flagged", re.IGNORECASE)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|deprecated|not (allowed|permitted|enabled)|only"
    r"|instead|must be 1(\.0)?\b(?!\.\d)",
    re.IGNORECASE,
)


class CallError(Exception):
    """A request failed. The message holds no key."""


class TransientError(CallError):
    """The same request may yet succeed.

    Attributes:
        throttled: The server asks for fewer calls.
        wait: The seconds that it asks us to wait.
    """

    def __init__(self, message: str, *, throttled: bool = False, wait: float = 0.0) -> None:
        super().__init__(message)
        self.throttled = throttled
        self.wait = wait


class HTTPError(CallError):
    """The server refused this request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}" if message else f"HTTP {status}")
        self.status = status

    def mentions(self, pattern: str) -> bool:
        return re.search(rf"\b({pattern})\b", str(self), re.IGNORECASE) is not None

    @property
    def unsupported(self) -> bool:
        """Whether it objects to a parameter as such, as opposed to the size of its value."""
        return _UNSUPPORTED.search(str(self)) is not None

    @property
    def no_such_model(self) -> bool:
        return _NO_SUCH_MODEL.search(str(self)) is not None

    def remedy(self, endpoint: Endpoint) -> str | None:
        """What the user must do, if every other request would fail in the same way."""
        message = str(self)
        if self.status == 402 or _BILLING.search(message):
            return "Add credit or raise the spending limit"
        if self.status == 401 or _BAD_KEY.search(message):
            return f"Check the key in {endpoint.variable}"
        if self.status in (403, 407) and not _ABOUT_ONE_REQUEST.search(message):
            return f"Check that the key in {endpoint.variable} may use this model"
        if self.status in (404, 405, 501) or self.no_such_model:
            return "Check the model's name and the address, which for openai: usually ends in /v1"
        if 300 <= self.status < 400:
            return "A key is not sent on through a redirect, so give the final address"
        return None


def failure(status: int, headers: Mapping[str, str], body: bytes, endpoint: Endpoint) -> CallError:
    """The error for a response that holds no result."""
    message = " ".join(endpoint.scrub_error(_message(body)).split())[:_LONGEST_MESSAGE]
    error = HTTPError(status, message.encode(errors="replace").decode())
    passing = status in (200, 408, 409, 429) or (status >= 500 and status != 501)
    # llama-server and some gateways refuse a parameter with a 500.
    lasting = _BILLING.search(message) or (error.mentions("(top_)?logprobs?") and error.unsupported)
    if passing and not lasting:
        return TransientError(str(error), throttled=status in (429, 529), wait=retry_after(headers))
    return error


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a server asks us to wait; 0 if it does not say."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) / per_second) < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    return 0.0


def _message(body: bytes) -> str:
    """The gist of an error body, in the shapes that compatible servers give it."""
    try:
        content = json.loads(body)
    except (ValueError, RecursionError):
        return body.decode(errors="replace")
    if isinstance(content, list) and content:
        content = content[0]
    if isinstance(content, dict):
        content = content.get("error") or content
    if not isinstance(content, dict) or "message" not in content:
        return str(content)
    labels = [content.get(name) for name in ("code", "type", "param")]
    named = ", ".join(dict.fromkeys(label for label in labels if isinstance(label, str)))
    return f"[{named}] {content['message']}" if named else str(content["message"])
