-- Rows of one step, start and page add up.
CREATE TABLE frames (
    step INTEGER NOT NULL,  -- in seconds
    start INTEGER NOT NULL, -- in Unix seconds
    page INTEGER NOT NULL,
    -- It is of the shortest step, and not yet part of the longer ones.
    is_pending INTEGER NOT NULL,
    entries BLOB NOT NULL   -- postcard, in zstd
) STRICT;

CREATE INDEX frames_by_page ON frames (page, step, start);
CREATE INDEX frames_by_age ON frames (step, start);
CREATE INDEX pending_frames ON frames (page) WHERE is_pending;
