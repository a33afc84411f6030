//! Follows a server's response packet by packet, to find its end and note what it says of the SQL session.
//! Rows are counted, never decoded.

use mysql_common::io::ParseBuf;

use super::ending::{EOF, ERROR, OK};
use super::frame::MAX_PAYLOAD;
use super::{Capabilities, ErrorPacket, Malformed, OkPacket, Status};

const UPLOAD: u8 = 0xfb;
/// MariaDB sends progress reports as errors with this code.
const PROGRESS: [u8; 3] = [ERROR, 0xff, 0xff];

/// The form of the response, which depends on the command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    Results,
    /// Results that may stop after their columns, leaving a cursor open.
    Cursor,
    /// Rows or field definitions up to an EOF packet.
    Rows,
    Prepared,
    /// One packet of plain text.
    Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Head,
    Columns { left: u64 },
    ColumnsEnd,
    Rows,
    Definitions { left: u32 },
    Done,
}

/// What a packet was, for those that the relay treats specially.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seen<'a> {
    Ok(OkPacket<'a>),
    Column,
    Row,
    /// The first packet of the answer to a prepare.
    Prepared,
    /// The server asks for the client's file.
    Upload,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Prepared {
    pub id: u32,
    pub parameters: u16,
}

/// What the response has said so far. Of several results, the last one counts unless noted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    pub status: Option<Status>,
    pub warnings: u16,
    /// `None` after a result set.
    pub affected_rows: Option<u64>,
    /// Of the last result set.
    pub rows: u64,
    pub error: Option<ErrorPacket>,
    pub prepared: Option<Prepared>,
    pub new_database: Option<Vec<u8>>,
    /// Of any result.
    pub changed_state: bool,
    pub had_insert_id: bool,
    pub had_warnings: bool,
    pub total_affected_rows: u64,
    pub results: u32,
}

#[derive(Debug)]
pub struct Response {
    expect: Expect,
    phase: Phase,
    capabilities: Capabilities,
    /// An OK follows a procedure's OUT parameters, although MySQL's EOF packet does not announce it.
    has_out_parameters: bool,
    pub summary: Summary,
}

impl Response {
    pub fn new(expect: Expect, capabilities: Capabilities) -> Self {
        let phase = if expect == Expect::Rows { Phase::Rows } else { Phase::Head };
        Self { expect, phase, capabilities, has_out_parameters: false, summary: Summary::default() }
    }

    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    /// Takes the next packet if its start shows it to be a row, so that the rest need not be buffered.
    #[inline]
    pub fn take_row(&mut self, frame_length: usize, first_byte: u8) -> bool {
        // A row starts with 0xFE only when its first value fills a whole frame.
        let is_row = self.phase == Phase::Rows && (first_byte < EOF || frame_length == MAX_PAYLOAD);
        self.summary.rows += u64::from(is_row);
        is_row
    }

    /// Advances by one whole packet.
    pub fn take<'a>(&mut self, payload: &'a [u8]) -> Result<Seen<'a>, Malformed> {
        let first = *payload.first().ok_or(Malformed("empty packet"))?;
        if self.take_row(payload.len().min(MAX_PAYLOAD), first) {
            return Ok(Seen::Row);
        }
        if payload.starts_with(&PROGRESS) {
            return Ok(Seen::Other);
        }
        if first == ERROR {
            self.summary.error = Some(ErrorPacket::parse(payload)?);
            self.summary.affected_rows = None;
            self.phase = Phase::Done;
            return Ok(Seen::Other);
        }
        let old_eof = !self.capabilities.contains(Capabilities::DEPRECATE_EOF);
        let (phase, seen) = match self.phase {
            Phase::Head if self.expect == Expect::Text => (Phase::Done, Seen::Other),
            Phase::Head if self.expect == Expect::Prepared => {
                (self.prepared(payload, old_eof).ok_or(Malformed("answer to a prepare"))?, Seen::Prepared)
            }
            Phase::Head if first == UPLOAD => (Phase::Head, Seen::Upload),
            Phase::Head if first == OK || first == EOF => self.end_result(payload)?,
            Phase::Head => {
                let left = ParseBuf(payload).checked_eat_lenenc_int().filter(|columns| *columns > 0);
                self.summary.rows = 0;
                (Phase::Columns { left: left.ok_or(Malformed("column count"))? }, Seen::Other)
            }
            Phase::Columns { left: 1 } => {
                (if old_eof { Phase::ColumnsEnd } else { Phase::Rows }, Seen::Column)
            }
            Phase::Columns { left } => (Phase::Columns { left: left - 1 }, Seen::Column),
            Phase::ColumnsEnd => {
                let eof = OkPacket::parse(payload, self.capabilities)?;
                if self.expect == Expect::Cursor && eof.status.contains(Status::CURSOR_EXISTS) {
                    self.end_result(payload)?
                } else {
                    self.summary.changed_state |= eof.changed_state();
                    self.has_out_parameters = eof.status.contains(Status::OUT_PARAMETERS);
                    (Phase::Rows, Seen::Ok(eof))
                }
            }
            Phase::Rows => self.end_result(payload)?,
            Phase::Definitions { left: 1 } => (Phase::Done, Seen::Other),
            Phase::Definitions { left } => (Phase::Definitions { left: left - 1 }, Seen::Other),
            Phase::Done => return Err(Malformed("packet after the end of a response")),
        };
        self.phase = phase;
        Ok(seen)
    }

    fn end_result<'a>(&mut self, payload: &'a [u8]) -> Result<(Phase, Seen<'a>), Malformed> {
        let ok = OkPacket::parse(payload, self.capabilities)?;
        let summary = &mut self.summary;
        summary.results = summary.results.saturating_add(1);
        summary.status = Some(ok.status);
        summary.warnings = ok.warnings;
        summary.affected_rows = (self.phase == Phase::Head).then_some(ok.affected_rows);
        summary.total_affected_rows = summary.total_affected_rows.saturating_add(ok.affected_rows);
        summary.had_insert_id |= ok.insert_id != 0;
        summary.had_warnings |= ok.warnings != 0;
        summary.changed_state |= ok.changed_state() && !(payload[0] == OK && ok.is_empty_report());
        if let Some(database) = ok.new_database() {
            summary.new_database = Some(database.to_vec());
        }
        let has_more =
            std::mem::take(&mut self.has_out_parameters) || ok.status.contains(Status::MORE_RESULTS);
        Ok((if has_more { Phase::Head } else { Phase::Done }, Seen::Ok(ok)))
    }

    fn prepared(&mut self, payload: &[u8], old_eof: bool) -> Option<Phase> {
        let mut fields = ParseBuf(payload.strip_prefix(&[OK])?);
        let id = fields.checked_eat_u32_le()?;
        let columns = fields.checked_eat_u16_le()?;
        let parameters = fields.checked_eat_u16_le()?;
        fields.checked_skip(1);
        self.summary.warnings = fields.checked_eat_u16_le().unwrap_or(0);
        self.summary.prepared = Some(Prepared { id, parameters });
        let packets = |count: u16| u32::from(count) + u32::from(count > 0 && old_eof);
        Some(match packets(columns) + packets(parameters) {
            0 => Phase::Done,
            left => Phase::Definitions { left },
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::frame;
    use crate::protocol::rows::{Column, Encoding, ResultSet};

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn ends_exactly_at_the_last_packet(row_counts in prop::collection::vec(0..5_u64, 1..4), old_eof: bool) {
            let capabilities = if old_eof { Capabilities::empty() } else { Capabilities::DEPRECATE_EOF };
            let (mut bytes, mut sequence) = (Vec::new(), 1);
            for (index, &count) in row_counts.iter().enumerate() {
                let status = if index + 1 < row_counts.len() { Status::MORE_RESULTS } else { Status::empty() };
                let rows = (0..count).map(|_| vec!["".into()]).collect();
                ResultSet { columns: &[Column::text("c", 1)], rows }
                    .write(&mut bytes, &mut sequence, capabilities, Encoding::Text, status);
            }
            let mut response = Response::new(Expect::Results, capabilities);
            let mut rest = &bytes[..];
            while let Some((length, _)) = frame::header(rest) {
                prop_assert!(!response.is_done());
                response.take(&rest[frame::HEADER..][..length]).unwrap();
                rest = &rest[frame::HEADER + length..];
            }
            prop_assert!(response.is_done());
            prop_assert_eq!(Some(&response.summary.rows), row_counts.last());
        }

        #[test]
        fn an_error_packet_ends_any_response(packets: Vec<Vec<u8>>) {
            let mut response = Response::new(Expect::Cursor, Capabilities::empty());
            for packet in &packets {
                let _ = response.take(packet);
            }
            response.take(b"\xff\x26\x04#23000duplicate").unwrap();
            prop_assert!(response.is_done());
            prop_assert_eq!(response.summary.error.unwrap().code, 1062);
        }
    }
}
