//! Splits a client's bytes into commands. It has no I/O, and looks at each byte of a command's data at most once.
//!
//! A command that is over a limit is thrown away as it arrives and then refused, so the connection stays in step.

use bytes::{Buf, Bytes, BytesMut};
use fairgate_kvdb::limits::{COMMAND_BYTES, VALUE_BYTES};
use fairgate_kvdb::parse_integer;

use super::arguments::Arguments;
use super::fault::Fault;
use super::inline;

pub const MAX_ARGUMENTS: usize = 250_000;
const INLINE_BYTES: usize = 64 << 10;
/// Past these, as in Redis, a length is taken for garbage.
const PLAUSIBLE_ARGUMENTS: i64 = i32::MAX as i64;
const PLAUSIBLE_BYTES: i64 = 512 << 20;
/// A mark, 20 characters of a number and the line's end.
const HEADER_BYTES: usize = 23;
/// An idle connection keeps room for this many arguments.
const KEPT_ARGUMENTS: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    /// It is in [`Parser::arguments`].
    Command,
    Incomplete,
    /// A whole command was skipped.
    Refused(Fault),
    /// Nothing after this can be understood.
    Broken(Fault),
}

#[derive(Default)]
pub struct Parser {
    arguments: Arguments,
    /// Arguments of the current command whose headers are still to come.
    missing: usize,
    /// Where the next header starts. While a command is skipped, that may be past the end of the input.
    at: usize,
    refusal: Option<Fault>,
}

impl Parser {
    pub fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    /// Takes the next command off the front of `input`.
    pub fn next(&mut self, input: &mut BytesMut) -> Parsed {
        match self.advance(input) {
            Ok(Some(())) => self.refusal.take().map_or(Parsed::Command, Parsed::Refused),
            Ok(None) => Parsed::Incomplete,
            Err(problem) => Parsed::Broken(Fault::new(format!("ERR Protocol error: {problem}"))),
        }
    }

    /// Lets go of the last command, so that the input buffer can be used again.
    pub fn release(&mut self) {
        self.arguments.frame = Bytes::new();
    }

    fn advance(&mut self, input: &mut BytesMut) -> Result<Option<()>, &'static str> {
        while self.missing == 0 && self.refusal.is_none() {
            self.arguments.spans.clear();
            self.arguments.spans.shrink_to(KEPT_ARGUMENTS);
            match input.first().copied() {
                None => return Ok(None),
                Some(b'*') if self.read_count(input)?.is_none() => return Ok(None),
                Some(b'*') => {}
                Some(_) => match self.read_inline(input)? {
                    Some(()) if self.arguments.spans.is_empty() => {}
                    line => return Ok(line),
                },
            }
        }
        loop {
            if self.refusal.is_some() {
                let skipped = self.at.min(input.len());
                input.advance(skipped);
                self.at -= skipped;
            }
            if self.missing == 0 {
                break;
            }
            if self.read_argument(input)?.is_none() {
                return Ok(None);
            }
        }
        if self.at > input.len() {
            return Ok(None);
        }
        self.arguments.frame = input.split_to(std::mem::take(&mut self.at)).freeze();
        Ok(Some(()))
    }

    fn read_count(&mut self, input: &mut BytesMut) -> Result<Option<()>, &'static str> {
        const INVALID: &str = "invalid multibulk length";
        let Some((count, length)) = header(input).ok_or(INVALID)? else { return Ok(None) };
        if count > PLAUSIBLE_ARGUMENTS {
            return Err(INVALID);
        }
        input.advance(length);
        (self.missing, self.at) = (count.max(0) as usize, 0);
        if self.missing > MAX_ARGUMENTS {
            self.refusal = Some(Fault::over_limit("the command", MAX_ARGUMENTS, "arguments"));
        }
        Ok(Some(()))
    }

    fn read_argument(&mut self, input: &[u8]) -> Result<Option<()>, &'static str> {
        const INVALID: &str = "invalid bulk length";
        let rest = match input.get(self.at..) {
            None | Some([]) => return Ok(None),
            Some(rest @ [b'$', ..]) => rest,
            Some(_) => return Err("expected '$'"),
        };
        let Some((size, length)) = header(rest).ok_or(INVALID)? else { return Ok(None) };
        if !(0..=PLAUSIBLE_BYTES).contains(&size) {
            return Err(INVALID);
        }
        let (start, end) = (self.at + length, self.at + length + size as usize);
        if self.refusal.is_none() {
            if size as usize > VALUE_BYTES {
                self.refusal = Some(Fault::over_limit("an argument", VALUE_BYTES, "bytes"));
            } else if end > COMMAND_BYTES {
                self.refusal = Some(Fault::over_limit("the command", COMMAND_BYTES, "bytes"));
            } else if end + 2 > input.len() {
                // Only this header is read again.
                return Ok(None);
            } else if input[end..end + 2] != *b"\r\n" {
                return Err("an argument is longer than its length says");
            } else {
                self.arguments.spans.push(start as u32..end as u32);
            }
        }
        (self.missing, self.at) = (self.missing - 1, end + 2);
        Ok(Some(()))
    }

    fn read_inline(&mut self, input: &mut BytesMut) -> Result<Option<()>, &'static str> {
        let searched = &input[..input.len().min(INLINE_BYTES)];
        let Some(length) = memchr::memchr(b'\n', &searched[self.at..]) else {
            self.at = searched.len();
            return if self.at == INLINE_BYTES { Err("too big inline request") } else { Ok(None) };
        };
        let line = input.split_to(std::mem::take(&mut self.at) + length + 1);
        let words = inline::split(&line, &mut self.arguments.spans);
        self.arguments.frame = words.ok_or("unbalanced quotes in request")?.into();
        Ok(Some(()))
    }
}

/// The number in a line such as `$12`, and the line's length. `Some(None)` if it is incomplete.
#[inline]
fn header(input: &[u8]) -> Option<Option<(i64, usize)>> {
    if let [_, digit @ b'0'..=b'9', b'\r', b'\n', ..] = input {
        return Some(Some((i64::from(digit - b'0'), 4)));
    }
    let Some(end) = input.iter().take(HEADER_BYTES).position(|&byte| byte == b'\n') else {
        return (input.len() < HEADER_BYTES).then_some(None);
    };
    Some(Some((parse_integer(input[1..end].strip_suffix(b"\r")?)?, end + 1)))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    type Event = Result<Vec<Vec<u8>>, String>;

    fn wire(command: &[Vec<u8>]) -> Vec<u8> {
        let bulk = |word: &Vec<u8>| [format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat();
        format!("*{}\r\n", command.len()).bytes().chain(command.iter().flat_map(bulk)).collect()
    }

    /// What comes of `bytes` when they arrive in pieces, and the most that was buffered.
    fn parse(bytes: &[u8], piece: usize) -> (Vec<Event>, usize) {
        let (mut parser, mut input, mut events, mut most) = (Parser::default(), BytesMut::new(), vec![], 0);
        for piece in bytes.chunks(piece) {
            input.extend_from_slice(piece);
            most = most.max(input.len());
            loop {
                match parser.next(&mut input) {
                    Parsed::Command => events.push(Ok(parser.arguments().from(0).map(Vec::from).collect())),
                    Parsed::Refused(fault) => events.push(Err(fault.0.into())),
                    Parsed::Broken(fault) => return ([events, vec![Err(fault.0.into())]].concat(), most),
                    Parsed::Incomplete => break,
                }
            }
        }
        (events, most)
    }

    fn ping() -> Vec<Vec<u8>> {
        vec![b"PING".into()]
    }

    #[test]
    fn a_command_over_a_limit_is_skipped_without_being_kept() {
        let long = vec![b"SET".into(), vec![b'*'; VALUE_BYTES + 1], b"x".into()];
        let last = vec![b"ECHO".into(), vec![b'*'; VALUE_BYTES + 1]];
        let many = vec![Vec::new(); MAX_ARGUMENTS + 1];
        for (command, limit) in [(long, VALUE_BYTES), (last, VALUE_BYTES), (many, MAX_ARGUMENTS)] {
            let (events, most) = parse(&[wire(&command), wire(&ping())].concat(), 1000);
            assert!(events[0].as_ref().unwrap_err().contains(&limit.to_string()));
            assert_eq!(events[1..], [Ok(ping())]);
            assert!(most < 2000);
        }
    }

    #[test]
    fn garbage_ends_the_connection() {
        for (bytes, problem) in [
            ("*x\r\n", "invalid multibulk length"),
            ("*1111111111111111111111111", "invalid multibulk length"),
            ("*1\r\n$-1\r\n", "invalid bulk length"),
            ("*1\r\n$536870913\r\n", "invalid bulk length"),
            ("*1\r\n:1\r\n", "expected '$'"),
            ("*1\r\n$1\r\nab\r\n", "an argument is longer than its length says"),
            ("GET \"a\r\n", "unbalanced quotes in request"),
            (&"a".repeat(INLINE_BYTES), "too big inline request"),
        ] {
            let expected = [Err(format!("ERR Protocol error: {problem}"))];
            assert_eq!(parse(bytes.as_bytes(), 3).0, expected);
        }
    }

    #[test]
    fn empty_commands_are_passed_over() {
        assert_eq!(parse(b"\r\n*0\r\n*-1\r\n  \nPING\n", 1).0, [Ok(ping())]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn commands_come_out_as_they_went_in(
            commands in vec(vec(vec(any::<u8>(), 0..120), 1..12), 0..6),
            piece in 1..200usize,
        ) {
            let bytes: Vec<_> = commands.iter().flat_map(|command| wire(command)).collect();
            prop_assert_eq!(parse(&bytes, piece).0, commands.into_iter().map(Ok).collect::<Vec<_>>());
        }

        #[test]
        fn any_bytes_mean_the_same_however_they_are_cut(
            text in r#"(\*[0-3]\r\n|\$[0-2]\r\n|\$4194305\r\n|\r\n|[-*$a1 "'\\\r\n]){0,30}"#,
            piece in 1..9usize,
        ) {
            prop_assert_eq!(parse(text.as_bytes(), piece).0, parse(text.as_bytes(), 999).0);
        }
    }
}
