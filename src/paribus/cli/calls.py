"""The flags shared by the commands that call a model."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from paribus.cli.flags import Flags
from paribus.models.budget import DEFAULT_CONCURRENCY


@Parameter(name="*", group="Model calls")
@dataclass(frozen=True)
class CallFlags(Flags):
    """How models are called.

    Args:
        dry_run: Count the calls, tokens and cost, and make no call.
        max_calls: Stop after this many calls, probes and retries included. A rerun resumes.
        concurrency: The most calls in flight to a server at once.
        fresh: Ask again, whatever the call store holds.
        timeout: Seconds to wait for a server's reply. By default it adapts to the server's pace.
        price: IN,OUT per million tokens for every served model, or SPEC=IN,OUT for one.
        device: Where local models run, such as cpu or cuda:1.
        dtype: The precision of local models.
        cluster: The address of a dask scheduler on which to run local models.
    """

    dry_run: bool = False
    max_calls: int | None = None
    concurrency: int = DEFAULT_CONCURRENCY
    fresh: bool = False
    timeout: float | None = None
    price: Annotated[list[str] | None, Parameter(json_list=False)] = None
    device: str = "auto"
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    cluster: str | None = None
