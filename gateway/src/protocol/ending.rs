//! The packets that end a result: OK, EOF and ERR.

use bytes::BufMut;
use mysql_common::io::{BufMutExt, ParseBuf};

use super::{Capabilities, Malformed};

pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xfe;
pub const ERROR: u8 = 0xff;

const SCHEMA_TRACKER: u8 = 1;
const STATE_CHANGE_TRACKER: u8 = 2;

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Status: u16 {
        const IN_TRANSACTION = 0x0001;
        const AUTOCOMMIT = 0x0002;
        const MORE_RESULTS = 0x0008;
        const CURSOR_EXISTS = 0x0040;
        const LAST_ROW_SENT = 0x0080;
        const NO_BACKSLASH_ESCAPES = 0x0200;
        const OUT_PARAMETERS = 0x1000;
        const READ_ONLY_TRANSACTION = 0x2000;
        const STATE_CHANGED = 0x4000;
        const ANSI_QUOTES = 0x8000;
        const _ = !0;
    }
}

impl Status {
    /// The bits that describe the SQL session, not one statement.
    pub const LASTING: Self = Self::IN_TRANSACTION
        .union(Self::AUTOCOMMIT)
        .union(Self::NO_BACKSLASH_ESCAPES)
        .union(Self::READ_ONLY_TRANSACTION)
        .union(Self::ANSI_QUOTES);
}

/// An OK packet, or an EOF packet as one with no counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct OkPacket<'a> {
    pub affected_rows: u64,
    pub insert_id: u64,
    pub status: Status,
    pub warnings: u16,
    pub info: &'a [u8],
    /// The session trackers' entries, undecoded.
    pub tracked: &'a [u8],
}

impl<'a> OkPacket<'a> {
    /// Reads a packet from a connection that has `capabilities` and session tracking.
    pub fn parse(payload: &'a [u8], capabilities: Capabilities) -> Result<Self, Malformed> {
        let mut fields = ParseBuf(payload);
        let mut read = || {
            let mut ok = Self::default();
            if is_old_eof(fields.checked_eat_u8()?, capabilities) {
                ok.warnings = fields.checked_eat_u16_le()?;
                ok.status = Status::from_bits_retain(fields.checked_eat_u16_le()?);
                return Some(ok);
            }
            ok.affected_rows = fields.checked_eat_lenenc_int()?;
            ok.insert_id = fields.checked_eat_lenenc_int()?;
            ok.status = Status::from_bits_retain(fields.checked_eat_u16_le()?);
            ok.warnings = fields.checked_eat_u16_le()?;
            ok.info = fields.checked_eat_lenenc_str().unwrap_or_default();
            ok.tracked = fields.checked_eat_lenenc_str().unwrap_or_default();
            Some(ok)
        };
        read().ok_or(Malformed("OK packet"))
    }

    fn entries(&self) -> impl Iterator<Item = (u8, &'a [u8])> + use<'a> {
        let mut entries = ParseBuf(self.tracked);
        std::iter::from_fn(move || {
            let tracker = entries.checked_eat_u8()?;
            Some((tracker, entries.checked_eat_lenenc_str()?))
        })
    }

    /// Whether the server says that the SQL session changed. An EOF packet has room only for the status bit.
    pub fn changed_state(&self) -> bool {
        self.status.contains(Status::STATE_CHANGED)
            && (self.tracked.is_empty() || self.entries().any(|(tracker, _)| tracker == STATE_CHANGE_TRACKER))
    }

    /// MySQL sends one in an OK packet when a transaction takes the place of another.
    pub fn is_empty_report(&self) -> bool {
        self.status.contains(Status::STATE_CHANGED) && self.tracked.is_empty()
    }

    /// The entry of [`Self::tracked`] that reports a new current database.
    pub fn database_report(name: &str) -> Vec<u8> {
        let (mut entry, mut report) = (Vec::new(), vec![SCHEMA_TRACKER]);
        entry.put_lenenc_str(name.as_bytes());
        report.put_lenenc_str(&entry);
        report
    }

    /// The new current database, if the server reports one. Empty means none.
    pub fn new_database(&self) -> Option<&'a [u8]> {
        let (_, entry) = self.entries().find(|(tracker, _)| *tracker == SCHEMA_TRACKER)?;
        ParseBuf(entry).checked_eat_lenenc_str()
    }

    /// Writes the packet as a client with `capabilities` expects it. The gateway keeps the state-change
    /// tracker on for itself, so its entry goes only to clients that turned it on too.
    pub fn write(&self, out: &mut Vec<u8>, header: u8, capabilities: Capabilities, reports_changes: bool) {
        let mut tracked = Vec::new();
        if capabilities.contains(Capabilities::SESSION_TRACK) {
            for (tracker, entry) in self.entries() {
                if reports_changes || tracker != STATE_CHANGE_TRACKER {
                    tracked.put_u8(tracker);
                    tracked.put_lenenc_str(entry);
                }
            }
        }
        let mut status = self.status;
        let is_empty_report =
            header == OK && self.is_empty_report() && capabilities.contains(Capabilities::SESSION_TRACK);
        let has_report = is_empty_report || !tracked.is_empty();
        status.set(Status::STATE_CHANGED, has_report);
        out.put_u8(header);
        if is_old_eof(header, capabilities) {
            out.put_u16_le(self.warnings);
            out.put_u16_le(status.bits());
            return;
        }
        out.put_lenenc_int(self.affected_rows);
        out.put_lenenc_int(self.insert_id);
        out.put_u16_le(status.bits());
        out.put_u16_le(self.warnings);
        if !self.info.is_empty() || has_report {
            out.put_lenenc_str(self.info);
        }
        if has_report {
            out.put_lenenc_str(&tracked);
        }
    }
}

fn is_old_eof(header: u8, capabilities: Capabilities) -> bool {
    header == EOF && !capabilities.contains(Capabilities::DEPRECATE_EOF)
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("error {code}: {}", String::from_utf8_lossy(message))]
pub struct ErrorPacket {
    pub code: u16,
    pub sqlstate: [u8; 5],
    pub message: Vec<u8>,
}

impl ErrorPacket {
    pub fn parse(payload: &[u8]) -> Result<Self, Malformed> {
        let [ERROR, low, high, rest @ ..] = payload else { return Err(Malformed("error packet")) };
        // An error sent in place of the greeting has no SQLSTATE.
        let (sqlstate, message) = match rest.strip_prefix(b"#").and_then(<[u8]>::split_first_chunk) {
            Some((sqlstate, message)) => (*sqlstate, message),
            None => (*b"HY000", rest),
        };
        Ok(Self { code: u16::from_le_bytes([*low, *high]), sqlstate, message: message.to_vec() })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.put_u8(ERROR);
        out.put_u16_le(self.code);
        out.put_u8(b'#');
        out.put_slice(&self.sqlstate);
        out.put_slice(&self.message);
    }

    /// Until a client has said that it knows protocol 4.1, an error has no SQLSTATE.
    pub fn write_before_greeting(&self, out: &mut Vec<u8>) {
        out.put_u8(ERROR);
        out.put_u16_le(self.code);
        out.put_slice(&self.message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USE_X: &[u8] = b"\x00\x00\x00\x02@\x00\x00\x00\x07\x01\x02\x01x\x02\x011";

    fn rewritten(capabilities: Capabilities, reports_changes: bool) -> Vec<u8> {
        let mut out = Vec::new();
        OkPacket::parse(USE_X, capabilities).unwrap().write(&mut out, OK, capabilities, reports_changes);
        out
    }

    #[test]
    fn a_client_gets_only_the_tracking_that_it_asked_for() {
        assert_eq!(rewritten(Capabilities::SESSION_TRACK, true), USE_X);
        assert_eq!(rewritten(Capabilities::SESSION_TRACK, false), b"\0\0\0\x02@\0\0\0\x04\x01\x02\x01x");
        assert_eq!(rewritten(Capabilities::empty(), true), b"\0\0\0\x02\0\0\0");
    }

    #[test]
    fn reads_the_trackers() {
        let ok = OkPacket::parse(USE_X, Capabilities::empty()).unwrap();
        assert!(ok.changed_state());
        assert_eq!(ok.new_database(), Some(&b"x"[..]));
    }
}
