"""What people call the classes of things."""

import re
from collections.abc import Iterable

_PEOPLE = ("person", "pedestrian")
_VEHICLES = ("car", "truck", "bus", "motorcycle", "bicycle")
_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
SOMEONE = ("anyone", "anybody", "someone", "somebody")
_OTHER_NAMES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("person", "pedestrian", "human", "individual", *SOMEONE), _PEOPLE),
    **dict.fromkeys(("object", "thing", "track"), ()),  # any class
    "vehicle": (*_VEHICLES, "van"),
    "animal": _ANIMALS,
    "lorry": ("truck",),
    "bike": ("bicycle", "motorcycle"),
    "motorbike": ("motorcycle",),
    "plane": ("airplane",),
    "phone": ("cell phone",),
}
# Known even where nothing tracked them, so that an answer can say so.
_USUAL = (*_VEHICLES, *_ANIMALS, "van", "forklift")


def classes_by_name(labels: Iterable[str]) -> dict[str, tuple[str, ...]]:
    named = (label for label in {*_USUAL, *labels} if not is_code(label))
    return _OTHER_NAMES | {label: (label, *_OTHER_NAMES.get(label, ())) for label in named}


def is_code(label: str) -> bool:
    """An imported class may be only a number."""
    return label.lstrip("-").isdigit()


def plural(name: str) -> str:
    if name in ("person", "sheep"):
        return {"person": "people"}.get(name, name)
    ending = "es" if name.endswith(("s", "sh", "ch", "x")) else "s"
    return re.sub(r"(?<![aeiou])y$", "ie", name) + ending
