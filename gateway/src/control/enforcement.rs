//! The DBA's emergency switch, and the task that ends it and expired rules.
//!
//! Both work through the snapshot, so the data plane never looks at a clock for them. An end needs no write,
//! so a full disk cannot keep enforcement off.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tracing::{error, info, warn};

use super::command::Command;
use super::error::{ControlError, Result};
use super::record::Pause;
use super::{Control, names};

const MAX_PAUSE: Duration = Duration::from_secs(7 * 86_400);
/// Polling, unlike a timer, follows a clock that is set.
const CHECK_EVERY: Duration = Duration::from_millis(250);

impl Control {
    /// The time for which enforcement is off, if it is.
    pub async fn pause(&self) -> Option<Pause> {
        self.registry.lock().await.pause.clone()
    }

    /// Makes every layer only observe, and suspends automatic bans. It replaces an earlier pause.
    pub async fn switch_off(&self, duration: Duration, reason: Option<String>) -> Result<()> {
        reason.as_deref().map(names::check_reason).transpose()?;
        if duration.is_zero() || duration > MAX_PAUSE {
            return Err(ControlError::Invalid(
                "enforcement can be off for more than 0s and at most 7 days; for longer, use the plan `observe`".into(),
            ));
        }
        let since = SystemTime::now();
        let pause = Pause { since, until: since + duration, reason };
        self.commit(&mut *self.registry.lock().await, &[Command::SetPause(Some(pause.clone()))]).await?;
        announce(&pause);
        Ok(())
    }

    pub async fn switch_on(&self) -> Result<()> {
        let mut registry = self.registry.lock().await;
        if registry.pause.is_some() {
            self.commit(&mut registry, &[Command::SetPause(None)]).await?;
            info!("enforcement is on again, by the DBA's order");
        }
        Ok(())
    }

    pub async fn keep_expiring(self: Arc<Self>) {
        self.pause().await.inspect(announce);
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let mut registry = self.registry.lock().await;
            let was_off = registry.pause.is_some();
            match registry.expire(SystemTime::now()) {
                Ok(false) => {}
                Ok(true) => self.gateway.set_directory(registry.snapshot()),
                Err(error) => error!(%error, "cannot end what has expired"),
            }
            if was_off && registry.pause.is_none() {
                info!("enforcement is on again, since its time off has ended");
            }
        }
    }
}

fn announce(pause: &Pause) {
    let until = humantime::format_rfc3339_seconds(pause.until);
    warn!(%until, reason = pause.reason, "enforcement is off: every layer only observes");
}
