-- The data-flow labels of a file that a call wrote. They hold while the file has this content.
CREATE TABLE file_labels (
    id INTEGER PRIMARY KEY,
    -- Absolute, since one workspace can lie in another.
    path TEXT NOT NULL,
    hash TEXT NOT NULL,
    size INTEGER NOT NULL,
    labels TEXT NOT NULL,
    -- 1 if any of them is from beyond the workspace, and it matters whether a command opens the file.
    is_foreign INTEGER NOT NULL,
    UNIQUE (path, hash)
) STRICT;

CREATE INDEX foreign_files ON file_labels (path) WHERE is_foreign;

-- The pictures that came with a conversation's messages. They are stored before its first turn is.
CREATE TABLE pictures (
    conversation TEXT NOT NULL,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (conversation, name)
) STRICT;
