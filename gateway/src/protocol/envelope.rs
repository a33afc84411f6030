//! The compressed protocol, with no I/O: frames travel in envelopes that are cut and numbered on their own.
//!
//! An envelope's header is a frame's, followed by the plain length, or by zero if the content is stored as it
//! is. Clients check the envelopes' numbers and not the frames'. An answer goes on from the last envelope of
//! its own command, even when later commands have been read ahead.
//!
//! Content is unpacked a step at a time, so a small envelope cannot claim more memory than a plain client can.

use std::collections::VecDeque;
use std::io;

use bytes::{Buf, BytesMut};

use super::codec::{Codec, Inflater};
use super::frame;

const HEADER: usize = frame::HEADER + 3;
/// What is packed into one envelope unless a frame is longer, and the most that is unpacked at once.
const STEP: usize = 64 * 1024;
/// Less than this fits one network packet anyway, and gains too little.
const MIN_COMPRESSED: usize = 256;
/// More than this would keep the relay busy for too long.
const MAX_COMPRESSED: usize = 1 << 20;
/// More than the shortest commands that fit a client's read-ahead.
const MAX_TURNS: usize = 8192;

pub struct Envelopes {
    codec: Codec,
    /// Read from the peer, and not yet unpacked.
    pub received: BytesMut,
    open: Option<Open>,
    /// Plain bytes handed out so far, and how many of them had been used when the last envelope was packed.
    unpacked: u64,
    answered: u64,
    turns: VecDeque<Turn>,
    sequence: u8,
    /// What the last envelope left of its last frame.
    frame_left: usize,
}

/// Envelopes with consecutive numbers: what the peer sent without waiting for an answer.
struct Turn {
    start: u64,
    next_sequence: u8,
}

/// The envelope being unpacked.
struct Open {
    packed_left: usize,
    plain_left: usize,
    plain_length: usize,
    /// `None` for stored content.
    inflater: Option<Inflater>,
    /// The end of the content waits here until its checksum has been seen.
    held: Vec<u8>,
}

enum Step {
    Starved,
    Advanced,
    Ended,
}

impl Envelopes {
    pub fn new(codec: Codec, received: BytesMut) -> Self {
        Self {
            codec,
            received,
            open: None,
            unpacked: 0,
            answered: 0,
            turns: VecDeque::new(),
            sequence: 0,
            frame_left: 0,
        }
    }

    /// How many bytes the open envelope still lacks.
    pub fn expected(&self) -> usize {
        self.open.as_ref().map_or(0, |open| open.packed_left.min(STEP))
    }

    /// Adds to `input`, which holds the plain bytes not yet used. Returns false if more must be received first.
    pub fn unpack(&mut self, input: &mut BytesMut) -> io::Result<bool> {
        self.forget_used_turns(input.len());
        let before = input.len();
        while input.len() == before {
            let Some(open) = &mut self.open else {
                if !self.open_next()? {
                    return Ok(false);
                }
                continue;
            };
            match open.unpack(&mut self.received, input)? {
                Step::Starved => break,
                Step::Advanced => continue,
                Step::Ended => {}
            }
            if let Some(Open { inflater: Some(inflater), plain_length, .. }) = self.open.take() {
                inflater.recycle(plain_length);
            }
            if self.received.is_empty() && self.received.try_reclaim(STEP / 8) {
                self.received = BytesMut::new();
            }
        }
        self.unpacked += (input.len() - before) as u64;
        Ok(input.len() > before)
    }

    fn open_next(&mut self) -> io::Result<bool> {
        let Some((packed_left, sequence)) = frame::header(&self.received) else { return Ok(false) };
        let Some(mut plain_length) = self.received.get(frame::HEADER..HEADER) else { return Ok(false) };
        let plain_length = plain_length.get_uint_le(3) as usize;
        self.received.advance(HEADER);
        let next_sequence = sequence.wrapping_add(1);
        match self.turns.back_mut() {
            Some(turn) if sequence != 0 && turn.next_sequence == sequence => {
                turn.next_sequence = next_sequence
            }
            _ => self.turns.push_back(Turn { start: self.unpacked, next_sequence }),
        }
        if self.turns.len() > MAX_TURNS {
            return Err(damaged());
        }
        let inflater = (plain_length > 0).then(|| self.codec.inflater()).transpose()?;
        self.open =
            Some(Open { packed_left, plain_left: plain_length, plain_length, inflater, held: Vec::new() });
        Ok(true)
    }

    /// Leaves the turn of the last used byte in front, and returns how many bytes have been used.
    fn forget_used_turns(&mut self, unused: usize) -> u64 {
        let used = self.unpacked.saturating_sub(unused as u64);
        while self.turns.get(1).is_some_and(|next| next.start < used) {
            self.turns.pop_front();
        }
        used
    }

    /// Appends an envelope with the start of `plain`, and returns how much it took. `unused` is the length of
    /// the input that waits for its turn.
    pub fn pack(&mut self, plain: &[u8], unused: usize, out: &mut Vec<u8>) -> usize {
        let used = self.forget_used_turns(unused);
        if std::mem::replace(&mut self.answered, used) != used {
            self.sequence = self.turns.front().map_or(0, |turn| turn.next_sequence);
        }
        let (plain, start) = (&plain[..self.cut(plain)], out.len());
        out.resize(start + HEADER + plain.len(), 0);
        let (header, content) = out[start..].split_at_mut(HEADER);
        let packed = (MIN_COMPRESSED..=MAX_COMPRESSED)
            .contains(&plain.len())
            .then(|| self.codec.compress(plain, content))
            .flatten();
        match packed {
            Some(_) => header[frame::HEADER..].copy_from_slice(&plain.len().to_le_bytes()[..3]),
            None => content.copy_from_slice(plain),
        }
        let length = packed.unwrap_or(plain.len());
        header[..frame::HEADER].copy_from_slice(&frame::header_for(length, &mut self.sequence));
        out.truncate(start + HEADER + length);
        plain.len()
    }

    /// Envelopes end between frames where they can: some drivers lose a frame that is spread over three.
    fn cut(&mut self, plain: &[u8]) -> usize {
        let mut end = self.frame_left;
        while end < STEP.min(plain.len()) {
            end +=
                frame::header(&plain[end..]).map_or(plain.len() - end, |(length, _)| frame::HEADER + length);
        }
        let taken = end.min(plain.len()).min(frame::MAX_PAYLOAD);
        self.frame_left = end - taken;
        taken
    }
}

impl Open {
    fn unpack(&mut self, received: &mut BytesMut, input: &mut BytesMut) -> io::Result<Step> {
        let packed = &received[..received.len().min(self.packed_left)];
        let Some(inflater) = &mut self.inflater else {
            input.extend_from_slice(packed);
            self.packed_left -= packed.len();
            received.advance(packed.len());
            return Ok(if self.packed_left == 0 { Step::Ended } else { Step::Starved });
        };
        // The spare byte shows content that is longer than its header says.
        let (start, room) = (self.held.len(), self.plain_left.min(STEP) + 1);
        self.held.resize(start + room, 0);
        let progress = inflater.inflate(packed, &mut self.held[start..])?;
        self.held.truncate(start + progress.written);
        self.plain_left = self.plain_left.checked_sub(progress.written).ok_or_else(damaged)?;
        self.packed_left -= progress.read;
        received.advance(progress.read);
        let step = match progress.has_ended {
            true if self.packed_left == 0 && self.plain_left == 0 => Step::Ended,
            false if progress.read + progress.written > 0 => Step::Advanced,
            false if self.packed_left > 0 && received.is_empty() => Step::Starved,
            _ => return Err(damaged()),
        };
        if progress.has_ended || self.plain_left > 0 {
            input.extend_from_slice(&std::mem::take(&mut self.held));
        }
        Ok(step)
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a compressed packet is damaged")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CODECS: [Codec; 2] = [Codec::Zlib, Codec::Zstd { level: 22 }];

    fn envelope(codec: Codec, sequence: u8, plain: &[u8], claimed: usize) -> Vec<u8> {
        let mut packed = vec![0; plain.len() + 100];
        let length = codec.compress(plain, &mut packed).unwrap();
        [&frame::header_for(length, &mut { sequence })[..], &claimed.to_le_bytes()[..3], &packed[..length]]
            .concat()
    }

    fn unpack_all(envelopes: &mut Envelopes, input: &mut BytesMut) -> io::Result<()> {
        while envelopes.unpack(input)? {}
        Ok(())
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn content_reads_back_however_it_is_cut(seed: Vec<u8>, repeats in 0..1000_usize, cut in 1..99_usize) {
            for codec in CODECS {
                let [mut sender, mut receiver] = [(); 2].map(|()| Envelopes::new(codec, BytesMut::new()));
                let (plain, mut sent, mut at, mut input) = (seed.repeat(repeats), Vec::new(), 0, BytesMut::new());
                while at < plain.len() {
                    at += sender.pack(&plain[at..], 0, &mut sent);
                }
                for part in sent.chunks(cut) {
                    receiver.received.extend_from_slice(part);
                    unpack_all(&mut receiver, &mut input).unwrap();
                }
                prop_assert!(input == plain && receiver.open.is_none());
            }
        }
    }

    #[test]
    fn a_tiny_envelope_unpacks_a_step_at_a_time() {
        for codec in CODECS {
            let sent = envelope(codec, 0, &vec![0; frame::MAX_PAYLOAD], frame::MAX_PAYLOAD);
            let (mut envelopes, mut input, mut total) =
                (Envelopes::new(codec, sent[..].into()), BytesMut::new(), 0);
            while envelopes.unpack(&mut input).unwrap() {
                assert!(input.len() <= STEP + 1);
                total += input.split().len();
            }
            assert_eq!(total, frame::MAX_PAYLOAD);
        }
    }

    #[test]
    fn a_wrong_length_or_checksum_delivers_nothing() {
        let mut corrupt = envelope(Codec::Zlib, 0, &[7; 500], 500);
        *corrupt.last_mut().unwrap() ^= 1;
        let lies =
            CODECS.map(|codec| [499, 501].map(|claimed| (codec, envelope(codec, 0, &[7; 500], claimed))));
        for (codec, sent) in lies.into_iter().flatten().chain([(Codec::Zlib, corrupt)]) {
            let mut input = BytesMut::new();
            assert!(unpack_all(&mut Envelopes::new(codec, sent[..].into()), &mut input).is_err());
            assert!(input.is_empty());
        }
    }

    #[test]
    fn an_answer_is_numbered_after_its_own_command() {
        let sent = [0, 1, 2, 0].map(|sequence| envelope(Codec::Zlib, sequence, b"12345", 5)).concat();
        let (mut envelopes, mut input) = (Envelopes::new(Codec::Zlib, sent[..].into()), BytesMut::new());
        unpack_all(&mut envelopes, &mut input).unwrap();
        let numbers = [5, 5, 0].map(|unused| {
            let mut out = Vec::new();
            envelopes.pack(b"answer", unused, &mut out);
            out[3]
        });
        assert_eq!(numbers, [3, 4, 1]);
    }

    #[test]
    fn a_long_frame_stays_in_one_envelope() {
        let mut plain = Vec::new();
        for length in [5, 3 * STEP, 7] {
            frame::put(&mut plain, &mut 1, |p| p.resize(p.len() + length, b'x'));
        }
        let taken = Envelopes::new(Codec::Zlib, BytesMut::new()).pack(&plain, 0, &mut Vec::new());
        assert_eq!(plain.len() - taken, frame::HEADER + 7);
    }

    #[test]
    fn endless_empty_envelopes_are_refused() {
        let mut envelopes = Envelopes::new(Codec::Zlib, BytesMut::zeroed(HEADER * (MAX_TURNS + 1)));
        assert!(envelopes.unpack(&mut BytesMut::new()).is_err());
    }
}
