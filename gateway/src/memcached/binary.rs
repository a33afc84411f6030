//! The binary protocol: a header of 24 bytes, then extras, a key and a value.

use bytes::{Buf, BufMut};
use fairgate_kvdb::cache::{CacheError, Entry, KEY_BYTES, Mode, Step};
use fairgate_kvdb::limits::VALUE_BYTES;

use super::VERSION;
use super::answer::{Answer, put_value};
use super::request::{Command, Dialect, Exptime, Fault, Keys, Manner, Need, Request};
use crate::door::Connection;
use crate::error::Blame;

pub const REQUEST: u8 = 0x80;
const RESPONSE: u8 = 0x81;
const HEADER: usize = 24;
/// As the exptime of a count, it means that a missing key is not created.
const NO_SEED: u32 = u32::MAX;
const MECHANISM: &[u8] = b"PLAIN";
const INVALID: Fault = Fault::Malformed("Invalid arguments");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Get,
    GetWithKey,
    GetAndTouch,
    GetAndTouchWithKey,
    Store(Mode),
    Delete,
    Increment,
    Decrement,
    Touch,
    Flush,
    Statistics,
    Version,
    Noop,
    Quit,
    Mechanisms,
    LogIn,
}

#[derive(Clone, Copy)]
enum Status {
    Success = 0,
    NotFound = 1,
    Exists = 2,
    TooLarge = 3,
    Invalid = 4,
    NotStored = 5,
    NotANumber = 6,
    Denied = 0x20,
    UnknownCommand = 0x81,
    OutOfMemory = 0x82,
    TemporaryFailure = 0x86,
}

/// With whether it is the quiet variant.
fn operation(opcode: u8) -> Option<(Operation, bool)> {
    let operation = match opcode {
        0x00 | 0x09 => Operation::Get,
        0x0c | 0x0d => Operation::GetWithKey,
        0x1d | 0x1e => Operation::GetAndTouch,
        0x23 | 0x24 => Operation::GetAndTouchWithKey,
        0x01 | 0x11 => Operation::Store(Mode::Set),
        0x02 | 0x12 => Operation::Store(Mode::Add),
        0x03 | 0x13 => Operation::Store(Mode::Replace),
        0x0e | 0x19 => Operation::Store(Mode::Append),
        0x0f | 0x1a => Operation::Store(Mode::Prepend),
        0x04 | 0x14 => Operation::Delete,
        0x05 | 0x15 => Operation::Increment,
        0x06 | 0x16 => Operation::Decrement,
        0x07 | 0x17 => Operation::Quit,
        0x08 | 0x18 => Operation::Flush,
        0x0a => Operation::Noop,
        0x0b => Operation::Version,
        0x10 => Operation::Statistics,
        0x1c => Operation::Touch,
        0x20 => Operation::Mechanisms,
        0x21 => Operation::LogIn,
        _ => return None,
    };
    Some((operation, matches!(opcode, 0x09 | 0x0d | 0x11..=0x1a | 0x1e | 0x24)))
}

pub struct Binary;

impl Dialect for Binary {
    const LOGS_IN_WITH_SET: bool = false;

    fn parse(input: &[u8]) -> Result<(Request<'_>, usize), Need> {
        let mut header = input.get(..HEADER).ok_or(Need::Bytes(HEADER))?;
        let (magic, opcode) = (header.get_u8(), header.get_u8());
        let (key_length, extras_length) = (usize::from(header.get_u16()), usize::from(header.get_u8()));
        // The data type and the vbucket, which memcached ignores too.
        header.advance(3);
        let (length, opaque, cas) = (HEADER + header.get_u32() as usize, header.get_u32(), header.get_u64());
        let mut manner = Manner { opcode, opaque, ..Manner::default() };
        let value_start = HEADER + extras_length + key_length;
        let invalid = |fault, length| Ok((Request { command: Command::Invalid(fault), manner }, length));
        if magic != REQUEST || value_start > length {
            return invalid(Fault::Fatal("Invalid header"), HEADER);
        }
        let Some((operation, is_quiet)) = operation(opcode) else {
            return invalid(Fault::UnknownCommand, length);
        };
        if key_length > KEY_BYTES {
            return invalid(
                Fault::Malformed("Invalid arguments: the key is over the limit of 250 bytes"),
                length,
            );
        }
        let is_oversized = length - value_start > VALUE_BYTES;
        let needed = if is_oversized { value_start } else { length };
        let body = &input.get(..needed).ok_or(Need::Bytes(needed))?[HEADER..];
        let (extras, rest) = body.split_at(extras_length);
        let (key, value) = rest.split_at(key_length);
        let command = if is_oversized {
            Command::Oversized {
                outdates: (operation == Operation::Store(Mode::Set) && cas == 0).then_some(key),
            }
        } else {
            command(operation, extras, key, value, (cas != 0).then_some(cas))
                .unwrap_or(Command::Invalid(INVALID))
        };
        manner.is_quiet = is_quiet;
        manner.is_detailed = matches!(operation, Operation::GetWithKey | Operation::GetAndTouchWithKey);
        Ok((Request { command, manner }, length))
    }

    fn write(request: &Request<'_>, answer: Answer<'_>, connection: &mut Connection) {
        let Request { command, manner } = *request;
        let output = &mut connection.output;
        let mut put = |status, cas, key: &[u8], value: &[u8]| {
            put_head(output, manner, status, cas, [b"", key], value.len());
            output.extend_from_slice(value);
        };
        match (answer, command) {
            (Answer::Hit(entry), _) => {
                put_entry_head(output, manner, entry, entry.value().len());
                put_value(entry, connection);
            }
            (Answer::Touched(entry), _) => put_entry_head(output, manner, entry, 0),
            (Answer::EndOfKeys, _) => {}
            (Answer::Miss(_) | Answer::Done(_) | Answer::Number { .. }, _) if manner.is_quiet => {}
            (Answer::Miss(key), _) if manner.is_detailed => put(Status::NotFound, 0, key, b""),
            (Answer::Miss(_), _) => put(Status::NotFound, 0, b"", b"Not found"),
            (Answer::Done(_), Command::Version) => put(Status::Success, 0, b"", VERSION.as_bytes()),
            (Answer::Done(_), Command::Mechanisms) => put(Status::Success, 0, b"", MECHANISM),
            (Answer::Done(_), Command::LogIn { .. }) => put(Status::Success, 0, b"", b"Authenticated"),
            (Answer::Done(cas), _) => put(Status::Success, cas, b"", b""),
            (Answer::Number { number, cas }, _) => put(Status::Success, cas, b"", &number.to_be_bytes()),
            (Answer::Statistics(statistics), _) => {
                statistics
                    .iter()
                    .for_each(|(name, value)| put(Status::Success, 0, name.as_bytes(), value.as_bytes()));
                put(Status::Success, 0, b"", b"");
            }
            (Answer::Failed(error), _) => {
                let (status, message) = failure(error, command);
                put(status, 0, b"", message.as_bytes());
            }
            (Answer::Invalid(fault), _) => {
                let (status, message) = match fault {
                    Fault::UnknownCommand => (Status::UnknownCommand, "Unknown command"),
                    Fault::Malformed(why) | Fault::Fatal(why) => (Status::Invalid, why),
                    Fault::Stranger(why) => (Status::Denied, why),
                };
                put(status, 0, b"", message.as_bytes());
            }
            (Answer::Refused(refusal), _) => {
                let status =
                    if refusal.code.blame == Blame::User { Status::Denied } else { Status::TemporaryFailure };
                put(status, 0, b"", refusal.text().as_bytes());
            }
        }
    }
}

/// `None` if a part is missing, or is there and should not be.
fn command<'a>(
    operation: Operation,
    mut extras: &[u8],
    key: &'a [u8],
    value: &'a [u8],
    cas: Option<u64>,
) -> Option<Command<'a>> {
    let exptime = |extras: &mut &[u8]| Exptime(extras.get_u32().into());
    Some(match (operation, extras.len(), key.len(), value.len()) {
        (Operation::Get | Operation::GetWithKey, 0, 1.., 0) => {
            Command::Get { keys: Keys::One(key), touch: None }
        }
        (Operation::GetAndTouch | Operation::GetAndTouchWithKey, 4, 1.., 0) => {
            Command::Get { keys: Keys::One(key), touch: Some(exptime(&mut extras)) }
        }
        (Operation::Store(mode @ (Mode::Append | Mode::Prepend)), 0, 1.., _) => {
            Command::Store { key, value, mode, flags: 0, exptime: Exptime(0), cas }
        }
        (Operation::Store(mode @ (Mode::Set | Mode::Add | Mode::Replace)), 8, 1.., _) => {
            // With a token, all three are a swap.
            let mode = if cas.is_some() { Mode::Set } else { mode };
            Command::Store { key, value, mode, flags: extras.get_u32(), exptime: exptime(&mut extras), cas }
        }
        (Operation::Delete, 0, 1.., 0) => Command::Delete { key, cas },
        (Operation::Increment | Operation::Decrement, 20, 1.., 0) => {
            let (delta, initial, exptime) = (extras.get_u64(), extras.get_u64(), exptime(&mut extras));
            let step = if operation == Operation::Increment { Step::Up(delta) } else { Step::Down(delta) };
            Command::Count {
                key,
                step,
                cas,
                seed: (exptime.0 != i64::from(NO_SEED)).then_some((initial, exptime)),
            }
        }
        (Operation::Touch, 4, 1.., 0) => Command::Touch { key, exptime: exptime(&mut extras) },
        (Operation::Flush, 0, 0, 0) => Command::Flush(Exptime(0)),
        (Operation::Flush, 4, 0, 0) => Command::Flush(exptime(&mut extras)),
        (Operation::Statistics, 0, _, 0) => Command::Statistics(key),
        (Operation::Version, 0, 0, 0) => Command::Version,
        (Operation::Noop, 0, 0, 0) => Command::Nothing,
        (Operation::Quit, 0, 0, 0) => Command::Quit,
        (Operation::Mechanisms, 0, 0, 0) => Command::Mechanisms,
        (Operation::LogIn, 0, ..) => {
            // The first part names whom to act for, which can only be oneself.
            let mut parts = value.splitn(3, |byte| *byte == 0).skip(1);
            match (key, parts.next(), parts.next()) {
                (MECHANISM, Some(user), Some(password)) => Command::LogIn { user, password },
                _ => Command::Invalid(Fault::Stranger("Auth failure: log in with SASL PLAIN")),
            }
        }
        _ => return None,
    })
}

fn failure(error: CacheError, command: Command<'_>) -> (Status, &'static str) {
    match (error, command) {
        (CacheError::NotFound, Command::Store { mode: Mode::Append | Mode::Prepend, .. }) => {
            (Status::NotStored, "Not stored.")
        }
        (CacheError::NotFound, _) => (Status::NotFound, "Not found"),
        (CacheError::Exists, _) => (Status::Exists, "Data exists for key."),
        (CacheError::NotANumber, _) => (Status::NotANumber, "Non-numeric server-side value for incr or decr"),
        (CacheError::BadKey, _) => (Status::Invalid, "Invalid arguments"),
        (CacheError::TooLarge, _) => (Status::TooLarge, "Too large: the limit is 4 MiB"),
        (CacheError::NoRoom, _) => {
            (Status::OutOfMemory, "Out of memory: the entry is larger than cache_bytes")
        }
    }
}

fn put_entry_head(output: &mut Vec<u8>, manner: Manner, entry: &Entry, value_length: usize) {
    let key = if manner.is_detailed { entry.key() } else { b"" };
    put_head(output, manner, Status::Success, entry.cas, [&entry.flags.to_be_bytes(), key], value_length);
}

/// All of a response but its value.
fn put_head(
    output: &mut Vec<u8>,
    manner: Manner,
    status: Status,
    cas: u64,
    [extras, key]: [&[u8]; 2],
    value_length: usize,
) {
    let mut header = [0; HEADER];
    let mut fields = &mut header[..];
    fields.put_slice(&[RESPONSE, manner.opcode]);
    fields.put_u16(key.len() as u16);
    fields.put_slice(&[extras.len() as u8, 0]);
    fields.put_u16(status as u16);
    fields.put_u32((extras.len() + key.len() + value_length) as u32);
    fields.put_u32(manner.opaque);
    fields.put_u64(cas);
    [&header, extras, key].iter().for_each(|part| output.extend_from_slice(part));
}
