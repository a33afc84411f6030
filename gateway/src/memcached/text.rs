//! The text protocol: a line of words, and after some a block of data.

use std::str::FromStr;

use fairgate_kvdb::cache::{CacheError, KEY_BYTES, Mode, Step};
use fairgate_kvdb::limits::VALUE_BYTES;
use smallvec::SmallVec;

use super::VERSION;
use super::answer::{Answer, put_value};
use super::request::{Command, Dialect, Exptime, Fault, Keys, Manner, Need, Request};
use crate::door::Connection;
use crate::error::Blame;

/// Room for a get of 4,000 keys of the greatest length.
const MAX_LINE: usize = 1 << 20;
/// One more than `cas` takes, so that too many are noticed.
const MAX_ARGUMENTS: usize = 7;
const CRLF: &[u8] = b"\r\n";

const BAD_FORMAT: Fault = Fault::Malformed("bad command line format");
const BAD_KEY: Fault = Fault::Malformed("bad command line format: a key is over the limit of 250 bytes");
const BAD_EXPTIME: Fault = Fault::Malformed("invalid exptime argument");
const BAD_DELTA: Fault = Fault::Malformed("invalid numeric delta argument");
const BAD_DELETE: Fault = Fault::Malformed("bad command line format.  Usage: delete <key> [noreply]");
const META: Fault = Fault::Malformed("meta commands are not supported; use get, set and the like");

pub struct Text;

impl Dialect for Text {
    const LOGS_IN_WITH_SET: bool = true;

    fn parse(input: &[u8]) -> Result<(Request<'_>, usize), Need> {
        let mut manner = Manner::default();
        let Some(end) = memchr::memchr(b'\n', &input[..input.len().min(MAX_LINE)]) else {
            let command = Command::Invalid(Fault::Fatal("a line is over the limit of 1 MiB"));
            let is_over = input.len() >= MAX_LINE;
            return is_over.then_some((Request { command, manner }, MAX_LINE)).ok_or(Need::Line(MAX_LINE));
        };
        let (line, mut length) = (&input[..end], end + 1);
        let (name, rest) = first_word(line.strip_suffix(b"\r").unwrap_or(line));
        let command = if let b"get" | b"gets" | b"gat" | b"gats" = name {
            manner.is_detailed = name.ends_with(b"s");
            retrieval(rest, name.starts_with(b"gat"))
        } else {
            let words: SmallVec<_, MAX_ARGUMENTS> = Keys::Words(rest).iter().take(MAX_ARGUMENTS).collect();
            match required_arguments(name) {
                Some((least, most)) if (least..=most).contains(&words.len()) => {
                    // A key may be called `noreply` too.
                    let is_keyed = !matches!(name, b"flush_all" | b"verbosity");
                    let options = &words[if is_keyed { least } else { 0 }..];
                    manner.is_quiet =
                        !matches!(name, b"stats" | b"version") && options.last() == Some(&&b"noreply"[..]);
                    let words = &words[..words.len() - usize::from(manner.is_quiet)];
                    match storage_mode(name) {
                        Some(mode) => storage(mode, name == b"cas", words, input, &mut length)?,
                        None => other(name, words, &mut length),
                    }
                }
                _ => {
                    let data = storage_mode(name).and(words.get(3)).and_then(|word| data_length(word));
                    length += data.map_or(0, |bytes| bytes + CRLF.len());
                    Err(Fault::UnknownCommand)
                }
            }
        };
        Ok((Request { command: command.unwrap_or_else(Command::Invalid), manner }, length))
    }

    fn write(request: &Request<'_>, answer: Answer<'_>, connection: &mut Connection) {
        // Even an error would be taken for the answer to the client's next command.
        if request.manner.is_quiet {
            return;
        }
        let mut line = |parts: &[&str]| {
            parts.iter().for_each(|part| connection.output.extend_from_slice(part.as_bytes()));
            connection.output.extend_from_slice(CRLF);
        };
        match (answer, request.command) {
            (Answer::Hit(entry), _) => {
                let output = &mut connection.output;
                output.extend_from_slice(b"VALUE ");
                output.extend_from_slice(entry.key());
                let numbers = [entry.flags.into(), entry.value().len() as u64, entry.cas];
                for number in &numbers[..2 + usize::from(request.manner.is_detailed)] {
                    output.push(b' ');
                    output.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes());
                }
                output.extend_from_slice(CRLF);
                put_value(entry, connection);
                connection.output.extend_from_slice(CRLF);
            }
            (Answer::Miss(_), _) | (Answer::Done(_), Command::Quit) => {}
            (Answer::EndOfKeys, _) => line(&["END"]),
            (Answer::Done(_), Command::Store { .. } | Command::LogIn { .. }) => line(&["STORED"]),
            (Answer::Done(_), Command::Delete { .. }) => line(&["DELETED"]),
            (Answer::Done(_), Command::Statistics(_)) => line(&["RESET"]),
            (Answer::Done(_), Command::Version) => line(&["VERSION ", VERSION]),
            (Answer::Done(_), _) => line(&["OK"]),
            (Answer::Touched(_), _) => line(&["TOUCHED"]),
            (Answer::Number { number, .. }, _) => line(&[itoa::Buffer::new().format(number)]),
            (Answer::Statistics(statistics), _) => {
                statistics.iter().for_each(|(name, value)| line(&["STAT ", name, " ", value]));
                line(&["END"]);
            }
            (Answer::Failed(CacheError::NotFound | CacheError::Exists), Command::Store { cas: None, .. }) => {
                line(&["NOT_STORED"]);
            }
            (Answer::Failed(error), _) => line(&[match error {
                CacheError::NotFound => "NOT_FOUND",
                CacheError::Exists => "EXISTS",
                CacheError::NotANumber => "CLIENT_ERROR cannot increment or decrement non-numeric value",
                CacheError::BadKey => "CLIENT_ERROR bad command line format",
                // Clients know these two by their words.
                CacheError::TooLarge => "SERVER_ERROR object too large for cache",
                CacheError::NoRoom => "SERVER_ERROR out of memory storing object",
            }]),
            (Answer::Invalid(Fault::UnknownCommand), _) => line(&["ERROR"]),
            (Answer::Invalid(Fault::Malformed(why) | Fault::Fatal(why) | Fault::Stranger(why)), _) => {
                line(&["CLIENT_ERROR ", why]);
            }
            (Answer::Refused(refusal), _) => {
                let kind = if refusal.code.blame == Blame::User { "CLIENT_ERROR " } else { "SERVER_ERROR " };
                // A ban's reason is the DBA's own text.
                line(&[kind, &refusal.text().replace(char::is_control, " ")]);
            }
        }
    }
}

/// The least and the most that a command takes, but for those that retrieve.
fn required_arguments(name: &[u8]) -> Option<(usize, usize)> {
    Some(match name {
        b"set" | b"add" | b"replace" | b"append" | b"prepend" => (4, 5),
        b"cas" => (5, 6),
        b"incr" | b"decr" | b"touch" => (2, 3),
        b"delete" => (1, 3),
        b"flush_all" => (0, 2),
        b"verbosity" => (1, 2),
        b"stats" => (0, 1),
        b"version" | b"quit" | b"mg" | b"ms" | b"md" | b"ma" | b"mn" | b"me" => (0, MAX_ARGUMENTS),
        _ => return None,
    })
}

fn storage_mode(name: &[u8]) -> Option<Mode> {
    Some(match name {
        b"set" | b"cas" => Mode::Set,
        b"add" => Mode::Add,
        b"replace" => Mode::Replace,
        b"append" => Mode::Append,
        b"prepend" => Mode::Prepend,
        _ => return None,
    })
}

fn retrieval(arguments: &[u8], touches: bool) -> Result<Command<'_>, Fault> {
    let (first, rest) = first_word(arguments);
    if first.is_empty() {
        return Err(Fault::UnknownCommand);
    }
    let touch = touches.then(|| exptime(first)).transpose()?;
    let keys = Keys::Words(if touches { rest } else { arguments });
    if arguments.len() > KEY_BYTES {
        keys.iter().try_for_each(|word| key(word).map(drop))?;
    }
    Ok(Command::Get { keys, touch })
}

/// Adds the data to `length`. That is skipped even if the line is wrong, so that it is never read as commands.
fn storage<'a>(
    mode: Mode,
    has_token: bool,
    words: &[&'a [u8]],
    input: &'a [u8],
    length: &mut usize,
) -> Result<Result<Command<'a>, Fault>, Need> {
    let Some(bytes) = data_length(words[3]) else { return Ok(Err(BAD_FORMAT)) };
    let start = std::mem::replace(length, *length + bytes + CRLF.len());
    let header = || {
        let cas = has_token.then(|| number(words[4]).ok_or(BAD_FORMAT)).transpose()?;
        let (flags, exptime) = number(words[1]).zip(number(words[2])).ok_or(BAD_FORMAT)?;
        Ok((key(words[0])?, flags, Exptime(exptime), cas))
    };
    let (key, flags, exptime, cas) = match header() {
        Ok(header) => header,
        Err(fault) => return Ok(Err(fault)),
    };
    if bytes > VALUE_BYTES {
        return Ok(Ok(Command::Oversized { outdates: (mode == Mode::Set && !has_token).then_some(key) }));
    }
    let value = input.get(start..*length).ok_or(Need::Bytes(*length))?.strip_suffix(CRLF);
    Ok(value
        .map(|value| Command::Store { key, value, mode, flags, exptime, cas })
        .ok_or(Fault::Malformed("bad data chunk")))
}

fn other<'a>(name: &[u8], words: &[&'a [u8]], length: &mut usize) -> Result<Command<'a>, Fault> {
    Ok(match (name, words) {
        (b"incr" | b"decr", [word, delta, ..]) => {
            let (key, delta) = (key(word)?, number(delta).ok_or(BAD_DELTA)?);
            let step = if name == b"incr" { Step::Up(delta) } else { Step::Down(delta) };
            Command::Count { key, step, cas: None, seed: None }
        }
        (b"touch", [word, time, ..]) => Command::Touch { key: key(word)?, exptime: exptime(time)? },
        (b"delete", [word] | [word, b"0"]) => Command::Delete { key: key(word)?, cas: None },
        (b"delete", _) => return Err(BAD_DELETE),
        (b"flush_all", _) => Command::Flush(words.first().map_or(Ok(Exptime(0)), |time| exptime(time))?),
        (b"verbosity", [level, ..]) if number::<u32>(level).is_some() => Command::Nothing,
        (b"verbosity", _) => return Err(BAD_FORMAT),
        (b"stats", _) => Command::Statistics(words.first().copied().unwrap_or_default()),
        (b"version", _) => Command::Version,
        (b"quit", _) => Command::Quit,
        (b"ms", [_, bytes, ..]) => {
            *length += data_length(bytes).map_or(0, |bytes| bytes + CRLF.len());
            return Err(META);
        }
        _ => return Err(META),
    })
}

fn first_word(line: &[u8]) -> (&[u8], &[u8]) {
    let line = &line[line.iter().take_while(|byte| **byte == b' ').count()..];
    line.split_at(line.iter().position(|byte| *byte == b' ').unwrap_or(line.len()))
}

fn number<T: FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

fn data_length(word: &[u8]) -> Option<usize> {
    number::<i32>(word)?.try_into().ok()
}

fn exptime(word: &[u8]) -> Result<Exptime, Fault> {
    number(word).map(Exptime).ok_or(BAD_EXPTIME)
}

fn key(word: &[u8]) -> Result<&[u8], Fault> {
    if word.len() <= KEY_BYTES { Ok(word) } else { Err(BAD_KEY) }
}
