"""`paribus store`."""

import paribus
from paribus.cli.output import finish


def store(
    *,
    model: list[str] | None = None,
    older_than: float | None = None,
    prune: bool = False,
    json: bool = False,
) -> int:
    """Inspect or prune the stored model calls.

    Args:
        model: Only the calls to this spec. Repeat it for several.
        older_than: Only the calls made more than this many days ago.
        prune: Delete the calls that are listed. Needs --model or --older-than.
        json: Print the rows, settings and notes as JSON.
    """
    return finish(paribus.store(model=model, older_than=older_than, prune=prune), json=json)
