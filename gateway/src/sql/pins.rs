//! Why a client keeps its backend connection between statements.

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Pins: u32 {
        const TRANSACTION = 1;
        /// With autocommit off, locks and savepoints can exist before the server reports a transaction.
        const AUTOCOMMIT_OFF = 1 << 1;
        /// SET TRANSACTION, which applies to the next transaction only.
        const NEXT_TRANSACTION = 1 << 2;
        const XA = 1 << 3;
        const TABLE_LOCK = 1 << 4;
        /// GET_LOCK on names that the gateway knows, so that it can tell when all are released.
        const NAMED_LOCK = 1 << 5;
        const CURSOR = 1 << 6;
        const POOLING_OFF = 1 << 7;

        const COMPUTED_LOCK = 1 << 8;
        const USER_VARIABLE = 1 << 9;
        const TEMPORARY_TABLE = 1 << 10;
        const SQL_PREPARE = 1 << 11;
        const HANDLER = 1 << 12;
        const ROLE = 1 << 13;
        const SEQUENCE = 1 << 14;
        /// The client reads its connection's status counters or profiles.
        const COUNTERS = 1 << 15;
        /// A system variable that cannot be replayed.
        const VARIABLE = 1 << 16;
        const STORED_PROGRAM = 1 << 17;
        /// The server reported a change that the SQL does not explain.
        const UNEXPLAINED = 1 << 18;
    }
}

impl Pins {
    /// These end only with the SQL session: on disconnect, reset or change of user.
    pub const LASTING: Self = Self::from_bits_truncate(!0 << 8);

    /// Others may be waiting for a lock that this client holds.
    pub const LOCKING: Self = Self::TRANSACTION
        .union(Self::AUTOCOMMIT_OFF)
        .union(Self::XA)
        .union(Self::TABLE_LOCK)
        .union(Self::NAMED_LOCK)
        .union(Self::COMPUTED_LOCK);

    /// As the API and the metrics spell them.
    pub fn reasons(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_lowercase())
    }
}
