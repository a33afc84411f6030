//! Writes replies in RESP2 or RESP3.

use bytes::Bytes;
use fairgate_kvdb::Score;

use super::fault::Fault;
use crate::door::Connection;

pub struct Encoder<'a> {
    pub connection: &'a mut Connection,
    pub is_resp3: bool,
}

impl Encoder<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.connection.output.extend_from_slice(bytes);
    }

    #[inline]
    fn line(&mut self, mark: u8, text: &[u8]) {
        self.connection.output.push(mark);
        self.put(text);
        self.put(b"\r\n");
    }

    #[inline]
    fn number(&mut self, mark: u8, number: impl itoa::Integer) {
        self.line(mark, itoa::Buffer::new().format(number).as_bytes());
    }

    pub fn ok(&mut self) {
        self.put(b"+OK\r\n");
    }

    pub fn status(&mut self, text: &str) {
        self.line(b'+', text.as_bytes());
    }

    /// A line break in the text, such as in a ban's reason, would pass for a further reply.
    pub fn error(&mut self, fault: &Fault) {
        self.line(b'-', fault.0.replace(['\r', '\n'], " ").as_bytes());
    }

    pub fn integer(&mut self, integer: impl itoa::Integer) {
        self.number(b':', integer);
    }

    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.number(b'$', bytes.len());
        self.put(bytes);
        self.put(b"\r\n");
    }

    /// As [`Self::bulk`], but a large one is not copied.
    pub fn value(&mut self, value: Bytes) {
        self.number(b'$', value.len());
        self.connection.put_shared(value);
        self.put(b"\r\n");
    }

    pub fn optional(&mut self, value: Option<Bytes>) {
        match value {
            Some(value) => self.value(value),
            None => self.nil(),
        }
    }

    /// Text for people.
    pub fn verbatim(&mut self, text: &str) {
        if !self.is_resp3 {
            return self.bulk(text);
        }
        self.number(b'=', text.len() + 4);
        self.put(format!("txt:{text}\r\n").as_bytes());
    }

    pub fn nil(&mut self) {
        self.put(if self.is_resp3 { b"_\r\n" } else { b"$-1\r\n" });
    }

    pub fn nil_array(&mut self) {
        self.put(if self.is_resp3 { b"_\r\n" } else { b"*-1\r\n" });
    }

    pub fn array(&mut self, length: usize) {
        self.number(b'*', length);
    }

    pub fn set(&mut self, length: usize) {
        self.number(if self.is_resp3 { b'~' } else { b'*' }, length);
    }

    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3 { self.number(b'%', pairs) } else { self.array(2 * pairs) }
    }

    pub fn score(&mut self, score: Score) {
        if self.is_resp3 {
            with_digits(score, |digits| self.line(b',', digits.as_bytes()));
        } else {
            self.score_as_text(score);
        }
    }

    pub fn score_as_text(&mut self, score: Score) {
        with_digits(score, |digits| self.bulk(digits));
    }
}

fn with_digits(score: Score, write: impl FnOnce(&str)) {
    match score {
        Score::Integer(integer) => write(itoa::Buffer::new().format(integer)),
        Score::Float(float) => write(&seventeen_digits(float)),
    }
}

/// C's `%.17g`.
fn seventeen_digits(float: f64) -> String {
    let scientific = format!("{float:.16e}");
    let Some((digits, Ok(exponent))) = scientific.split_once('e').map(|(a, b)| (a, b.parse::<i32>())) else {
        return scientific;
    };
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent {
        -4..16 => trimmed(&format!("{float:.*}", (16 - exponent) as usize)),
        16 => format!("{float:.0}"),
        _ => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn floats_are_printed_as_redis_does() {
        for (float, digits) in [
            (0.1, "0.10000000000000001"),
            (-2.5, "-2.5"),
            (0.0001, "0.0001"),
            (1.5e-7, "1.4999999999999999e-07"),
            (1e20, "1e+20"),
            (f64::NEG_INFINITY, "-inf"),
        ] {
            assert_eq!(super::seventeen_digits(float), digits);
        }
    }
}
