"""The confidence below which to abstain: as set, as calibrated for this index, or the default."""

import json
from typing import Any

from holdgaze.errors import InputError
from holdgaze.settings import DEFAULT_THRESHOLD, Settings
from holdgaze.store import locate

_NAME = "calibration"
_FORMAT = 2  # 1 has the same fields, but was fitted to a more lenient verifier
# Confidences mean something else under other models, so a calibration holds only for its own.
_CONDITIONS = {
    "model",
    "adapter",
    "base_url",
    "verifier",
    "span_reader",
    "method",
    "reranker",
    "k",
    "graph",
    "agent",
    "trim",
}
_IF_UNRECORDED = {"adapter": None, "trim": False}


def threshold(settings: Settings) -> tuple[float, list[str]]:
    """And a note, if a calibration is there but does not apply."""
    if settings.threshold is not None:
        return settings.threshold, []
    if (written := locate(settings.index).read_json(_NAME)) is None:
        return DEFAULT_THRESHOLD, []
    try:
        stored = json.loads(written)
        fitted, conditions = float(stored["threshold"]), _IF_UNRECORDED | stored["conditions"]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"The calibration of {settings.index} is damaged. Run: holdgaze calibrate"
        ) from error
    now = settings.model_dump(mode="json", include=_CONDITIONS)
    if changed := [name for name, then in conditions.items() if now.get(name) != then]:
        return DEFAULT_THRESHOLD, [
            f"The index was calibrated with another `{changed[0]}`, so that is not used."
        ]
    is_old = stored.get("format") != _FORMAT
    return fitted, ["The index was calibrated by another holdgaze. Calibrate it again."] * is_old


def store_threshold(settings: Settings, fit: dict[str, Any]) -> None:
    record = {
        "format": _FORMAT,
        **fit,
        "conditions": settings.model_dump(mode="json", include=_CONDITIONS),
    }
    locate(settings.index).write_json(_NAME, json.dumps(record, indent=2))
