//! Numbers that are kept as text.

use crate::Error;

/// Only the one spelling that the number prints as: no `+`, no spaces and no leading zeros.
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let is_canonical = matches!(text, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    str::from_utf8(text).ok().filter(|_| is_canonical)?.parse().ok()
}

/// The number that MySQL takes a text for when it compares it with one: what it starts with, or 0.
pub fn leading_number(text: &[u8]) -> f64 {
    let text = text.trim_ascii_start();
    let digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let mut end = digits(sign(0));
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    if matches!(text.get(end), Some(b'e' | b'E')) && digits(sign(end + 1)) > sign(end + 1) {
        end = digits(sign(end + 1));
    }
    let number = str::from_utf8(&text[..end]).ok().and_then(|number| number.parse::<f64>().ok());
    // Adding zero turns -0 into 0.
    number.unwrap_or(0.0).clamp(f64::MIN, f64::MAX) + 0.0
}

pub(crate) fn add_decimals(a: &[u8], b: &[u8]) -> Result<String, Error> {
    let parse = |text| crate::Score::parse(text).map(crate::Score::to_float).ok_or(Error::NotANumber);
    let sum = parse(a)? + parse(b)?;
    if sum.is_finite() { Ok(sum.to_string()) } else { Err(Error::Undefined) }
}
