//! Checks an export file line by line, with no I/O.

use fairgate_kvdb::limits::{DATABASES, KEY_BYTES, VALUE_BYTES};
use fairgate_kvdb::{Error, JsonPath};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::format::{Blob, Line, MAX_LINE_BYTES, Part, VERSION};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// In 1973. An earlier expiry was meant as seconds or as a duration, and would drop its key without a word.
const EARLIEST_EXPIRY: u64 = 100_000_000_000;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Mistake {
    pub line: u64,
    pub problem: String,
    /// Set if the line is in order, and the store refused it.
    pub refusal: Option<Error>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Contents {
    pub keys: u64,
    /// Keys, hash fields and board members.
    pub records: u64,
    pub indexes: u64,
}

#[derive(Default)]
pub struct Reader {
    /// The number of the line that was read last.
    pub line: u64,
    pub contents: Contents,
    has_started: bool,
    has_ended: bool,
}

impl Reader {
    /// For a part of a file, so that mistakes have the line numbers of the whole.
    pub fn after(line: u64) -> Self {
        Self { line, ..Self::default() }
    }

    /// Takes the next line, with or without its ending. `None` for an empty one.
    pub fn read(&mut self, text: &[u8]) -> Result<Option<Line>, Mistake> {
        self.line += 1;
        self.accept(text).map_err(|problem| self.mistake(problem))
    }

    /// To be called when there are no more lines.
    pub fn finish(&self) -> Result<Contents, Mistake> {
        match (self.has_started, self.has_ended) {
            (_, true) => Ok(self.contents),
            (true, false) => Err(self.mistake("the export is cut off here, before its end mark".into())),
            (false, false) => Err(Mistake { line: 1, ..self.mistake("the input is empty".into()) }),
        }
    }

    fn mistake(&self, problem: String) -> Mistake {
        Mistake { line: self.line, problem, refusal: None }
    }

    fn accept(&mut self, text: &[u8]) -> Result<Option<Line>, String> {
        if text.len() > MAX_LINE_BYTES {
            return Err(format!("it is longer than {} MiB", MAX_LINE_BYTES >> 20));
        }
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii_end();
        if text.is_empty() {
            return Ok(None);
        }
        if self.has_ended {
            return Err("it comes after the end mark; import one export at a time".into());
        }
        if !self.has_started {
            check_version(text)?;
        }
        let line = serde_json::from_slice(text).map_err(describe)?;
        match &line {
            Line::FairgateKv { .. } if self.has_started => {
                return Err("another export starts here, so the one before it is cut off".into());
            }
            Line::FairgateKv { .. } => self.has_started = true,
            Line::Index { path, .. } => {
                JsonPath::parse(path).ok_or("the index's path is not one such as $.city")?;
                self.contents.indexes += 1;
            }
            Line::Item { db, key, value, expires_at } => {
                check_key(*db, key, *expires_at)?;
                check_size("the value", value, VALUE_BYTES)?;
            }
            Line::Hash(Part { cap: 1.., .. }) => return Err("only a board can have a cap".into()),
            Line::Hash(part) => {
                self.accept_part(part)?;
                part.entries.iter().try_for_each(|(_, value)| check_size("a value", value, VALUE_BYTES))?;
            }
            Line::Board(part) => self.accept_part(part)?,
            Line::End { keys: Some(keys) } if *keys != self.contents.keys => {
                return Err(format!(
                    "the end mark counts {keys} keys, but {} came before it; if the file was edited on purpose, \
                     make this line {{\"end\":{{}}}}",
                    self.contents.keys
                ));
            }
            Line::End { .. } => self.has_ended = true,
        }
        self.contents.keys += u64::from(line.starts_key());
        self.contents.records += u64::from(line.starts_key());
        Ok(Some(line))
    }

    fn accept_part<T>(&mut self, part: &Part<T>) -> Result<(), String> {
        check_key(part.db, &part.key, part.expires_at)?;
        if part.entries.is_empty() {
            return Err("`entries` is empty".into());
        }
        self.contents.records += part.entries.len() as u64;
        part.entries.iter().try_for_each(|(name, _)| check_size("a field or member", name, KEY_BYTES))
    }
}

/// Looks at nothing else, since another version may have other fields.
fn check_version(first_line: &[u8]) -> Result<(), String> {
    let header = serde_json::from_slice::<Value>(first_line).unwrap_or_default();
    match header["fairgate_kv"]["version"].as_u64() {
        Some(version) if version == u64::from(VERSION) => Ok(()),
        Some(version) => {
            Err(format!("the export has version {version}; this fairgate reads version {VERSION}"))
        }
        None => {
            Err("this is not the start of a file from `fairgate kv export`; unpack one that is compressed"
                .into())
        }
    }
}

fn check_key(db: u8, key: &Blob, expires_at: Option<u64>) -> Result<(), String> {
    if expires_at.is_some_and(|time| time < EARLIEST_EXPIRY) {
        return Err("`expires_at` must be in milliseconds since 1970".into());
    }
    if db >= DATABASES {
        return Err(format!("`db` must be from 0 to {}", DATABASES - 1));
    }
    check_size("the key", key, KEY_BYTES)
}

fn check_size(what: &'static str, blob: &Blob, limit: usize) -> Result<(), String> {
    if blob.0.len() > limit {
        return Err(Error::TooLarge { what, limit: limit as u64, unit: "bytes" }.to_string());
    }
    Ok(())
}

/// Serde's words, less the data that they quote.
fn describe(error: serde_json::Error) -> String {
    if error.is_eof() {
        return "it is cut off".into();
    }
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem);
    let problem = match text.rsplit_once(", expected ") {
        Some((_, expected)) => &format!("expected {expected}"),
        None if text == "invalid unicode code point" => "it is not UTF-8, in which the file must be saved",
        None => text,
    };
    format!("{problem}, at byte {}", error.column())
}

#[cfg(test)]
mod tests {
    use fairgate_kvdb::Score;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::format::ExactScore;
    use super::*;

    const FIRST: &str = r#"{"fairgate_kv":{"version":1}}"#;

    fn read(file: &[u8]) -> Result<Vec<Line>, Mistake> {
        let mut reader = Reader::default();
        let lines = file.split_inclusive(|&byte| byte == b'\n').map(|text| reader.read(text));
        let lines = lines.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        reader.finish().map(|_| lines)
    }

    fn blob() -> impl Strategy<Value = Blob> {
        prop_oneof![vec(any::<u8>(), 0..8), "[\\PC\n\r\"\\\\]{0,8}".prop_map(String::into_bytes)]
            .prop_map(|bytes| Blob(bytes.into()))
    }

    fn line() -> impl Strategy<Value = Line> {
        let float = (proptest::num::f64::ANY).prop_filter_map("a number", Score::from_float);
        let score = prop_oneof![any::<i64>().prop_map(Score::Integer), float].prop_map(ExactScore);
        prop_oneof![
            (0..DATABASES, blob(), blob(), prop::option::of(EARLIEST_EXPIRY..))
                .prop_map(|(db, key, value, expires_at)| Line::Item { db, key, value, expires_at }),
            (blob(), any::<(bool, u64)>(), vec((blob(), score), 1..4)).prop_map(
                |(key, (continued, cap), entries)| {
                    Line::Board(Part { db: 0, key, continued, expires_at: None, cap, entries })
                }
            ),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn reads_all_that_is_written_and_no_shorter_file(lines in vec(line(), 0..4), cut: prop::sample::Index) {
            let keys = Some(lines.iter().filter(|line| line.starts_key()).count() as u64);
            let lines = [vec![Line::first(0)], lines, vec![Line::End { keys }]].concat();
            let mut file = Vec::new();
            lines.iter().for_each(|line| line.write(&mut file).unwrap());
            prop_assert_eq!(read(&file).unwrap(), lines);
            prop_assert!(read(&file[..cut.index(file.len() - 1)]).is_err());
        }
    }

    #[test]
    fn names_the_line_of_a_mistake_and_quotes_no_data() {
        for (line, expected) in [
            (r#"{"item":{"key":"k","value":"v","db":"secret"}}"#, "line 3: expected u8, at byte 44"),
            (r#"{"item":{"key":"k","value":"v","db":16}}"#, "line 3: `db` must be from 0 to 15"),
            (
                r#"{"item":{"key":"k","value":"v","expires_at":1893456000}}"#,
                "line 3: `expires_at` must be in milli",
            ),
            (r#"{"item":{"key":"k"}}"#, "line 3: missing field `value`"),
            (r#"{"item":{"key":"k","value":"v","ttl":1}}"#, "line 3: expected one of `db`, `key`"),
            (r#"{"item":{"key":{"base64":"?"},"value":"v"}}"#, "line 3: the base64 is damaged"),
            (r#"{"board":{"key":"k","entries":[["m","nan"]]}}"#, "line 3: the score is not a number"),
            (r#"{"item":{"key":"k","va"#, "line 3: it is cut off"),
            (r#"{"end":{"keys":1}}"#, "line 3: the end mark counts 1 keys, but 0 came"),
            (r#"{"end":{}}"#, "line 4: it comes after the end mark"),
            (FIRST, "line 3: another export starts here"),
        ] {
            let mistake = read(format!("{FIRST}\n\n{line}\n{{\"end\":{{}}}}").as_bytes()).unwrap_err();
            assert!(mistake.to_string().starts_with(expected), "{mistake}");
        }
        let newer = read(br#"{"fairgate_kv":{"version":2,"more":1}}"#).unwrap_err();
        assert!(newer.problem.contains("version 2"), "{newer}");
    }
}
