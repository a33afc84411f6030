//! The running process, as the one that takes over sees it.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tracing::info;

use super::channel::Channel;
use super::{Custody, Estate, Listeners, Note, VERSION};
use crate::gateway::Gateway;
use crate::serve::DataDirectory;
use crate::tenant::{Ban, TenantId};

pub struct Predecessor(Channel);

impl Predecessor {
    /// Waits while that process's own predecessor drains.
    pub async fn ask(data: &DataDirectory) -> anyhow::Result<(Self, Estate)> {
        let stream = UnixStream::connect(data.takeover_socket()?).await;
        let mut channel = Channel::new(stream.context("the running fairgate is starting or stopping")?);
        channel.send(&Note::Request).await?;
        let mut descriptors = channel.receive_descriptors().await?.into_iter();
        let Note::Offer { version: VERSION, places, private_password, holding } = channel.receive().await?
        else {
            bail!("the running fairgate is of an incompatible version; stop it instead");
        };
        let expected = 1 + places.len() + usize::from(private_password.is_some());
        let is_whole = descriptors.len() == expected;
        let lock = descriptors.next().filter(|_| is_whole).context("some descriptors did not arrive")?;
        let listeners = Listeners(places.into_iter().zip(&mut descriptors).collect());
        let private_server = private_password
            .zip(descriptors.next())
            .map(|(password, lifeline)| Custody { password: password.into(), lifeline });
        Ok((Self(channel), Estate { lock, listeners, private_server, holding }))
    }

    /// Once this succeeds, the estate is this process's.
    pub async fn relieve(&mut self) -> anyhow::Result<()> {
        self.0.send(&Note::Ready).await?;
        ensure!(matches!(self.0.receive().await?, Note::Yielded), "the running fairgate did not yield");
        Ok(())
    }

    /// Takes up its connections and bans until it has ended.
    pub async fn outlive(mut self, gateway: Arc<Gateway>, bans: mpsc::UnboundedSender<(TenantId, Ban)>) {
        while let Ok(note) = self.0.receive().await {
            match note {
                Note::Holding(connections) => gateway.cede(connections),
                Note::Ban { tenant, ban } => _ = bans.send((TenantId(tenant), ban.into())),
                _ => {}
            }
        }
        gateway.cede(0);
        info!("the previous process has ended");
    }
}
