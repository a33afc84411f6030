//! The commands, and what they print.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::Subcommand;
use ureq::http::Method;

use super::{export, import};
use crate::admission::grouped;
use crate::cli::client::{Client, encoded, present};
use crate::cli::render::table;
use crate::http::types::{KeptData, Split, SplitTenant};
use crate::kv_transfer::{Blob, Contents};

#[derive(Subcommand)]
pub enum KvCommand {
    /// Writes all of a tenant's keys and indexes as they are at this moment, while it keeps working
    Export {
        tenant: String,
        /// Replaced only once the export is whole; `-` or none is standard output
        file: Option<PathBuf>,
    },
    /// Stores an export in a tenant, within its quotas
    Import {
        tenant: String,
        /// Checked to its end before anything is stored; `-` or none is standard input, which cannot be
        file: Option<PathBuf>,
        /// Accepts a tenant that has keys: those that the file has too are replaced, and the others stay
        #[arg(long)]
        overwrite: bool,
    },
    /// Spreads a tenant that has stored nothing over the shards; transactions then work only within a range
    Split {
        tenant: String,
        /// The first key of each new range
        #[arg(value_name = "KEY", required = true)]
        keys: Vec<OsString>,
    },
    /// Manages the data that was kept when tenants were dropped
    #[command(subcommand)]
    Kept(KeptCommand),
}

#[derive(Subcommand)]
pub enum KeptCommand {
    /// Lists the data that belongs to no tenant
    List,
    /// Writes it as `kv export` does
    Export { id: String, file: Option<PathBuf> },
    /// Erases it for good
    Erase { id: String },
}

impl KvCommand {
    /// Returns what to print, which is nothing if an export has taken standard output.
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<Option<String>> {
        let of_tenant = |name: &str, action| format!("/api/tenants/{}/kv/{action}", encoded(name));
        let of_kept = |id: &str| format!("/api/kv/kept/{}", encoded(id));
        let report =
            |verb, contents| present(serde_json::to_value(contents)?, json, |contents| moved(verb, contents));
        let export = |path: String, file: Option<PathBuf>| {
            let report = report("Exported", export::run(client, &path, named(&file))?)?;
            if named(&file).is_some_and(|file| !export::is_standard_output(file)) {
                return Ok(Some(report));
            }
            eprintln!("{report}");
            Ok(None)
        };
        let text = match self {
            Self::Export { tenant, file } => return export(of_tenant(&tenant, "export"), file),
            Self::Kept(KeptCommand::Export { id, file }) => return export(of_kept(&id) + "/export", file),
            Self::Import { tenant, file, overwrite } => report(
                "Imported",
                import::run(client, &of_tenant(&tenant, "import"), named(&file), overwrite)?,
            ),
            Self::Split { tenant, keys } => {
                let keys = keys.into_iter().map(|key| Blob(key.into_vec().into())).collect();
                let answer = client.send(Method::POST, &of_tenant(&tenant, "split"), &Split { keys })?;
                present(answer, json, |SplitTenant { name, ranges }| {
                    format!("Split tenant {name} into {ranges} ranges of keys.")
                })
            }
            Self::Kept(KeptCommand::List) => present(client.call(Method::GET, "/api/kv/kept")?, json, kept),
            Self::Kept(KeptCommand::Erase { id }) => present(
                client.call(Method::DELETE, &of_kept(&id))?,
                json,
                |KeptData { id, bytes, .. }| format!("Erased {id}, which held {}.", ByteSize(bytes)),
            ),
        };
        text.map(Some)
    }
}

fn named(file: &Option<PathBuf>) -> Option<&Path> {
    file.as_deref().filter(|file| *file != Path::new("-"))
}

fn moved(verb: &str, Contents { keys, indexes, .. }: Contents) -> String {
    let keys = format!("{} key{}", grouped(keys), if keys == 1 { "" } else { "s" });
    format!("{verb} {keys} and {indexes} index{}.", if indexes == 1 { "" } else { "es" })
}

fn kept(all: Vec<KeptData>) -> String {
    if all.is_empty() {
        return "All key-value data belongs to a tenant.".into();
    }
    let header = ["ID", "TENANT", "DROPPED", "SIZE", "RECORDS"].map(String::from);
    let rows = all.into_iter().map(|KeptData { id, tenant, dropped_at, bytes, records }| {
        let [tenant, dropped_at] = [tenant, dropped_at].map(|known| known.unwrap_or("unknown".into()));
        [id, tenant, dropped_at, ByteSize(bytes).to_string(), grouped(records)]
    });
    table([header].into_iter().chain(rows))
}
