//! Numbers that are kept as text.

use std::fmt::Write;

use rustc_apfloat::ieee::X87DoubleExtended as Decimal;
use rustc_apfloat::{Float, Round, Status};

use crate::Error;

/// As in Redis. It holds the largest sum, and bounds the time that parsing takes.
const DECIMAL_BYTES: usize = 5119;
const FRACTION_DIGITS: usize = 17;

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

/// Whether [`crate::Action::IncrementDecimal`] can add this text to anything.
pub fn check_decimal(text: &[u8]) -> Result<(), Error> {
    if parse_decimal(text).ok_or(Error::NotANumber)?.is_finite() { Ok(()) } else { Err(Error::Undefined) }
}

/// The digits that Redis gives on x86, whatever this machine is: every replica must get the same ones.
pub(crate) fn add_decimals(a: &[u8], b: &[u8]) -> Result<String, Error> {
    let parse = |text| parse_decimal(text).ok_or(Error::NotANumber);
    let sum = (parse(a)? + parse(b)?).value;
    if sum.is_finite() { Ok(print_decimal(sum)) } else { Err(Error::Undefined) }
}

fn parse_decimal(text: &[u8]) -> Option<Decimal> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() <= DECIMAL_BYTES)?;
    // The standard parser is the judge of the spelling, since the exact one takes `1e` and `snan`.
    let rough: f64 = text.parse().ok()?;
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return rough.is_infinite().then_some(Decimal::INFINITY);
    }
    let exact = Decimal::from_str_r(text, Round::NearestTiesToEven).ok()?;
    let has_vanished = exact.value.is_zero() && exact.status != Status::OK;
    (exact.value.is_finite() && !has_vanished).then_some(exact.value)
}

/// Rounded to [`FRACTION_DIGITS`], with no exponent and no trailing zeros.
fn print_decimal(number: Decimal) -> String {
    const ONE: u128 = 10u128.pow(FRACTION_DIGITS as u32);
    let bits = number.to_bits();
    let (significand, exponent) = (bits as u64, ((bits >> 64) & 0x7fff) as i32 - 16383 - 63);
    let digits = if exponent >= 0 {
        times_power_of_two(significand, exponent.unsigned_abs())
    } else {
        // The product has at most 121 bits, so every longer shift leaves 0 as well.
        let (product, shift) = (u128::from(significand) * ONE, exponent.unsigned_abs().min(127));
        let is_odd = (product >> shift) & 1;
        let rounded = (product + (1 << (shift - 1)) - 1 + is_odd) >> shift;
        let fixed = format!("{}.{:0FRACTION_DIGITS$}", rounded / ONE, rounded % ONE);
        fixed.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    if number.is_negative() && digits != "0" { format!("-{digits}") } else { digits }
}

fn times_power_of_two(factor: u64, mut exponent: u32) -> String {
    const BASE: u64 = 1_000_000_000;
    // Nine digits each, the lowest first.
    let mut groups = vec![factor % BASE, factor / BASE % BASE, factor / BASE / BASE];
    while exponent > 0 {
        let shift = exponent.min(29);
        let mut carry = 0;
        for group in &mut groups {
            let product = (*group << shift) + carry;
            (*group, carry) = (product % BASE, product / BASE);
        }
        groups.extend((carry > 0).then_some(carry));
        exponent -= shift;
    }
    let mut digits = String::new();
    for group in groups.iter().rev() {
        let _ = write!(digits, "{group:09}");
    }
    digits.trim_start_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(a: &str, b: &str) -> Result<String, Error> {
        add_decimals(a.as_bytes(), b.as_bytes())
    }

    #[test]
    fn an_integer_has_one_spelling() {
        for integer in [0, 7, -7, i64::MIN, i64::MAX] {
            assert_eq!(parse_integer(integer.to_string().as_bytes()), Some(integer));
        }
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "9223372036854775808"] {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_text_counts_as_the_number_that_it_starts_with() {
        let cases =
            [(" 12ab", 12.0), ("-.5e1x", -5.0), ("3e", 3.0), ("x1", 0.0), ("", 0.0), ("1e999", f64::MAX)];
        for (text, number) in cases {
            assert_eq!(leading_number(text.as_bytes()), number, "{text}");
        }
    }

    #[test]
    fn sums_have_the_digits_of_redis() {
        for (a, b, sum) in [
            ("0.1", "0.2", "0.3"),
            ("10.50", "+.1", "10.6"),
            ("5.0e3", "2.0e2", "5200"),
            ("1000", "1.8", "1001.79999999999999999"),
            ("9223372036854775807", "1", "9223372036854775808"),
            ("0", "-1e30", "-1000000000000000000024696061952"),
            ("0", "-1e-30", "0"),
            ("16", "1e-4940", "16"),
            ("-1.5", "1.5", "0"),
            // 2^-18 and three times that lie halfway between two last digits.
            ("0", "0.000003814697265625", "0.00000381469726562"),
            ("0", "0.000011444091796875", "0.00001144409179688"),
        ] {
            assert_eq!(add(a, b).as_deref(), Ok(sum), "{a} + {b}");
        }
    }

    #[test]
    fn the_largest_sum_can_be_added_to() {
        let largest = add("0", "-1.18973149535723176e4932").unwrap();
        assert_eq!(largest.len(), 4934);
        assert_eq!(add(&largest, "1"), Ok(largest.clone()));
        assert_eq!(add(&largest, &largest), Err(Error::Undefined));
    }

    #[test]
    fn what_is_no_number_is_refused() {
        let long = format!("0.{}", "1".repeat(DECIMAL_BYTES));
        for text in ["", " 1", "1 ", "1e", ".", "nan", "1e5000", "1e-5000", "1e99999999999999", &long] {
            assert_eq!(add("1", text), Err(Error::NotANumber), "{text}");
            assert_eq!(check_decimal(text.as_bytes()), Err(Error::NotANumber), "{text}");
        }
        assert_eq!(add("1", "-Inf"), Err(Error::Undefined));
        assert_eq!(check_decimal(b"infinity"), Err(Error::Undefined));
    }
}
