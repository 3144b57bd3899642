"""Saved slopes: a judge's style coefficients and their uncertainty, as JSON."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from paribus.errors import InputError
from paribus.formats.containers.decoding import decode
from paribus.formats.containers.sheet import UnreadableError
from paribus.formats.judgments.columns import FEATURES
from paribus.formats.table import PathLike
from paribus.formats.write import replacing

VERSION = 1
_FORMAT = "paribus-slopes"
_MAX_BYTES = 1 << 20

_Moderate = Annotated[float, msgspec.Meta(ge=-1e3, le=1e3)]


class Slopes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Log-odds per unit of each style gap.

    Attributes:
        judge: Whose taste this is; None if the judgments named no judge.
        origin: `observed` from a regression, or `experiment` from an audit.
        covariance: Of the slopes, in their order.
        spread: The standard deviation of each slope from model to model.
        spread_models: How many models that was estimated from.
    """

    judge: str | None
    origin: Literal["observed", "experiment"]
    slopes: dict[str, _Moderate]
    covariance: list[list[_Moderate]]
    spread: list[_Moderate]
    spread_models: int = 0
    format: str = _FORMAT
    version: int = VERSION

    @property
    def vector(self) -> NDArray[np.float64]:
        return np.array(list(self.slopes.values()))

    @property
    def errors(self) -> dict[str, float]:
        """The standard error of each slope."""
        return {name: self.covariance[at][at] ** 0.5 for at, name in enumerate(self.slopes)}


def write_slopes(slopes: Slopes, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(slopes)) + b"\n")


def read_slopes(path: PathLike) -> Slopes:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = msgspec.json.decode(decode(file.read(_MAX_BYTES), str(path)), type=dict)
        if content.get("format") != _FORMAT:
            raise ValueError("it has no format mark")
        if content.get("version") != VERSION:
            raise InputError(
                f"{path} is in slopes format {content.get('version')}, and this paribus reads "
                f"format {VERSION}. Upgrade paribus."
            )
        return _checked(msgspec.convert(content, Slopes))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError:
        raise
    except (msgspec.MsgspecError, UnreadableError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a slopes file ({error}). Make one with --save-slopes."
        ) from error


def _checked(saved: Slopes) -> Slopes:
    count, covariance = len(saved.slopes), np.array(saved.covariance)
    if list(saved.slopes) != [name for name in FEATURES if name in saved.slopes]:
        raise ValueError(f"its slopes are not some of {', '.join(FEATURES)}, in that order")
    if not count or covariance.shape != (count, count) or len(saved.spread) != count:
        raise ValueError("its covariance and spread do not match its slopes")
    if np.linalg.eigvalsh(covariance).min() < -1e-9:
        raise ValueError("its covariance is negative")
    return saved
