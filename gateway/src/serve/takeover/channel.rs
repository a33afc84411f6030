//! The connection between the two processes: a line of JSON for each note, and descriptors.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;

use super::Note;

/// Room for the most addresses that can be configured, and the rest.
const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(253));
const MAX_NOTE_BYTES: u64 = 1 << 20;
const SEND_TIMEOUT: Duration = Duration::from_secs(5);
const GONE: &str = "the other process has given up or ended";

pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub async fn send(&mut self, note: &Note) -> anyhow::Result<()> {
        let line = serde_json::to_string(note)? + "\n";
        tokio::time::timeout(SEND_TIMEOUT, self.0.write_all(line.as_bytes())).await?.context(GONE)
    }

    pub async fn receive(&mut self) -> anyhow::Result<Note> {
        let mut line = String::new();
        ensure!((&mut self.0).take(MAX_NOTE_BYTES).read_line(&mut line).await.context(GONE)? > 0, GONE);
        // Serde's own message could quote a password.
        serde_json::from_str(&line).ok().context("the other process is of an incompatible version")
    }

    /// They travel with one byte, which must come before any note in its direction.
    pub async fn send_descriptors(&mut self, descriptors: &[BorrowedFd<'_>]) -> anyhow::Result<()> {
        let stream = self.0.get_ref();
        let send = || {
            let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
            let mut attached = SendAncillaryBuffer::new(&mut space);
            attached.push(SendAncillaryMessage::ScmRights(descriptors));
            Ok(sendmsg(stream, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?)
        };
        stream.async_io(Interest::WRITABLE, send).await.map(drop).context(GONE)
    }

    pub async fn receive_descriptors(&mut self) -> anyhow::Result<Vec<OwnedFd>> {
        let stream = self.0.get_ref();
        let receive = || {
            let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
            let mut attached = RecvAncillaryBuffer::new(&mut space);
            recvmsg(stream, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::empty())?;
            Ok(match attached.drain().next() {
                Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
                _ => Vec::new(),
            })
        };
        let descriptors = stream.async_io(Interest::READABLE, receive).await.context(GONE)?;
        // A private server that is started later must not keep the ports and the lock.
        descriptors.iter().try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::CLOEXEC))?;
        Ok(descriptors)
    }
}
