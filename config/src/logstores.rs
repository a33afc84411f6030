//! The section of the configuration file for logstores. Its doc comments are the reference manual.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::{InvalidValue, MILLISECOND, between, checked};

/// `[logstores]`: where tenants' logs lie, and what all their queries share. A change needs a restart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LogstoreSettings {
    /// Threads that run log queries. The default is the number of cores.
    pub threads: Option<usize>,
    /// Memory for the groups, sorts and joins of all log queries.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub query_memory: ByteSize,
    /// Memory for the caches of data, indexes, metadata, plans and results.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub cache: ByteSize,
    /// Memory for rows that are not in segments yet. A tenant may fill a quarter; past that, its writes wait.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub write_buffer: ByteSize,
    /// How long rows stay in the write buffer at most. They are durable and can be queried meanwhile.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub flush_interval: Duration,
    /// With less free space on the data directory's disk than this, writes are refused.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub disk_reserve: ByteSize,
    /// Where new segments go: an absolute path, or `s3://BUCKET/PREFIX`. The default is in the data directory.
    pub storage: Option<String>,
    /// Where old segments move, in the same form. By default they stay.
    pub cold_storage: Option<String>,
    /// A segment moves there once all its rows are this old.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub cold_after: Duration,
    /// Space in the data directory for what was last read from S3.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub disk_cache: ByteSize,
    /// The URL of an S3 server other than Amazon's. Credentials come from the usual `AWS_` variables.
    pub s3_endpoint: Option<String>,
    /// The bucket's region. The default is `AWS_REGION`, or `us-east-1`.
    pub s3_region: Option<String>,
}

impl Default for LogstoreSettings {
    fn default() -> Self {
        Self {
            threads: None,
            query_memory: ByteSize::mib(768),
            cache: ByteSize::mib(768),
            write_buffer: ByteSize::mib(512),
            flush_interval: Duration::from_secs(30),
            disk_reserve: ByteSize::mib(512),
            storage: None,
            cold_storage: None,
            cold_after: Duration::from_secs(7 * 86_400),
            disk_cache: ByteSize::gib(10),
            s3_endpoint: None,
            s3_region: None,
        }
    }
}

fn is_location(text: &str) -> bool {
    text.starts_with('/')
        || text.strip_prefix("s3://").is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
}

impl LogstoreSettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        self.threads.map_or(Ok(()), |threads| between("threads", threads, 1, 1024))?;
        for (key, size) in [
            ("query_memory", self.query_memory),
            ("cache", self.cache),
            ("write_buffer", self.write_buffer),
            ("disk_cache", self.disk_cache),
        ] {
            checked(key, size, ByteSize::mib(1))?;
        }
        checked("disk_reserve", self.disk_reserve, ByteSize(0))?;
        checked("flush_interval", self.flush_interval, MILLISECOND)?;
        checked("cold_after", self.cold_after, MILLISECOND)?;
        for (key, location) in [("storage", &self.storage), ("cold_storage", &self.cold_storage)] {
            if location.as_deref().is_some_and(|location| !is_location(location)) {
                return Err(InvalidValue::new(
                    key,
                    "must be an absolute path, or look like s3://BUCKET/PREFIX",
                ));
            }
        }
        match &self.s3_endpoint {
            Some(endpoint)
                if !url::Url::parse(endpoint).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) =>
            {
                Err(InvalidValue::new("s3_endpoint", "must look like https://s3.example.com"))
            }
            _ => Ok(()),
        }
    }
}
