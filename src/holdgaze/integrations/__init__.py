"""An index as a retriever in other frameworks. Each needs the extra of its name."""

from typing import Any

from holdgaze.core.records import Hit


def metadata_of(hit: Hit) -> dict[str, Any]:
    """Its document's own, and over that its location and score, as `search --json` names them."""
    fields = hit.to_dict()
    names = ("path", "page", "boxes", "lines", "start_s", "end_s", "score")
    return dict(hit.metadata) | {name: fields[name] for name in names if fields[name] is not None}
