-- Times are nanoseconds since 1970.

-- One row: the highest id ever given to a tenant or a login, so that none is used twice.
CREATE TABLE last_id (id INTEGER NOT NULL) STRICT;
INSERT INTO last_id VALUES (0);

CREATE TABLE tenants (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    plan TEXT NOT NULL,
    overrides TEXT NOT NULL, -- JSON, with the keys of a plan
    adopted INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    fixed_databases INTEGER NOT NULL -- named at adoption, so they do not follow its grants
) STRICT;

CREATE TABLE logins (
    id INTEGER PRIMARY KEY,
    tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    account_user TEXT NOT NULL,
    account_host TEXT NOT NULL,
    secrets TEXT NOT NULL, -- the verifier and the account's password, under the master key
    read_only INTEGER NOT NULL,
    suspended TEXT, -- why it is not served
    UNIQUE (name, host)
) STRICT;
CREATE INDEX logins_by_tenant ON logins (tenant);

CREATE TABLE databases (
    name TEXT PRIMARY KEY COLLATE NOCASE, -- some servers ignore case
    tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE
) STRICT;
CREATE INDEX databases_by_tenant ON databases (tenant);

CREATE TABLE bans (
    tenant INTEGER PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,
    reason TEXT NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    automatic INTEGER NOT NULL
) STRICT;

CREATE TABLE rules (
    tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,
    fingerprint INTEGER NOT NULL,
    allow INTEGER NOT NULL,
    PRIMARY KEY (tenant, fingerprint)
) STRICT;

-- What may be on the server although no tenant owns it, and is to be removed from there.
CREATE TABLE leftovers (
    account_user TEXT PRIMARY KEY,
    account_host TEXT NOT NULL,
    database TEXT
) STRICT;

-- Views, triggers and routines name their definer, so a tenant on kept data needs the same account again.
CREATE TABLE kept_databases (
    name TEXT PRIMARY KEY,
    account_user TEXT NOT NULL,
    account_host TEXT NOT NULL
) STRICT;

-- At most one row: the JSON rule by which the server's new accounts become tenants.
CREATE TABLE grouping (rule TEXT NOT NULL) STRICT;

-- The users of dropped tenants, which that rule would otherwise bring back.
CREATE TABLE ignored_users (name TEXT PRIMARY KEY) STRICT;
