"""The setting that a run speaks for."""

from typing import Any

from holdgaze.evaluate.diagnosis import Sweeps
from holdgaze.evaluate.intervals import interval
from holdgaze.evaluate.summary import Scores

_DEFAULT = "auto"


def recommend(scores: Scores, sweeps: Sweeps | None) -> dict[str, Any] | None:
    """Leave the default only for a setting that clearly beats it: the best of many is flattered."""
    tried: list[tuple[dict[str, Any], Any]] = [
        ({"method": method}, own) for method, own in scores.resampled.items()
    ]
    if sweeps:
        tried += [({"method": "mad", "alpha": float(a)}, own) for a, own in sweeps.alpha.items()]
        tried += [
            ({"method": method, "k": int(count)}, own)
            for method, counts in sweeps.passages.items()
            for count, own in counts.items()
            if count != "0"
        ]
    if len(tried) < 2:
        return None
    settings, best = max(tried, key=lambda each: (each[1][0], each[0] == {"method": _DEFAULT}))
    name = ", ".join(f"{key} = {value}" for key, value in settings.items()).removeprefix(
        "method = "
    )

    if _DEFAULT not in scores.resampled:
        reason = f"{name} scored highest. {_DEFAULT}, the default, was not among the methods."
        return {"settings": settings, "reason": reason}
    lead = interval(best - scores.resampled[_DEFAULT])
    margin = "{mean:.1f} points [{low:.1f}, {high:.1f}]".format(**lead)
    if lead["low"] > 0:
        return {
            "settings": settings,
            "reason": f"{name} beat {_DEFAULT}, the default, by {margin}.",
        }
    reason = (
        f"{name} led it by {margin}, which may be chance."
        if lead["mean"] > 0
        else "Nothing that was tried scored higher."
    )
    return {"settings": {"method": _DEFAULT}, "reason": f"Keep the default. {reason}"}
