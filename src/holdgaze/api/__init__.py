"""The public front: an `Index` of files, and an `Assistant` that answers from it."""
