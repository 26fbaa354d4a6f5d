"""Other libraries' reports on their use."""

import os


def silence_telemetry() -> None:
    """Call before importing a library that would otherwise send them."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
