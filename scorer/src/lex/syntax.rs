//! The properties of a server and a session that move the boundaries of tokens.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Flavor {
    #[default]
    MariaDb,
    MySql,
}

/// The client character sets in which the second byte of a character can be a backslash or a backtick.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Charset {
    /// Any other, UTF-8 included.
    #[default]
    Simple,
    Gbk,
    Gb18030,
    Big5,
    Sjis,
}

impl Charset {
    /// Takes the name of a character set or of one of its collations.
    pub fn from_name(name: &str) -> Self {
        let name = name.split('_').next().unwrap_or(name);
        [
            ("gbk", Self::Gbk),
            ("gb18030", Self::Gb18030),
            ("big5", Self::Big5),
            ("sjis", Self::Sjis),
            ("cp932", Self::Sjis),
        ]
        .into_iter()
        .find(|(known, _)| name.eq_ignore_ascii_case(known))
        .map_or(Self::Simple, |(_, charset)| charset)
    }

    /// How many bytes to step over at `at`. GB18030's four-byte characters are safe to take byte by byte.
    #[inline]
    pub(super) fn width(self, bytes: &[u8], at: usize) -> usize {
        let Some(&[lead, trail]) = bytes.get(at..at + 2) else {
            return 1;
        };
        let pair = match self {
            Self::Simple => false,
            Self::Gbk | Self::Gb18030 => matches!((lead, trail), (0x81..=0xFE, 0x40..=0x7E | 0x80..=0xFE)),
            Self::Big5 => matches!((lead, trail), (0xA1..=0xF9, 0x40..=0x7E | 0xA1..=0xFE)),
            Self::Sjis => matches!((lead, trail), (0x81..=0x9F | 0xE0..=0xFC, 0x40..=0x7E | 0x80..=0xFC)),
        };
        1 + usize::from(pair)
    }
}

/// How one session's statements are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub flavor: Flavor,
    /// As version comments write it: 10.11.19 is 101119.
    pub version: u32,
    pub charset: Charset,
    /// False under `NO_BACKSLASH_ESCAPES`.
    pub backslash_escapes: bool,
    pub ansi_quotes: bool,
}

impl Syntax {
    /// A session with the server's default `sql_mode`.
    pub const fn new(flavor: Flavor, version: u32) -> Self {
        Self { flavor, version, charset: Charset::Simple, backslash_escapes: true, ansi_quotes: false }
    }
}

impl Default for Syntax {
    fn default() -> Self {
        Self::new(Flavor::MariaDb, 101_100)
    }
}
