"""A server on 127.0.0.1 that speaks the OpenAI and Anthropic APIs, and misbehaves on request.

def test_something(server):
    server.reply = lambda call: Says("[[A]]") if call.number else Fails(500)
    run_with(server.spec())
    assert len(server.calls) == 21
"""

import asyncio
import math
import threading
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Call:
    """A request as the server saw it."""

    number: int
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        """The text of a completion, or all the messages of a chat."""
        turns = self.body.get("messages", [])
        return self.body.get("prompt") or "\n".join(turn["content"] for turn in turns)

    @property
    def wants_logprobs(self):
        return bool(self.body.get("logprobs"))


@dataclass
class Says:
    """A reply. `top` maps next tokens to probabilities, and is sent only if asked for."""

    text: str = "ok"
    top: dict | None = None
    finish: str = "stop"
    model: str = "mock-1"
    message: dict = field(default_factory=dict)
    input_tokens: int | None = None
    delay: float = 0.0


@dataclass
class Fails:
    status: int
    message: str = "something went wrong"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A body that is sent as it is: bytes, or anything that JSON holds."""

    body: object
    status: int = 200


HANG = Says(delay=3600)
RESET = object()


class MockServer:
    """Answers each call with `reply(call)`: a Says, Fails or Raw, HANG or RESET."""

    def __init__(self):
        self.reply = lambda call: Says()
        self.calls = []
        self.in_flight = self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def spec(self, name="mock"):
        return f"openai:{name}@{self.url}"

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.root = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"{self.root}/v1"

    async def _handle(self, request):
        body = await request.json()
        call = Call(len(self.calls), request.path, dict(request.headers), body)
        self.calls.append(call)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return await _respond(request, call, self.reply(call))
        finally:
            self.in_flight -= 1


async def _respond(request, call, reply):
    if reply is RESET:
        request.transport.abort()
        return web.Response()
    if isinstance(reply, Fails):
        error = {"message": reply.message, "code": reply.code}
        return web.json_response({"error": error}, status=reply.status, headers=reply.headers)
    if isinstance(reply, Raw):
        if isinstance(reply.body, bytes):
            return web.Response(body=reply.body, status=reply.status)
        return web.json_response(reply.body, status=reply.status)
    await asyncio.sleep(reply.delay)
    tokens = reply.input_tokens or len(call.prompt.split()), len(reply.text.split())
    form = _message if call.path.endswith("/messages") else _completion
    return web.json_response({"model": reply.model} | form(call, reply, *tokens))


def _message(call, reply, input_tokens, output_tokens):
    reasons = {"stop": "end_turn", "length": "max_tokens"}
    return {
        "content": [{"type": "text", "text": reply.text}],
        "stop_reason": reasons.get(reply.finish, reply.finish),
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    }


def _completion(call, reply, input_tokens, output_tokens):
    top = {token: math.log(p) for token, p in (reply.top or {}).items() if call.wants_logprobs}
    if "messages" in call.body:
        listed = [{"token": token, "logprob": value} for token, value in top.items()]
        choice = {"message": {"role": "assistant", "content": reply.text} | reply.message}
        choice["logprobs"] = {"content": [listed[0] | {"top_logprobs": listed}]} if top else None
    else:
        choice = {"text": reply.text, "logprobs": {"top_logprobs": [top]} if top else None}
    return {
        "choices": [choice | {"index": 0, "finish_reason": reply.finish}],
        "usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens},
    }
