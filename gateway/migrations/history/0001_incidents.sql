-- Times are nanoseconds since 1970.

CREATE TABLE incidents (
    id TEXT PRIMARY KEY,
    tenant INTEGER NOT NULL,
    tenant_name TEXT NOT NULL, -- the tenant may have been dropped since
    kind TEXT NOT NULL,
    code INTEGER,
    fingerprint INTEGER,
    statement TEXT,
    message TEXT NOT NULL,
    measure TEXT, -- JSON: the limit's name, its unit, and the allowed and measured values
    count INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL
) STRICT;
CREATE INDEX incidents_by_tenant ON incidents (tenant, last);
CREATE INDEX incidents_by_time ON incidents (last);
