"""Work on many documents or sentences at once, with the stages of `answer`."""
