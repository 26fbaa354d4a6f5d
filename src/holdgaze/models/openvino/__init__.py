"""LLMs on OpenVINO. Import its packages only after this one, which keeps its telemetry out."""

import sys

# `import openvino` tries to import its converter, which reports each import to Intel unless the
# user has opted out. We don't use the converter, and OpenVINO runs without it.
_CONVERTER = "openvino.tools.ovc"

if "openvino" not in sys.modules:
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        import openvino  # noqa: F401
    finally:
        del sys.modules[_CONVERTER]
