//! Receives an export and checks it. A file gets its name only once it is whole and on the disk.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::Context;
use indicatif::ProgressDrawTarget;
use rustix::fs::{fstat, stat};

use super::lines::{BUFFER_BYTES, Lines};
use crate::cli::client::Client;
use crate::cli::render::progress_bar;
use crate::kv_transfer::{Contents, Line};

pub fn run(client: &Client, path: &str, file: Option<&Path>) -> anyhow::Result<Contents> {
    let Some(file) = file.filter(|file| !is_standard_output(file)) else {
        return copy(client.download(path)?, io::stdout().lock());
    };
    let unwritable = || format!("cannot write {}", file.display());
    if file.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        // A pipe or a device cannot be replaced.
        let output = File::create(file).with_context(unwritable)?;
        return copy(client.download(path)?, output);
    }
    let target = fs::canonicalize(file).or_else(|_| std::path::absolute(file)).with_context(unwritable)?;
    let folder = target.parent().with_context(unwritable)?;
    let partial = tempfile::Builder::new().prefix(".fairgate-").suffix(".partial").tempfile_in(folder);
    let partial = partial.with_context(unwritable)?;
    let contents = copy(client.download(path)?, partial.as_file())?;
    let keep = || {
        partial.as_file().sync_all()?;
        partial.persist(&target)?;
        File::open(folder)?.sync_all()
    };
    keep().with_context(unwritable)?;
    Ok(contents)
}

/// As `/dev/stdout` is.
pub fn is_standard_output(file: &Path) -> bool {
    let both = stat(file).ok().zip(fstat(io::stdout()).ok());
    both.is_some_and(|(file, output)| (file.st_dev, file.st_ino) == (output.st_dev, output.st_ino))
}

fn copy(export: impl Read, output: impl Write + AsFd) -> anyhow::Result<Contents> {
    const UNWRITABLE: &str = "cannot write the export";
    let bar = progress_bar("Exporting {wide_bar} {human_pos}/{human_len} records, {eta} left");
    if output.as_fd().is_terminal() {
        bar.set_draw_target(ProgressDrawTarget::hidden());
    }
    let (mut lines, mut output) = (Lines::new(export), BufWriter::with_capacity(BUFFER_BYTES, output));
    while lines.advance().context("the export was cut off; the gateway's log may say why")? {
        if let Some(Line::FairgateKv { records, .. }) = lines.line {
            bar.set_length(records);
        }
        bar.set_position(lines.reader.contents.records);
        output.write_all(&lines.text).context(UNWRITABLE)?;
    }
    output.flush().context(UNWRITABLE)?;
    Ok(lines.reader.contents)
}
