//! How SQL and searches tell texts apart: not by case, by accents or by spaces at the end.

use unicode_normalization::char::decompose_canonical;

/// A Latin, Greek or Cyrillic letter without its accents, in capitals, as `utf8mb4_general_ci` weighs it.
pub fn weight(letter: char) -> char {
    let mut base = match letter {
        '\0'..='\u{7f}' => return letter.to_ascii_uppercase(),
        'ß' => Some('S'),
        'й' | 'Й' => Some(letter),
        '\u{c0}'..='\u{24f}' | '\u{386}'..='\u{4ff}' | '\u{1e00}'..='\u{1ffc}' if letter.is_alphabetic() => {
            None
        }
        _ => Some(letter),
    };
    if base.is_none() {
        decompose_canonical(letter, |part| _ = base.get_or_insert(part));
    }
    let mut capitals = base.unwrap_or(letter).to_uppercase();
    if capitals.len() == 1 { capitals.next() } else { base }.unwrap_or(letter)
}

/// Appends the weights of `text`, a letter for a letter.
pub fn push_weights(text: &str, out: &mut String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        out[start..].make_ascii_uppercase();
    } else {
        out.extend(text.chars().map(weight));
    }
}

/// Appends what is equal for equal texts, and sorts as they do.
pub fn push_key(text: &str, out: &mut String) {
    push_weights(text.trim_end_matches(' '), out);
}
