"""The confidence below which to abstain: as set, as calibrated for this index, or the default."""

import json
from typing import Any

from holdgaze.core.errors import InputError
from holdgaze.core.settings import DEFAULT_THRESHOLD, Settings
from holdgaze.models.bundle import Models
from holdgaze.store.location import locate

_NAME = "calibration"
_FORMAT = 4  # earlier ones have the same fields, and were fitted to another confidence
# Confidences mean something else under other models, so a calibration holds only for its own.
_CONDITIONS = {
    "model", "adapter", "base_url", "verifier", "method", "reranker", "k", "graph", "agent",
    "trim", "style", "instructions", "context_tokens", "vision_model",
}  # fmt: skip


def threshold(models: Models, generator: str | None = None) -> tuple[float, list[str]]:
    """Give it, with a note if a calibration is there but does not apply."""
    settings = models.settings
    if settings.threshold is not None:
        return settings.threshold, []
    if (written := locate(settings.index).read_json(_NAME)) is None:
        return DEFAULT_THRESHOLD, []
    try:
        stored = json.loads(written)
        fitted, conditions = float(stored["threshold"]), dict(stored["conditions"])
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"The calibration of {settings.index} is damaged. Run: holdgaze calibrate"
        ) from error
    if stored.get("format") != _FORMAT:
        return DEFAULT_THRESHOLD, [
            f"The index's threshold, {fitted:g}, was fitted to an earlier release's confidence, "
            "so it is not used. Run `holdgaze calibrate` again, with the same questions."
        ]
    now = settings.model_dump(mode="json", include=_CONDITIONS)
    changed = [name for name, then in conditions.items() if now.get(name, then) != then]
    # A default can be replaced, and an object has no setting.
    if generator and generator not in stored["generators"]:
        changed.append("model")
    if models.own_verifier:
        changed.append("verifier")
    if changed:
        return DEFAULT_THRESHOLD, [
            f"The index was calibrated with another `{changed[0]}`, so that is not used."
        ]
    return fitted, []


def store_threshold(settings: Settings, fit: dict[str, Any], generators: list[str]) -> None:
    record = {
        "format": _FORMAT,
        **fit,
        "generators": generators,
        "conditions": settings.model_dump(mode="json", include=_CONDITIONS),
    }
    locate(settings.index).write_json(_NAME, json.dumps(record, indent=2))
