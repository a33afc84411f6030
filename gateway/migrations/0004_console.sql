CREATE TABLE people (
    name TEXT PRIMARY KEY,
    is_admin INTEGER NOT NULL,
    password_hash TEXT, -- Argon2id, as a PHC string
    created_at INTEGER NOT NULL
) STRICT;

-- Open sessions and unused login links, of a person or of a tenant's login.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY, -- SHA-256 of the secret
    holder TEXT NOT NULL,    -- person:NAME or login:ID
    session TEXT NOT NULL,   -- JSON
    expires INTEGER NOT NULL
) STRICT;

CREATE INDEX sessions_by_holder ON sessions (holder, expires);
CREATE INDEX sessions_by_expiry ON sessions (expires);

CREATE TABLE dashboards (
    tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    panels TEXT NOT NULL, -- JSON
    PRIMARY KEY (tenant, name)
) STRICT;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The tenant that made it, or ''. Each author's entries are counted apart, so that none pushes out another's.
    author TEXT NOT NULL,
    number INTEGER NOT NULL,
    who TEXT NOT NULL,
    tenant TEXT,
    entry TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX audit_by_number ON audit (author, number);
CREATE INDEX audit_by_who ON audit (who);
CREATE INDEX audit_by_tenant ON audit (tenant);
