"""From documents to rows in the store."""
