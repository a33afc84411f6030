//! The data directory: which files it holds, and the lock that keeps a second gateway out.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{IntoRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::control::secret::{random_text, write_private};
use crate::http::Tokens;

const ENDPOINTS: &str = "endpoints.json";
const ADMIN_TOKEN: &str = "admin.token";
const SECRET_CHARS: usize = 32;

#[derive(Clone)]
pub struct DataDirectory(PathBuf);

/// Where a running gateway can be reached from its own machine.
#[derive(Serialize, Deserialize)]
pub struct Endpoints {
    version: u32,
    pub mysql: SocketAddr,
    pub http: String,
    /// `None` if the port is off, as is the next.
    pub redis: Option<SocketAddr>,
    pub memcached: Option<SocketAddr>,
}

impl DataDirectory {
    pub fn at(path: &Path) -> anyhow::Result<Self> {
        Ok(Self(std::path::absolute(path).context("cannot resolve the data directory")?))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The path by which this process reaches a socket here. A socket's address holds only about 100 bytes.
    pub(super) fn socket(&self, name: &str) -> anyhow::Result<PathBuf> {
        static DESCRIPTOR: OnceLock<Option<i32>> = OnceLock::new();
        let path = self.file(name);
        if std::os::unix::net::SocketAddr::from_pathname(&path).is_ok() {
            return Ok(path);
        }
        // A process has one data directory, which stays open for good.
        let descriptor = DESCRIPTOR.get_or_init(|| File::open(&self.0).ok().map(File::into_raw_fd));
        let alias = descriptor.map(|number| PathBuf::from(format!("/proc/self/fd/{number}")));
        let too_long = || format!("{} is too long for a socket; choose a shorter --data", path.display());
        Ok(alias.filter(|alias| alias.is_dir()).with_context(too_long)?.join(name))
    }

    pub(super) fn takeover_socket(&self) -> anyhow::Result<PathBuf> {
        self.socket("takeover.sock")
    }

    pub(super) fn config(&self) -> PathBuf {
        self.file("fairgate.toml")
    }

    /// Creates the directory if need be, and makes it private. `None` if another gateway holds the lock.
    /// The system lets go of that however the process ends.
    pub(super) fn lock(&self) -> anyhow::Result<Option<OwnedFd>> {
        let path = self.0.display();
        let unusable = || format!("cannot use {path} as the data directory; choose another with --data");
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).with_context(unusable)?;
        // Making /tmp private would break the machine.
        let sticky = self.0.metadata().with_context(unusable)?.permissions().mode() & 0o1000 != 0;
        ensure!(!sticky, "{path} is shared between users; give --data a directory of fairgate's own");
        fs::set_permissions(&self.0, Permissions::from_mode(0o700)).with_context(unusable)?;

        let file = File::create(self.file("fairgate.lock")).with_context(unusable)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).with_context(unusable),
        }
        // A gateway that was killed left its addresses behind.
        self.remove_endpoints();
        Ok(Some(file.into()))
    }

    pub(super) fn tokens(&self) -> anyhow::Result<Tokens> {
        Ok(Tokens::new(&self.secret(ADMIN_TOKEN)?, &self.secret("read.token")?))
    }

    /// The secret in the file `name`, which is generated on first use.
    pub(crate) fn secret(&self, name: &str) -> anyhow::Result<String> {
        if !self.file(name).try_exists()? {
            write_private(&self.file(name), &format!("{}\n", random_text(SECRET_CHARS)))?;
        }
        self.read(name)
    }

    pub fn read_admin_token(&self) -> anyhow::Result<String> {
        self.read(ADMIN_TOKEN)
    }

    pub(super) fn write_endpoints(
        &self,
        mysql: SocketAddr,
        http: SocketAddr,
        redis: Option<SocketAddr>,
        memcached: Option<SocketAddr>,
    ) -> anyhow::Result<Endpoints> {
        let endpoints = Endpoints {
            version: 1,
            mysql: reachable(mysql),
            http: format!("http://{}", reachable(http)),
            redis: redis.map(reachable),
            memcached: memcached.map(reachable),
        };
        write_private(&self.file(ENDPOINTS), &(serde_json::to_string(&endpoints)? + "\n"))?;
        Ok(endpoints)
    }

    pub(super) fn remove_endpoints(&self) {
        _ = fs::remove_file(self.file(ENDPOINTS));
    }

    pub fn read_endpoints(&self) -> anyhow::Result<Endpoints> {
        serde_json::from_str(&self.read(ENDPOINTS)?).with_context(|| format!("{ENDPOINTS} is damaged"))
    }

    fn read(&self, name: &str) -> anyhow::Result<String> {
        let path = self.file(name);
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(!text.trim().is_empty(), "{} is empty; delete it and restart the gateway", path.display());
        Ok(text.trim().into())
    }
}

/// Nobody can connect to "every address", but loopback is among them.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
