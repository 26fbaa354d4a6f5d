"""The sources of evidence: passages, whole documents and the tracks in videos."""
