//! How the layers record an incident. It takes one of the tenant's own locks, and no I/O.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::folding::Event;
use super::{IncidentId, Kind, Measure};
use crate::admission::budget::Budget;
use crate::admission::shape::Shape;
use crate::error::{self, Refusal};

const LONG_WAIT: Duration = Duration::from_secs(1);

tokio::task_local! {
    /// The statement that a client's task is serving, so that no layer has to pass it along.
    pub static STATEMENT: Arc<Shape>;
}

impl Budget {
    /// With no `shape`, the incident is about the statement that this task serves, if there is one.
    /// [`Refusal::quoting`] puts the id in the client's error.
    pub fn record(&self, kind: Kind, refusal: &Refusal, shape: Option<&Shape>) -> IncidentId {
        let event = Event {
            kind,
            code: Some(refusal.code.number),
            statement: None,
            message: &refusal.message,
            measure: refusal.measure.as_deref(),
        };
        match shape {
            Some(_) => self.add_incident(event, shape),
            None => STATEMENT
                .try_with(|shape| self.add_incident(event, Some(shape)))
                .unwrap_or_else(|_| self.add_incident(event, None)),
        }
    }

    /// Records a refusal that a client is about to get, unless it has an incident already or deserves none.
    pub fn record_refusal(&self, refusal: &mut Refusal, shape: Option<&Shape>) {
        let is_of_interest = refusal.code.blame != error::Blame::User || *refusal.code == error::TLS_REQUIRED;
        if is_of_interest && refusal.incident.is_none() {
            refusal.incident = Some(self.record(Kind::Refused, refusal, shape));
        }
    }

    /// Records a statement's whole wait in the gateway, if that was long.
    pub fn record_wait(&self, shape: &Shape, waited: Duration, is_job: bool) {
        if waited < LONG_WAIT {
            return;
        }
        let limits = &self.tenant().limits;
        let (limit, allowed) =
            if is_job { ("max_job_wait", limits.max_job_wait) } else { ("max_wait", limits.max_wait) };
        let event = Event {
            kind: Kind::LongWait,
            code: None,
            statement: None,
            message: &format!("The statement waited {:.1}s in the gateway.", waited.as_secs_f64()),
            measure: Some(&Measure::new(limit, allowed, waited)),
        };
        self.add_incident(event, Some(shape));
    }

    fn add_incident(&self, event: Event<'_>, shape: Option<&Shape>) -> IncidentId {
        self.metrics.count_incident(event.kind);
        self.statistics.count_incident(shape, event.kind, event.message);
        let statement = shape.map(|shape| (shape.fingerprint, &shape.outline));
        self.incidents.lock().add(Event { statement, ..event }, SystemTime::now())
    }
}
