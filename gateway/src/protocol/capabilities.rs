//! Capability flags: MySQL's 32, with MariaDB's extended ones above them.

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct Capabilities: u64 {
        /// MariaDB leaves it out to say that extended flags follow.
        const MYSQL = 1;
        const FOUND_ROWS = 1 << 1;
        const LONG_FLAG = 1 << 2;
        const CONNECT_WITH_DB = 1 << 3;
        const NO_SCHEMA = 1 << 4;
        const COMPRESS = 1 << 5;
        const ODBC = 1 << 6;
        const LOCAL_FILES = 1 << 7;
        const IGNORE_SPACE = 1 << 8;
        const PROTOCOL_41 = 1 << 9;
        const INTERACTIVE = 1 << 10;
        const SSL = 1 << 11;
        const IGNORE_SIGPIPE = 1 << 12;
        const TRANSACTIONS = 1 << 13;
        const SECURE_CONNECTION = 1 << 15;
        const MULTI_STATEMENTS = 1 << 16;
        const MULTI_RESULTS = 1 << 17;
        const PS_MULTI_RESULTS = 1 << 18;
        const PLUGIN_AUTH = 1 << 19;
        const CONNECT_ATTRS = 1 << 20;
        const LENENC_AUTH_DATA = 1 << 21;
        const SESSION_TRACK = 1 << 23;
        const DEPRECATE_EOF = 1 << 24;
        const ZSTD = 1 << 26;
        const QUERY_ATTRIBUTES = 1 << 27;
        const PROGRESS = 1 << 32;
        const BULK_OPERATIONS = 1 << 34;
        const EXTENDED_METADATA = 1 << 35;
    }
}

impl Capabilities {
    /// These change what a statement means or how its answer is framed, and are fixed at login, so a
    /// client only uses backend connections that agree with it on them.
    pub const POOL_KEY: Self = Self::FOUND_ROWS
        .union(Self::NO_SCHEMA)
        .union(Self::LOCAL_FILES)
        .union(Self::MULTI_RESULTS)
        .union(Self::PS_MULTI_RESULTS)
        .union(Self::DEPRECATE_EOF)
        .union(Self::QUERY_ATTRIBUTES)
        .union(Self::PROGRESS)
        .union(Self::BULK_OPERATIONS)
        .union(Self::EXTENDED_METADATA);

    /// Every backend connection has these.
    pub const BACKEND: Self = Self::MYSQL
        .union(Self::LONG_FLAG)
        .union(Self::PROTOCOL_41)
        .union(Self::TRANSACTIONS)
        .union(Self::SECURE_CONNECTION)
        .union(Self::PLUGIN_AUTH)
        .union(Self::SESSION_TRACK);

    /// The gateway's own business with a client, whatever the server offers.
    pub const TRANSPORT: Self = Self::SSL.union(Self::COMPRESS).union(Self::ZSTD);
}
