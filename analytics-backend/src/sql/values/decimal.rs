//! Exact numbers, as their digits and a count of places.

use arrow::datatypes::i256;

use super::convert::leading_number;
use crate::{Error, Fault};

pub const DIGITS: u8 = 38;
/// The most that follow the point.
pub const PLACES: u8 = 18;

pub fn unit(places: u8) -> i128 {
    10_i128.saturating_pow(places.into())
}

pub fn overflow() -> Error {
    Fault::Overflow.with(format!("DECIMAL value is out of range: log SQL keeps {DIGITS} digits"))
}

pub fn checked(digits: Option<i128>) -> Result<i128, Error> {
    digits.filter(|digits| digits.unsigned_abs() < unit(DIGITS) as u128).ok_or_else(overflow)
}

/// Without its last digits. A half goes away from zero.
pub fn rounded(digits: i128, dropped: u8) -> i128 {
    let unit = unit(dropped);
    if dropped == 0 { digits } else { (digits + digits.signum() * (unit / 2)) / unit }
}

pub fn rescaled(digits: i128, from: u8, to: u8) -> Result<i128, Error> {
    if to < from { Ok(rounded(digits, from - to)) } else { checked(digits.checked_mul(unit(to - from))) }
}

/// `a * b / c`, cut towards zero, for a `c` that is not zero.
pub fn ratio(a: i128, b: i128, c: i128) -> Result<i128, Error> {
    let wide =
        || i256::from_i128(a).checked_mul(i256::from_i128(b))?.checked_div(i256::from_i128(c))?.to_i128();
    checked(a.checked_mul(b).map_or_else(wide, |product| product.checked_div(c)))
}

pub fn spell(digits: i128, places: u8) -> String {
    let mut text = format!(
        "{}{:0width$}",
        if digits < 0 { "-" } else { "" },
        digits.unsigned_abs(),
        width = usize::from(places) + 1
    );
    if places > 0 {
        text.insert(text.len() - usize::from(places), '.');
    }
    text
}

/// The number that `text` starts with. `None` if that is too big.
pub fn parse(text: &str, places: u8) -> Option<i128> {
    let number = leading_number(text);
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa
        .trim_start_matches(['+', '-'])
        .split_once('.')
        .unwrap_or((mantissa.trim_start_matches(['+', '-']), ""));
    // One more than is kept, to round by.
    let count = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(places) + 1;
    let mut all =
        whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat(b'0')).take(count.max(0) as usize);
    let digits =
        all.try_fold(0_i128, |digits, digit| digits.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    checked(
        digits
            .checked_add(5)
            .map(|digits| if number.starts_with('-') { -(digits / 10) } else { digits / 10 }),
    )
    .ok()
}
