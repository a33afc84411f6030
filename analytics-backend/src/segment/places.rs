//! Where a file lies. Its name says so itself, so a change of the settings loses no old segment: `s3://BUCKET/PATH`,
//! an absolute path, or a path within the data directory.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;

use crate::Error;

const S3_RETRIES: usize = 3;
const S3_PATIENCE: Duration = Duration::from_secs(30);

/// What is left out here comes from the usual `AWS_` variables, as the credentials always do.
#[derive(Debug, Clone, Default)]
pub struct S3 {
    pub endpoint: Option<String>,
    pub region: Option<String>,
}

pub struct Places {
    folder: PathBuf,
    local: Arc<dyn ObjectStore>,
    s3: S3,
    buckets: Mutex<BTreeMap<String, Arc<dyn ObjectStore>>>,
}

#[derive(Clone)]
pub struct Place {
    pub name: Arc<str>,
    store: Arc<dyn ObjectStore>,
    path: Arc<Path>,
    local: Option<Arc<std::path::Path>>,
}

impl Places {
    pub fn new(folder: PathBuf, s3: S3) -> Result<Self, Error> {
        std::fs::create_dir_all(&folder)?;
        Ok(Self {
            folder: folder.canonicalize()?,
            local: Arc::new(LocalFileSystem::new()),
            s3,
            buckets: Mutex::default(),
        })
    }

    pub fn find(&self, name: &str) -> Result<Place, Error> {
        let Some((bucket, path)) = name.strip_prefix("s3://").and_then(|rest| rest.split_once('/')) else {
            let file = self.folder.join(name);
            let path = Path::from_absolute_path(&file).map_err(Error::storage)?.into();
            return Ok(Place {
                name: name.into(),
                store: self.local.clone(),
                path,
                local: Some(file.into()),
            });
        };
        let mut buckets = self.buckets.lock();
        if !buckets.contains_key(bucket) {
            buckets.insert(bucket.into(), self.connect(bucket)?);
        }
        Ok(Place {
            name: name.into(),
            store: buckets[bucket].clone(),
            path: Path::from(path).into(),
            local: None,
        })
    }

    #[allow(deprecated, reason = "the gateway's other TLS is on ring too")]
    fn connect(&self, bucket: &str) -> Result<Arc<dyn ObjectStore>, Error> {
        // reqwest takes the process's provider. An error says that there is one already.
        _ = rustls::crypto::ring::default_provider().install_default();
        let retry =
            RetryConfig { max_retries: S3_RETRIES, retry_timeout: S3_PATIENCE, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
        if let Some(endpoint) = &self.s3.endpoint {
            builder = builder.with_endpoint(endpoint).with_allow_http(endpoint.starts_with("http:"));
        }
        if let Some(region) = &self.s3.region {
            builder = builder.with_region(region);
        }
        Ok(Arc::new(builder.build()?))
    }
}

impl Place {
    pub fn is_remote(&self) -> bool {
        self.local.is_none()
    }

    pub async fn read(&self, range: Range<u64>) -> Result<Bytes, Error> {
        Ok(self.store.get_range(&self.path, range).await?)
    }

    pub async fn put(&self, content: Bytes) -> Result<(), Error> {
        self.store.put(&self.path, content.into()).await?;
        let Some(file) = self.local.clone() else { return Ok(()) };
        // The tenant's folder may be as new as the file.
        let sync = move || file.ancestors().take(3).try_for_each(|path| File::open(path)?.sync_all());
        Ok(tokio::task::spawn_blocking(sync).await??)
    }

    pub async fn delete(&self) -> Result<(), Error> {
        if let Some(file) = &self.local {
            // A crash during a put leaves object_store's draft, which its own calls do not reach.
            _ = tokio::fs::remove_file(format!("{}#1", file.display())).await;
        }
        match self.store.delete(&self.path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}
