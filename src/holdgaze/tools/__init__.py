"""The sources of evidence: passages, documents, photos, tables and tracks; and the calculator."""
