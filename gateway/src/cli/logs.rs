//! `fairgate logs load`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Subcommand;
use flate2::bufread::MultiGzDecoder;

use super::client::{Client, encoded};
use super::render::{bytes_bar, printable};
use crate::admission::grouped;
use crate::http::types::{LoadOptions, Loaded, LogFormat};

const GZIP: &[u8] = &[0x1f, 0x8b];
const BUFFER_BYTES: usize = 256 << 10;
const SHOWN_REJECTIONS: usize = 20;

#[derive(Subcommand)]
pub enum LogsCommand {
    /// Stores log files in a logstore, which is made if need be. A bad line is reported, and the rest are stored
    Load {
        #[arg(long, value_name = "NAME")]
        tenant: String,
        #[arg(long)]
        store: String,
        #[arg(long)]
        format: LogFormat,
        /// Plain or gzip. With none, or with -, standard input
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

fn unpacked<'a>(
    verb: &str,
    input: impl Read + 'a,
    size: Option<u64>,
) -> io::Result<(Box<dyn Read + 'a>, bool)> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, bytes_bar(verb, size).wrap_read(input));
    let is_packed = input.fill_buf()?.starts_with(GZIP);
    Ok((if is_packed { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) }, is_packed))
}

/// A packed file is read to its end first, so that none of a damaged one is stored.
fn check(name: &Path) -> anyhow::Result<()> {
    let metadata = name.metadata()?;
    // A pipe can be read only once.
    if (metadata.is_file() || metadata.is_dir())
        && let (mut content, true) = unpacked("Checking", File::open(name)?, Some(metadata.len()))?
    {
        io::copy(&mut content, &mut io::sink()).context("its gzip data is damaged or cut off")?;
    }
    Ok(())
}

fn summary(name: &str, Loaded { stored, stamped, rejected, rejections }: &Loaded) -> String {
    let mut text = format!("{name}: stored {} rows, rejected {}.", grouped(*stored), grouped(*rejected));
    if *stamped > 0 {
        text += &format!(" {} had no time, and got that of the load.", grouped(*stamped));
    }
    text.extend(
        rejections
            .iter()
            .take(SHOWN_REJECTIONS)
            .map(|one| format!("\n  line {}: {}", one.line, printable(&one.reason))),
    );
    text + if rejections.len() > SHOWN_REJECTIONS { "\n  and more; --json lists the first 1,000" } else { "" }
}

impl LogsCommand {
    /// Each file's outcome is printed as it is known, so that an error leaves it clear which are stored.
    pub fn run(
        self,
        client: &Client,
        json: bool,
        print: impl Fn(&str) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Self::Load { tenant, store, format, mut files } = self;
        if files.is_empty() {
            ensure!(!io::stdin().is_terminal(), "name a file, or pipe one in");
            files.push("-".into());
        }
        for name in files.iter().filter(|name| *name != "-") {
            check(name).with_context(|| format!("cannot read {}, so nothing was loaded", name.display()))?;
        }
        let path = format!("/api/tenants/{}/logs/{}", encoded(&tenant), encoded(&store));
        for name in &files {
            let load = || -> anyhow::Result<Loaded> {
                let (mut content, _) = match name == "-" {
                    true => unpacked("Loading", io::stdin().lock(), None)?,
                    false => unpacked(
                        "Loading",
                        File::open(name)?,
                        Some(name.metadata()?.len()).filter(|size| *size > 0),
                    )?,
                };
                Ok(serde_json::from_value(client.stream(&path, &LoadOptions { format }, &mut content)?)?)
            };
            let (loaded, name) = (
                load().with_context(|| format!("cannot load {}", name.display()))?,
                name.display().to_string(),
            );
            let mut report = serde_json::to_value(&loaded)?;
            report["file"] = name.clone().into();
            print(&if json { report.to_string() } else { summary(&name, &loaded) })?;
            ensure!(
                loaded.stored > 0 || loaded.rejected == 0,
                "no line of {name} was stored; is --format right?"
            );
        }
        Ok(())
    }
}
