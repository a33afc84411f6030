//! The process that takes over, as the running one sees it.

use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::ensure;
use secrecy::ExposeSecret;
use tokio::net::UnixListener;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tracing::error;

use super::channel::Channel;
use super::{Estate, Note, VERSION};
use crate::drain::POLL;
use crate::gateway::Gateway;
use crate::tenant::{Ban, TenantId};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Successor(Channel);

impl Successor {
    /// Waits for a process that asks to take over.
    pub async fn accept(door: &UnixListener) -> Self {
        loop {
            let Ok((stream, _)) = door.accept().await else {
                sleep(POLL).await;
                continue;
            };
            let mut channel = Channel::new(stream);
            if let Ok(Ok(Note::Request)) = timeout(REQUEST_TIMEOUT, channel.receive()).await {
                return Self(channel);
            }
        }
    }

    /// Once this succeeds, the estate is the successor's.
    pub async fn offer(&mut self, estate: Estate) -> anyhow::Result<()> {
        let Estate { lock, listeners, private_server, holding } = estate;
        let (places, sockets): (Vec<_>, Vec<_>) = listeners.0.into_iter().unzip();
        let lifeline = private_server.as_ref().map(|custody| &custody.lifeline);
        let descriptors: Vec<_> =
            [&lock].into_iter().chain(&sockets).chain(lifeline).map(AsFd::as_fd).collect();
        self.0.send_descriptors(&descriptors).await?;
        let private_password = private_server.map(|custody| custody.password.expose_secret().to_owned());
        self.0.send(&Note::Offer { version: VERSION, places, private_password, holding }).await?;
        ensure!(matches!(self.0.receive().await?, Note::Ready), "the new process did not get ready");
        self.0.send(&Note::Yielded).await
    }

    /// Passes on backend connections as they come free, and all bans that are earned before `drained` resolves.
    pub async fn attend(
        mut self,
        gateway: &Gateway,
        bans: &mut mpsc::UnboundedReceiver<(TenantId, Ban)>,
        drained: impl Future,
    ) {
        let (mut drained, mut is_drained) = (std::pin::pin!(drained), false);
        let mut reported = None;
        loop {
            while let Ok((TenantId(tenant), ban)) = bans.try_recv() {
                if let Err(error) = self.0.send(&Note::Ban { tenant, ban: ban.into() }).await {
                    error!(%error, "cannot pass a ban on to the new process");
                }
            }
            if is_drained {
                return;
            }
            gateway.give_way();
            let holding = gateway.holding();
            if reported.replace(holding) != Some(holding) {
                _ = self.0.send(&Note::Holding(holding)).await;
            }
            is_drained = timeout(POLL, &mut drained).await.is_ok();
        }
    }
}
