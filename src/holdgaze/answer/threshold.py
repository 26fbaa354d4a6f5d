"""The confidence below which to abstain: as set, as calibrated for this index, or the default."""

import json
from typing import Any

from holdgaze.core.errors import InputError
from holdgaze.core.settings import DEFAULT_THRESHOLD, Settings
from holdgaze.models.bundle import Models
from holdgaze.store import locate

_NAME = "calibration"
_FORMAT = 3  # 1 and 2 have the same fields, and were fitted to phrases
# Confidences mean something else under other models, so a calibration holds only for its own.
_CONDITIONS = {
    "model",
    "adapter",
    "base_url",
    "verifier",
    "method",
    "reranker",
    "k",
    "graph",
    "agent",
    "trim",
    "style",
    "instructions",
    "context_tokens",
}
_IF_UNRECORDED = {"adapter": None, "trim": False, "style": "phrase"}


def threshold(models: Models, generator: str | None = None) -> tuple[float, list[str]]:
    """And a note, if a calibration is there but does not apply to the generator that runs."""
    settings = models.settings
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
    changed = [name for name, then in conditions.items() if now.get(name, then) != then]
    # A default can be replaced, and an object has no setting.
    changed += ["model"] * bool(
        generator and generator not in stored.get("generators", [generator])
    )
    changed += ["verifier"] * bool(models.own_verifier)
    if changed:
        return DEFAULT_THRESHOLD, [
            f"The index was calibrated with another `{changed[0]}`, so that is not used."
        ]
    is_old = stored.get("format") != _FORMAT
    return fitted, ["The index was calibrated by another holdgaze. Calibrate it again."] * is_old


def store_threshold(settings: Settings, fit: dict[str, Any], generators: list[str]) -> None:
    record = {
        "format": _FORMAT,
        **fit,
        "generators": generators,
        "conditions": settings.model_dump(mode="json", include=_CONDITIONS),
    }
    locate(settings.index).write_json(_NAME, json.dumps(record, indent=2))
