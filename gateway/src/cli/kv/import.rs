//! Sends a file in parts, each a small export of its own, so that a refusal arrives without the rest being sent.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::path::Path;

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::lines::Lines;
use crate::cli::client::Client;
use crate::cli::render::bytes_bar;
use crate::http::types::ImportOptions;
use crate::kv_transfer::{Contents, Line};

const PART_BYTES: usize = 4 << 20;

pub fn run(client: &Client, path: &str, file: Option<&Path>, overwrite: bool) -> anyhow::Result<Contents> {
    let mut upload = Upload { client, path, overwrite, part: Vec::new(), line_offset: 0, has_sent: false };
    let Some(name) = file else {
        ensure!(!io::stdin().is_terminal(), "name an export file, or pipe one in");
        return upload.all(lines("Importing", io::stdin().lock(), None));
    };
    let mut file = File::open(name).with_context(|| format!("cannot open {}", name.display()))?;
    let size = Some(file.metadata()?).filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
    if size.is_some() {
        let mut lines = lines("Checking", &file, size);
        while lines.advance().with_context(|| format!("nothing was imported from {}", name.display()))? {}
        drop(lines);
        file.rewind()?;
    }
    upload.all(lines("Importing", file, size))
}

fn lines<R: Read>(verb: &str, input: R, size: Option<u64>) -> Lines<impl Read + use<R>> {
    let bar = bytes_bar(verb, size);
    // PowerShell's `>` writes UTF-16.
    Lines::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bar.wrap_read(input)))
}

struct Upload<'a> {
    client: &'a Client,
    path: &'a str,
    overwrite: bool,
    part: Vec<u8>,
    /// The line of the file that comes before the part's own first one.
    line_offset: u64,
    has_sent: bool,
}

impl Upload<'_> {
    fn all(&mut self, mut lines: Lines<impl Read>) -> anyhow::Result<Contents> {
        while lines.advance().with_context(|| self.outcome())? {
            match lines.line {
                Some(Line::FairgateKv { .. }) => self.start_part(lines.reader.line)?,
                Some(Line::End { .. }) => {}
                // An empty line is sent too, so that the gateway counts as an editor does.
                _ if !self.part.is_empty() => self.part.extend_from_slice(&lines.text),
                _ => {}
            }
            if self.part.len() >= PART_BYTES && self.part.ends_with(b"\n") {
                self.send()?;
                self.start_part(lines.reader.line)?;
            }
        }
        self.send()?;
        Ok(lines.reader.contents)
    }

    /// Its first line stands in for `line`.
    fn start_part(&mut self, line: u64) -> io::Result<()> {
        self.line_offset = line - 1;
        self.part.clear();
        Line::first(0).write(&mut self.part)
    }

    fn send(&mut self) -> anyhow::Result<()> {
        Line::End { keys: None }.write(&mut self.part)?;
        let options =
            ImportOptions { overwrite: self.overwrite || self.has_sent, line_offset: self.line_offset };
        let answer = self.client.upload(self.path, &options, &self.part);
        if self.has_sent { answer.with_context(|| self.outcome()) } else { answer }?;
        self.has_sent = true;
        Ok(())
    }

    fn outcome(&self) -> &'static str {
        if self.has_sent {
            "only some keys were imported; repeat with --overwrite once this is put right"
        } else {
            "nothing was imported"
        }
    }
}
