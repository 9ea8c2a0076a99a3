-- The code that was last seen at each origin which has consent or data. `identity` tells its folder from any other.
CREATE TABLE origins (
    origin TEXT PRIMARY KEY,
    version TEXT NOT NULL,
    identity TEXT
) STRICT;

-- An origin whose folder has gone. Its consent, answers and data are kept under the origin 'detached:ID'.
CREATE TABLE detached (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    origin TEXT NOT NULL,
    version TEXT,
    identity TEXT
) STRICT;

-- One row: where the home and its skills folder were when this file was last opened.
CREATE TABLE location (
    home TEXT NOT NULL,
    skills TEXT NOT NULL
) STRICT;

CREATE INDEX unfinished_turns ON events (conversation, turn) WHERE topic = 'task.done' AND data ->> 'status' != 'completed';
