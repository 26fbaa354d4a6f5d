"""The page's conversations: how they are kept, answered, exported and served."""
