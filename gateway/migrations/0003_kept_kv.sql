-- Dropped tenants that may still have data in the key-value store.
CREATE TABLE kept_kv (
    id INTEGER PRIMARY KEY, -- as the store knows the tenant
    tenant TEXT NOT NULL,
    dropped_at INTEGER NOT NULL,
    is_to_be_erased INTEGER NOT NULL
) STRICT;
