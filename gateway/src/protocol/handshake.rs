//! The packets of a login: the server's greeting, the client's answer and a change of user.

use bytes::BufMut;
use mysql_common::io::{BufMutExt, ParseBuf};

use super::ending::EOF;
use super::{Capabilities, Malformed, Status, command};

pub const NATIVE_PASSWORD: &[u8] = b"mysql_native_password";
pub const CACHING_SHA2_PASSWORD: &[u8] = b"caching_sha2_password";

/// Starts a packet with which a login method goes on.
pub const MORE_DATA: u8 = 0x01;
pub const SHA2_ASK_FOR_KEY: u8 = 0x02;
pub const SHA2_ACCEPTED: u8 = 0x03;
pub const SHA2_SEND_PASSWORD: u8 = 0x04;

const PROTOCOL_VERSION: u8 = 10;

pub type Scramble = [u8; 20];

/// Printable ASCII only: some drivers handle the scramble as a string.
pub fn fresh_scramble() -> Scramble {
    std::array::from_fn(|_| rand::random_range(b'%'..=b'~'))
}

fn put_terminated(out: &mut Vec<u8>, text: &[u8]) {
    out.put_slice(text);
    out.put_u8(0);
}

/// MariaDB puts its extended flags in the last four bytes of a filler.
fn capabilities_from(standard: u32, extended: u32) -> Capabilities {
    let extended = if standard & 1 == 0 { extended } else { 0 };
    Capabilities::from_bits_truncate(u64::from(standard) | u64::from(extended) << 32)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Greeting {
    pub version: Vec<u8>,
    pub connection_id: u32,
    pub scramble: Scramble,
    pub capabilities: Capabilities,
    pub collation: u8,
    pub status: Status,
    pub method: Vec<u8>,
}

impl Greeting {
    pub fn parse(payload: &[u8]) -> Result<Self, Malformed> {
        let read = || {
            let mut fields = ParseBuf(payload.strip_prefix(&[PROTOCOL_VERSION])?);
            let version = fields.eat_null_str().to_vec();
            let connection_id = fields.checked_eat_u32_le()?;
            let scramble_head = &fields.checked_eat(9)?[..8];
            let low = fields.checked_eat_u16_le()?;
            let collation = fields.checked_eat_u8()?;
            let status = Status::from_bits_retain(fields.checked_eat_u16_le()?);
            let high = fields.checked_eat_u16_le()?;
            fields.checked_eat(7)?;
            let capabilities =
                capabilities_from(u32::from(low) | u32::from(high) << 16, fields.checked_eat_u32_le()?);
            let scramble = [scramble_head, &fields.checked_eat(13)?[..12]].concat().try_into().ok()?;
            let method = fields.eat_null_str().to_vec();
            Some(Self { version, connection_id, scramble, capabilities, collation, status, method })
        };
        read().ok_or(Malformed("greeting"))
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let flags = self.capabilities.bits();
        out.put_u8(PROTOCOL_VERSION);
        put_terminated(out, &self.version);
        out.put_u32_le(self.connection_id);
        put_terminated(out, &self.scramble[..8]);
        out.put_u16_le(flags as u16);
        out.put_u8(self.collation);
        out.put_u16_le(self.status.bits());
        out.put_u16_le((flags >> 16) as u16);
        out.put_u8(self.scramble.len() as u8 + 1);
        out.put_bytes(0, 6);
        out.put_u32_le((flags >> 32) as u32);
        put_terminated(out, &self.scramble[8..]);
        put_terminated(out, &self.method);
    }
}

/// What a client says of itself, at login or in COM_CHANGE_USER.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Credentials<'a> {
    pub capabilities: Capabilities,
    /// Zero when a change of user names none.
    pub collation: u16,
    pub user: &'a [u8],
    pub answer: &'a [u8],
    /// Empty for none.
    pub database: &'a [u8],
    pub method: &'a [u8],
}

impl<'a> Credentials<'a> {
    /// The flags at the start of a login packet, or of the request for TLS that may precede it.
    pub fn capabilities(payload: &[u8]) -> Result<Capabilities, Malformed> {
        let head: &[u8; 32] = payload.first_chunk().ok_or(Malformed("login packet"))?;
        Ok(capabilities_from(ParseBuf(head).eat_u32_le(), ParseBuf(&head[28..]).eat_u32_le()))
    }

    /// Reads a login packet, keeping the flags that were `offered`.
    pub fn parse_login(payload: &'a [u8], offered: Capabilities) -> Result<Self, Malformed> {
        let capabilities = Self::capabilities(payload)? & offered;
        if !capabilities.contains(Capabilities::PROTOCOL_41 | Capabilities::SECURE_CONNECTION) {
            return Err(Malformed("login packet: the client is older than protocol 4.1"));
        }
        let mut fields = ParseBuf(&payload[32..]);
        let user = fields.eat_null_str();
        let answer = if capabilities.contains(Capabilities::LENENC_AUTH_DATA) {
            fields.checked_eat_lenenc_str()
        } else {
            fields.checked_eat_u8_str()
        };
        let answer = answer.ok_or(Malformed("login packet"))?;
        let database =
            if capabilities.contains(Capabilities::CONNECT_WITH_DB) { fields.eat_null_str() } else { b"" };
        let method = Self::method(&mut fields, capabilities);
        Ok(Self { capabilities, collation: payload[8].into(), user, answer, database, method })
    }

    /// Reads what follows the command byte of COM_CHANGE_USER.
    pub fn parse_change(body: &'a [u8], capabilities: Capabilities) -> Result<Self, Malformed> {
        let mut fields = ParseBuf(body);
        let user = fields.eat_null_str();
        let answer = fields.checked_eat_u8_str().ok_or(Malformed("COM_CHANGE_USER"))?;
        let database = fields.eat_null_str();
        let collation = fields.checked_eat_u16_le().unwrap_or(0);
        let method = Self::method(&mut fields, capabilities);
        Ok(Self { capabilities, collation, user, answer, database, method })
    }

    fn method(fields: &mut ParseBuf<'a>, capabilities: Capabilities) -> &'a [u8] {
        if capabilities.contains(Capabilities::PLUGIN_AUTH) { fields.eat_null_str() } else { NATIVE_PASSWORD }
    }

    /// The fixed start of a login packet, which alone is a request for TLS.
    pub fn write_head(&self, out: &mut Vec<u8>) {
        out.put_u32_le(self.capabilities.bits() as u32);
        out.put_u32_le(1 << 30);
        out.put_u8(self.collation as u8);
        out.put_bytes(0, 19);
        out.put_u32_le((self.capabilities.bits() >> 32) as u32);
    }

    pub fn write_login(&self, out: &mut Vec<u8>) {
        self.write_head(out);
        put_terminated(out, self.user);
        out.put_u8_str(self.answer);
        if self.capabilities.contains(Capabilities::CONNECT_WITH_DB) {
            put_terminated(out, self.database);
        }
        put_terminated(out, self.method);
    }

    pub fn write_change(&self, out: &mut Vec<u8>) {
        out.put_u8(command::CHANGE_USER);
        put_terminated(out, self.user);
        out.put_u8_str(self.answer);
        put_terminated(out, self.database);
        out.put_u16_le(self.collation);
        put_terminated(out, self.method);
    }
}

/// The server's request to start the login again with another method.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MethodSwitch<'a> {
    pub method: &'a [u8],
    /// `None` for methods with a challenge of another form.
    pub scramble: Option<Scramble>,
}

impl<'a> MethodSwitch<'a> {
    pub fn parse(payload: &'a [u8]) -> Option<Self> {
        let mut fields = ParseBuf(payload.strip_prefix(&[EOF])?);
        Some(Self { method: fields.eat_null_str(), scramble: fields.0.first_chunk().copied() })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.put_u8(EOF);
        put_terminated(out, self.method);
        put_terminated(out, self.scramble.as_ref().map_or(&[], |scramble| scramble));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn credentials_read_back_and_no_cut_of_them_panics(
            user in "[a-z]{0,9}", database in "[a-z]{0,9}", answer: Vec<u8>, cut in 0..200_usize,
        ) {
            let capabilities = (Capabilities::BACKEND | Capabilities::CONNECT_WITH_DB | Capabilities::PROGRESS)
                - Capabilities::MYSQL;
            let (user, database) = (user.as_bytes(), database.as_bytes());
            let sent = Credentials { capabilities, collation: 8, user, answer: &answer, database, method: NATIVE_PASSWORD };
            let (mut login, mut change) = (Vec::new(), Vec::new());
            sent.write_login(&mut login);
            sent.write_change(&mut change);
            prop_assert_eq!(Credentials::parse_login(&login, Capabilities::all()), Ok(sent));
            prop_assert_eq!(Credentials::parse_change(&change[1..], capabilities), Ok(sent));
            login.truncate(cut);
            let is_whole = login.len() >= 32 + user.len() + 2 + answer.len();
            prop_assert_eq!(Credentials::parse_login(&login, Capabilities::all()).is_ok(), is_whole);
        }
    }

    #[test]
    fn a_greeting_reads_back() {
        let greeting = Greeting {
            version: b"5.5.5-10.11.0-MariaDB".to_vec(),
            connection_id: 9,
            scramble: fresh_scramble(),
            capabilities: Capabilities::all() - Capabilities::MYSQL,
            collation: 45,
            status: Status::AUTOCOMMIT,
            method: NATIVE_PASSWORD.to_vec(),
        };
        let mut bytes = Vec::new();
        greeting.write(&mut bytes);
        assert_eq!(Greeting::parse(&bytes), Ok(greeting));
    }
}
