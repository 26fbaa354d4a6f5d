"""The tables of the conversations, as the steps that make each format from the one before."""

import sqlite3

_STEPS = (
    """
    CREATE TABLE IF NOT EXISTS conversations (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, under TEXT NOT NULL, updated REAL NOT NULL
    );
    CREATE TABLE IF NOT EXISTS turns (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        question TEXT NOT NULL, photos TEXT NOT NULL,
        answer TEXT, fault TEXT, mark TEXT, expected TEXT
    );
    CREATE INDEX IF NOT EXISTS by_conversation ON turns (conversation)
    """,
    """
    CREATE TABLE corrections (
        path TEXT NOT NULL, question TEXT NOT NULL, value TEXT NOT NULL, found TEXT,
        PRIMARY KEY (path, question)
    )
    """,
    # The owner '' is the server's own key, and so the admins.
    """
    ALTER TABLE conversations ADD owner TEXT NOT NULL DEFAULT '';
    ALTER TABLE turns ADD under TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE turns ADD scope TEXT;
    ALTER TABLE turns ADD partial TEXT;
    UPDATE turns SET under = (SELECT under FROM conversations WHERE id = turns.conversation)
        WHERE answer LIKE '%"Only these were searched: %';
    ALTER TABLE corrections RENAME TO unowned;
    CREATE TABLE corrections (
        path TEXT NOT NULL, question TEXT NOT NULL, value TEXT NOT NULL, found TEXT,
        owner TEXT NOT NULL, PRIMARY KEY (path, question, owner)
    );
    INSERT INTO corrections SELECT *, '' FROM unowned;
    DROP TABLE unowned
    """,
)
FORMAT = len(_STEPS)


def migrate(database: sqlite3.Connection) -> None:
    """Take the steps that it lacks, all or none."""
    with database:
        database.execute("BEGIN IMMEDIATE")  # another request may be at it too
        (format,) = database.execute("PRAGMA user_version").fetchone()
        for step in _STEPS[format:]:
            for statement in step.split(";"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {FORMAT}")
