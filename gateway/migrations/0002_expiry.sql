-- NULL lasts until the rule is forgotten.
ALTER TABLE rules ADD COLUMN until INTEGER;

-- At most one row: the latest time for which a DBA switched enforcement off. It may have passed.
CREATE TABLE pause (since INTEGER NOT NULL, until INTEGER NOT NULL, reason TEXT) STRICT;
