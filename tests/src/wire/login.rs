//! The handshake and COM_CHANGE_USER.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use mysql_common::auth::plugins::caching_sha2_password::scramble_sha256;
use mysql_common::auth::plugins::mysql_native_password::scramble_native;
use mysql_common::io::{BufMutExt, ParseBuf};

use super::{Capability, Client, Command, End, Packets, Result, ServerError, frame};

const UTF8MB4_GENERAL_CI: u8 = 45;
const ZSTD_LEVEL: u8 = 3;

const USUAL_CAPABILITIES: Capability = Capability::CLIENT_LONG_PASSWORD
    .union(Capability::CLIENT_LONG_FLAG)
    .union(Capability::CLIENT_PROTOCOL_41)
    .union(Capability::CLIENT_TRANSACTIONS)
    .union(Capability::CLIENT_SECURE_CONNECTION)
    .union(Capability::CLIENT_MULTI_RESULTS)
    .union(Capability::CLIENT_PS_MULTI_RESULTS)
    .union(Capability::CLIENT_PLUGIN_AUTH);

#[derive(Debug, Clone)]
pub struct Greeting {
    pub version: String,
    pub connection_id: u32,
    pub capabilities: Capability,
    /// As sent, with its closing NUL.
    pub scramble: Vec<u8>,
    pub plugin: String,
}

impl Greeting {
    pub fn read(packets: &mut Packets) -> Result<Self> {
        let payload = packets.read()?;
        let mut buffer = ParseBuf(&payload);
        assert_eq!(buffer.eat_u8(), 10, "the protocol version");
        let version = String::from_utf8_lossy(buffer.eat_null_str()).into_owned();
        let connection_id = buffer.eat_u32_le();
        let scramble_start = &buffer.eat(9)[..8];
        let low = u32::from(buffer.eat_u16_le());
        buffer.skip(3);
        let capabilities = Capability::from_bits_retain(low | u32::from(buffer.eat_u16_le()) << 16);
        let scramble_length = usize::from(buffer.eat_u8());
        buffer.skip(10);
        let scramble = [scramble_start, buffer.eat(scramble_length - 8)].concat();
        let plugin = String::from_utf8_lossy(buffer.eat_null_str()).into_owned();
        Ok(Self { version, connection_id, capabilities, scramble, plugin })
    }
}

/// Where and how to log in. Each `Self`-returning method makes a changed copy.
#[derive(Debug, Clone)]
pub struct Login {
    pub address: SocketAddr,
    pub user: String,
    pub password: String,
    pub database: Option<String>,
    /// Those that the server does not offer are left out.
    pub capabilities: Capability,
    /// MariaDB's own flags, which it reads only without CLIENT_LONG_PASSWORD.
    pub extended_capabilities: u32,
    pub collation: u8,
    /// The authentication plugin to open with, instead of the greeting's.
    pub plugin: Option<String>,
    /// The certificates to trust, if the login uses TLS.
    pub ca: Option<PathBuf>,
    /// Sent before the greeting, as a load balancer's PROXY header is.
    pub preamble: Vec<u8>,
}

impl Login {
    /// The user `name`, with the password `NAME-secret`, in the database `name`.
    pub fn of(address: SocketAddr, name: &str) -> Self {
        Self {
            address,
            user: name.into(),
            password: format!("{name}-secret"),
            database: Some(name.into()),
            capabilities: USUAL_CAPABILITIES,
            extended_capabilities: 0,
            collation: UTF8MB4_GENERAL_CI,
            plugin: None,
            ca: None,
            preamble: Vec::new(),
        }
    }

    pub fn at(&self, address: SocketAddr) -> Self {
        Self { address, ..self.clone() }
    }

    pub fn password(&self, password: &str) -> Self {
        Self { password: password.into(), ..self.clone() }
    }

    pub fn database(&self, database: Option<&str>) -> Self {
        Self { database: database.map(Into::into), ..self.clone() }
    }

    pub fn with(&self, capabilities: Capability) -> Self {
        Self { capabilities: self.capabilities | capabilities, ..self.clone() }
    }

    /// Asks for MariaDB's COM_STMT_BULK_EXECUTE.
    pub fn with_bulk_operations(&self) -> Self {
        let capabilities = self.capabilities - Capability::CLIENT_LONG_PASSWORD;
        Self { capabilities, extended_capabilities: 1 << 2, ..self.clone() }
    }

    pub fn collation(&self, collation: u8) -> Self {
        Self { collation, ..self.clone() }
    }

    pub fn plugin(&self, plugin: &str) -> Self {
        Self { plugin: Some(plugin.into()), ..self.clone() }
    }

    pub fn tls(&self, ca: &Path) -> Self {
        Self { ca: Some(ca.into()), ..self.with(Capability::CLIENT_SSL) }
    }

    pub fn preamble(&self, bytes: &[u8]) -> Self {
        Self { preamble: bytes.into(), ..self.clone() }
    }

    #[track_caller]
    pub fn connect(&self) -> Client {
        match self.try_connect() {
            Ok(client) => client,
            Err(error) => panic!("{} cannot log in: {error:?}", self.user),
        }
    }

    /// The error of a login that must fail.
    #[track_caller]
    pub fn error(&self) -> ServerError {
        match self.try_connect() {
            Ok(_) => panic!("{} logged in", self.user),
            Err(error) => error.server(),
        }
    }

    pub fn try_connect(&self) -> Result<Client> {
        let mut packets = Packets::connect(self.address)?;
        packets.write_raw(&self.preamble)?;
        let greeting = Greeting::read(&mut packets)?;
        let response = self.response(&greeting);
        if let Some(ca) = &self.ca {
            packets.start_tls(&frame(1, &response[..32]), ca)?;
        }
        packets.write(&response)?;
        let capabilities = self.agreed(&greeting);
        let mut client = Client::new(packets, greeting, capabilities);
        client.authenticate(self)?;
        client.packets.compress(capabilities);
        Ok(client)
    }

    /// The payload that answers the greeting.
    pub fn response(&self, greeting: &Greeting) -> Vec<u8> {
        let mut payload = self.agreed(greeting).bits().to_le_bytes().to_vec();
        payload.extend((1u32 << 30).to_le_bytes());
        payload.push(self.collation);
        payload.extend([0; 19]);
        payload.extend(self.extended_capabilities.to_le_bytes());
        let plugin = self.plugin.as_ref().unwrap_or(&greeting.plugin);
        payload.extend(with_nul(&self.user));
        payload.put_u8_str(&self.proof(plugin, &greeting.scramble));
        if let Some(database) = &self.database {
            payload.extend(with_nul(database));
        }
        payload.extend(with_nul(plugin));
        if self.agreed(greeting).contains(Capability::CLIENT_ZSTD_COMPRESSION_ALGORITHM) {
            payload.push(ZSTD_LEVEL);
        }
        payload
    }

    fn agreed(&self, greeting: &Greeting) -> Capability {
        let mut agreed = self.capabilities & greeting.capabilities;
        agreed.set(Capability::CLIENT_CONNECT_WITH_DB, self.database.is_some());
        agreed
    }

    /// A plugin that this client lacks proves nothing, and waits to be switched.
    fn proof(&self, plugin: &str, scramble: &[u8]) -> Vec<u8> {
        let (nonce, password) = (scramble.first_chunk().expect("20 bytes"), self.password.as_bytes());
        let proof = match plugin {
            "mysql_native_password" => scramble_native(nonce, password).map(Vec::from),
            "caching_sha2_password" => scramble_sha256(nonce, password).map(Vec::from),
            _ => None,
        };
        proof.unwrap_or_default()
    }
}

impl Client {
    pub fn change_user(&mut self, login: &Login) -> Result<End> {
        let plugin = login.plugin.as_ref().unwrap_or(&self.greeting.plugin);
        let mut body = Vec::new();
        body.extend(with_nul(&login.user));
        body.put_u8_str(&login.proof(plugin, self.scramble()));
        body.extend(with_nul(login.database.as_deref().unwrap_or_default()));
        body.extend([login.collation, 0]);
        body.extend(with_nul(plugin));
        self.send(Command::COM_CHANGE_USER, &body)?;
        self.authenticate(login)
    }

    fn scramble(&self) -> &[u8] {
        self.switch_scramble.as_ref().unwrap_or(&self.greeting.scramble)
    }

    fn authenticate(&mut self, login: &Login) -> Result<End> {
        const FAST_AUTH_PASSED: u8 = 3;
        const FULL_AUTH_NEEDED: u8 = 4;
        const SEND_PUBLIC_KEY: u8 = 2;
        loop {
            let payload = self.packets.read()?;
            match payload.as_slice() {
                [0xFE, switch @ ..] => {
                    let mut buffer = ParseBuf(switch);
                    let plugin = String::from_utf8_lossy(buffer.eat_null_str());
                    self.switch_scramble = Some(buffer.eat_all().to_vec());
                    self.packets.write(&login.proof(&plugin, self.scramble()))?;
                }
                [1, FAST_AUTH_PASSED] => {}
                [1, FULL_AUTH_NEEDED] if self.capabilities.contains(Capability::CLIENT_SSL) => {
                    self.packets.write(&with_nul(&login.password).collect::<Vec<_>>())?;
                }
                [1, FULL_AUTH_NEEDED] => self.packets.write(&[SEND_PUBLIC_KEY])?,
                [1, key @ ..] => {
                    let mask = self.scramble()[..20].iter().cycle();
                    let masked: Vec<u8> =
                        with_nul(&login.password).zip(mask).map(|(byte, mask)| byte ^ mask).collect();
                    self.packets.write(&mysql_common::crypto::encrypt(&masked, key).expect("an RSA key"))?;
                }
                ok => return Ok(End::parse(ok)),
            }
        }
    }
}

fn with_nul(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().chain([0])
}
