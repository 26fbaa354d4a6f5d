"""Web sites as sources: their bounds, the crawler, and making the index match them."""
