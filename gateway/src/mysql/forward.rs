//! Moves what has arrived of a response to a client's output, with the few edits that it needs. No I/O.

use crate::protocol::frame::{self, HEADER, MAX_PAYLOAD};
use crate::protocol::response::{Expect, Response, Seen, Summary};
use crate::protocol::rows::rename_column;
use crate::protocol::{Capabilities, ErrorPacket, Malformed, OkPacket, Status};
use crate::sql::substitute::Substituted;

/// How a response is to be followed, and the few edits that it needs.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub expect: Expect,
    pub capabilities: Capabilities,
    pub reports_changes: bool,
    pub substituted: Option<&'a Substituted>,
    /// The client's id for the statement being prepared.
    pub statement_id: u32,
    /// The client is to get none of it.
    pub is_muted: bool,
    /// Replaces the server's count of warnings.
    pub warnings: Option<u16>,
}

pub struct Forwarder<'a> {
    pub plan: Plan<'a>,
    response: Response,
    /// What is left of a row's frame.
    passing: usize,
    /// The next frame goes on with the same row.
    continues: bool,
    /// The server has asked for the client's file, and says no more until it has it.
    pub wants_upload: bool,
    /// Holds a frame back until all of it has arrived, as compression needs.
    pub keeps_frames_whole: bool,
    /// Replaces the server's error, when the gateway has stopped the statement.
    pub own_error: Option<Box<ErrorPacket>>,
    /// It also replaces a last packet that reports success.
    pub doubts_success: bool,
}

impl<'a> Forwarder<'a> {
    pub fn new(plan: Plan<'a>) -> Self {
        Self {
            plan,
            response: Response::new(plan.expect, plan.capabilities),
            passing: 0,
            continues: false,
            wants_upload: false,
            keeps_frames_whole: false,
            own_error: None,
            doubts_success: false,
        }
    }

    pub fn is_done(&self) -> bool {
        self.response.is_done()
    }

    pub fn results(&self) -> u32 {
        self.response.summary.results
    }

    pub fn into_summary(self) -> Summary {
        self.response.summary
    }

    pub fn is_between_packets(&self) -> bool {
        self.passing == 0 && !self.continues
    }

    /// Returns how much of `input` was used. Frames are renumbered from `sequence`.
    pub fn forward(
        &mut self,
        input: &mut [u8],
        out: &mut Vec<u8>,
        sequence: &mut u8,
    ) -> Result<usize, Malformed> {
        let (mut at, mut copied) = (0, 0);
        loop {
            let step = self.passing.min(input.len() - at);
            at += step;
            self.passing -= step;
            if self.passing > 0 || self.response.is_done() || self.wants_upload {
                break;
            }
            let Some((length, _)) = frame::header(&input[at..]) else { break };
            if self.keeps_frames_whole && input.len() - at < HEADER + length {
                break;
            }
            let first_byte = input.get(at + HEADER).filter(|_| length > 0);
            if self.continues || first_byte.is_some_and(|byte| self.response.take_row(length, *byte)) {
                self.continues = length == MAX_PAYLOAD;
            } else {
                let end = at + HEADER + length;
                let Some(payload) = input.get(at + HEADER..end) else { break };
                let seen = self.response.take(payload)?;
                self.wants_upload = seen == Seen::Upload;
                let has_failed = self.doubts_success || self.response.summary.error.is_some();
                let own_error = self.own_error.as_ref().filter(|_| has_failed && self.response.is_done());
                if own_error.is_some() || self.needs_edit(&seen) {
                    out.extend_from_slice(&input[copied..at]);
                    frame::put(out, sequence, |p| match own_error {
                        Some(error) => error.write(p),
                        None => self.edit(&seen, payload, p),
                    });
                    (at, copied) = (end, end);
                    continue;
                }
            }
            input[at + HEADER - 1] = *sequence;
            *sequence = sequence.wrapping_add(1);
            self.passing = HEADER + length;
        }
        out.extend_from_slice(&input[copied..at]);
        Ok(at)
    }

    fn needs_edit(&self, seen: &Seen<'_>) -> bool {
        match seen {
            Seen::Ok(ok) => ok.status.contains(Status::STATE_CHANGED) || self.plan.warnings.is_some(),
            Seen::Column => self.plan.substituted.is_some(),
            Seen::Prepared => true,
            Seen::Row | Seen::Upload | Seen::Other => false,
        }
    }

    fn edit(&self, seen: &Seen<'_>, payload: &[u8], out: &mut Vec<u8>) {
        match (seen, self.plan.substituted) {
            (Seen::Ok(ok), _) => OkPacket { warnings: self.plan.warnings.unwrap_or(ok.warnings), ..*ok }
                .write(out, payload[0], self.plan.capabilities, self.plan.reports_changes),
            (Seen::Column, Some(substituted)) => {
                rename_column(payload, out, |name| substituted.original_name(name))
            }
            _ => out.extend([&payload[..1], &self.plan.statement_id.to_le_bytes(), &payload[5..]].concat()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::rows::{Column, Encoding, ResultSet};

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_response_passes_unchanged_however_it_is_cut(values: Vec<Vec<u8>>, cut in 1..40_usize) {
            let capabilities = Capabilities::empty();
            let mut sent = Vec::new();
            let rows = values.into_iter().map(|value| vec![value.into()]).collect();
            ResultSet { columns: &[Column::text("c", 1)], rows }.write(&mut sent, &mut 1, capabilities, Encoding::Text, Status::AUTOCOMMIT);
            let plan = Plan { expect: Expect::Results, capabilities, reports_changes: false, substituted: None, statement_id: 0, is_muted: false, warnings: None };
            let (mut forwarder, mut input, mut out, mut sequence) = (Forwarder::new(plan), Vec::new(), Vec::new(), 1);
            for part in sent.chunks(cut) {
                prop_assert!(!forwarder.response.is_done());
                input.extend_from_slice(part);
                let used = forwarder.forward(&mut input, &mut out, &mut sequence).unwrap();
                input.drain(..used);
            }
            prop_assert!(forwarder.response.is_done());
            prop_assert_eq!(out, sent);
        }
    }
}
