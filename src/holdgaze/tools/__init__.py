"""The sources of evidence: passages, whole documents, tables and the tracks in videos."""
