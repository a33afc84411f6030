//! Tells the DBA of a ban, and of a tenant that nears a limit.
//!
//! Alarms live in memory. After a restart, a tenant that is still near a limit raises its alarm again.

mod trigger;
mod webhook;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use arc_swap::ArcSwap;
use fairgate_config::AlarmSettings;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use trigger::Triggers;
use utoipa::ToSchema;
pub use webhook::Webhook;

use crate::history::Measure;
use crate::quota;
use crate::tenant::{Tenant, TenantId};

const KEPT: usize = 100;
/// Further alarms are not sent.
const MAX_WAITING: usize = 10_000;

/// What the webhook gets.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Alarm {
    /// The same for each attempt to send it.
    pub id: String,
    pub kind: AlarmKind,
    #[schema(format = DateTime)]
    pub time: String,
    pub tenant: Option<String>,
    /// A sentence, with `&`, `<` and `>` escaped, since chat services read it as markup.
    pub text: String,
    /// The same, as it is.
    pub message: String,
    pub measure: Option<Measure>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlarmKind {
    Quota,
    Ban,
    Test,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Notice {
    pub alarm: Alarm,
    /// Whether the webhook has taken it.
    pub sent: bool,
    /// Why not, so far.
    pub error: Option<String>,
    /// Whether it will be tried again.
    pub retrying: bool,
}

/// The settings, with the webhook that they name.
pub struct Setup {
    settings: AlarmSettings,
    webhook: Option<Webhook>,
}

pub struct Alarms {
    setup: ArcSwap<Setup>,
    triggers: Mutex<HashMap<TenantId, Triggers>>,
    latest: Mutex<VecDeque<Notice>>,
    waiting: mpsc::Sender<Alarm>,
}

impl Setup {
    pub fn new(settings: &AlarmSettings) -> anyhow::Result<Self> {
        let webhook = settings.webhook.clone().map(|url| Webhook::new(url, settings.webhook_ca.as_deref()));
        Ok(Self { settings: settings.clone(), webhook: webhook.transpose()? })
    }
}

impl Alarm {
    fn new(kind: AlarmKind, tenant: Option<&Tenant>, message: String, measure: Option<Measure>) -> Self {
        Self {
            id: format!("{:016x}", rand::random::<u64>()),
            kind,
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            tenant: tenant.map(|tenant| tenant.name.clone()),
            text: message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            message,
            measure,
        }
    }
}

impl Alarms {
    pub fn start(setup: Setup) -> Arc<Self> {
        let (waiting, queue) = mpsc::channel(MAX_WAITING);
        let setup = ArcSwap::from_pointee(setup);
        let alarms = Arc::new(Self { setup, triggers: Mutex::default(), latest: Mutex::default(), waiting });
        tokio::spawn(alarms.clone().keep_sending(queue));
        alarms
    }

    pub fn reconfigure(&self, setup: Setup) {
        self.setup.store(setup.into());
    }

    pub fn has_webhook(&self) -> bool {
        self.setup.load().webhook.is_some()
    }

    pub fn latest(&self) -> Vec<Notice> {
        self.latest.lock().iter().cloned().collect()
    }

    /// `ban` is what the tenant is told of one that has begun.
    pub fn review(&self, tenant: &Tenant, uses: &[Measure], ban: Option<String>) {
        let (setup, name) = (self.setup.load(), &tenant.name);
        let mut triggers = self.triggers.lock();
        let triggers = triggers.entry(tenant.id).or_default();
        for one in quota::binding(uses, &tenant.limits) {
            if triggers.fires(one, &setup.settings, Instant::now()) {
                let (percent, [allowed, used]) = (one.part() * 100.0, one.spelt());
                let message =
                    format!("Tenant {name} is at {percent:.0}% of {}: {used} of {allowed}.", one.limit);
                self.raise(Alarm::new(AlarmKind::Quota, Some(tenant), message, Some(one.clone())));
            }
        }
        if let Some(told) = ban {
            self.raise(Alarm::new(AlarmKind::Ban, Some(tenant), format!("Tenant {name}: {told}"), None));
        }
    }

    pub fn keep_only(&self, exists: impl Fn(TenantId) -> bool) {
        self.triggers.lock().retain(|id, _| exists(*id));
    }

    fn raise(&self, alarm: Alarm) {
        let mut latest = self.latest.lock();
        let is_dropped = self.has_webhook() && self.waiting.try_send(alarm.clone()).is_err();
        let error = is_dropped.then(|| format!("{MAX_WAITING} alarms were waiting already"));
        latest.truncate(KEPT - 1);
        latest.push_front(Notice { alarm, sent: false, error, retrying: false });
    }

    /// One attempt, at once.
    pub async fn send_test(&self) -> Result<Alarm, String> {
        let alarm = Alarm::new(AlarmKind::Test, None, "This is a test of fairgate's alarms.".into(), None);
        self.send(&alarm).await.map(|()| alarm).map_err(|failure| failure.cause)
    }

    async fn send(&self, alarm: &Alarm) -> Result<(), webhook::Failure> {
        let webhook = self.setup.load().webhook.clone();
        let unset = || webhook::Failure { cause: "alarms.webhook is not set".into(), may_pass: false };
        webhook.ok_or_else(unset)?.post(alarm.clone()).await
    }

    /// In order, each until it is taken or has been tried for some minutes.
    async fn keep_sending(self: Arc<Self>, mut queue: mpsc::Receiver<Alarm>) {
        while let Some(alarm) = queue.recv().await {
            for pause in webhook::pauses().map(Some).chain([None]) {
                let failure = self.send(&alarm).await.err();
                if let Some(notice) = self.latest.lock().iter_mut().find(|notice| notice.alarm.id == alarm.id)
                {
                    (notice.sent, notice.error) =
                        (failure.is_none(), failure.as_ref().map(|failure| failure.cause.clone()));
                    notice.retrying =
                        pause.is_some() && failure.as_ref().is_some_and(|failure| failure.may_pass);
                }
                match (failure, pause) {
                    (Some(failure), Some(pause)) if failure.may_pass => tokio::time::sleep(pause).await,
                    (Some(failure), _) => {
                        tracing::warn!(cause = failure.cause, alarm.message, "cannot send an alarm");
                        break;
                    }
                    (None, _) => break,
                }
            }
        }
    }
}
