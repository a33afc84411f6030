//! The sizes past which a command is refused, before it reaches the log.

/// Also of a hash's field and a board's member.
pub const KEY_BYTES: usize = 1 << 10;
pub const VALUE_BYTES: usize = 4 << 20;
/// All keys and values of one command, such as a transaction.
pub const COMMAND_BYTES: usize = 64 << 20;
/// All keys and values of one reply.
pub const REPLY_BYTES: usize = 256 << 20;
pub const DATABASES: u8 = 16;
pub const BOARD_MEMBERS: u64 = 10_000_000;
/// On all boards of one union or intersection, which holds up its shard meanwhile.
pub const COMBINED_MEMBERS: u64 = 200_000;
/// By one range or one new cap, for the same reason. Removing a whole board takes no time.
pub const REMOVED_MEMBERS: u64 = 1_000_000;
pub const INDEXES: usize = 8;
pub const INDEX_NAME_BYTES: usize = 64;
/// How much of a text an index orders by. Look-ups still compare all of it.
pub const INDEXED_BYTES: usize = 256;

pub(crate) fn check(what: &'static str, bytes: usize, limit: usize) -> Result<(), crate::Error> {
    if bytes > limit {
        Err(crate::Error::TooLarge { what, limit: limit as u64, unit: "bytes" })
    } else {
        Ok(())
    }
}
