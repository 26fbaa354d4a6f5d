"""The public front: an `Index` of files, and an `Assistant` that answers from it."""

from holdgaze.api.assistant import Assistant, check_request
from holdgaze.api.index import Index

__all__ = ["Assistant", "Index", "check_request"]
