//! One tenant's open incidents, with time passed in. A repeat adds to an open incident and gets its id, so a
//! storm costs no memory and few writes.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::incident::{Incident, IncidentId, Kind, Measure};

/// An incident closes after this long without a repeat, so none hides a longer calm.
const MAX_GAP: Duration = Duration::from_secs(60);
const MAX_SPAN: Duration = Duration::from_secs(3600);
/// Past this many, further fingerprints share one incident for each kind, code and limit.
const MAX_OPEN: usize = 16;

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub kind: Kind,
    pub code: Option<u16>,
    pub statement: Option<(u64, &'a Arc<str>)>,
    pub message: &'a str,
    pub measure: Option<&'a Measure>,
}

#[derive(Default)]
pub struct OpenIncidents(Vec<Open>);

struct Open {
    incident: Incident,
    is_written: bool,
}

fn is_open(incident: &Incident, now: SystemTime) -> bool {
    // The clock may have been set back.
    let since = |then| now.duration_since(then).unwrap_or_else(|ahead| ahead.duration());
    since(incident.last) < MAX_GAP && since(incident.first) < MAX_SPAN
}

impl Event<'_> {
    fn repeats(&self, incident: &Incident) -> bool {
        let limit =
            |measure: Option<&Measure>| measure.map(|measure| (measure.limit.clone(), measure.allowed));
        (self.kind, self.code) == (incident.kind, incident.code)
            && self.statement.map(|(id, _)| id) == incident.statement.as_ref().map(|(id, _)| *id)
            && limit(self.measure) == limit(incident.measure.as_ref())
    }
}

impl OpenIncidents {
    pub fn add(&mut self, mut event: Event<'_>, now: SystemTime) -> IncidentId {
        let is_full = self.0.len() >= MAX_OPEN;
        let find = |event: &Event<'_>| {
            // Each ban has a reason of its own.
            let is_same_ban =
                |known: &Incident| event.kind != Kind::Banned || is_full || event.message == known.message;
            self.0
                .iter()
                .map(|open| &open.incident)
                .position(|known| event.repeats(known) && is_open(known, now) && is_same_ban(known))
        };
        let mut found = find(&event);
        if found.is_none() && is_full && event.kind != Kind::Banned {
            event.statement = None;
            found = find(&event);
        }
        let Some(index) = found else { return self.open(event, now) };
        let Open { incident, is_written } = &mut self.0[index];
        (incident.count, incident.last, *is_written) = (incident.count + 1, incident.last.max(now), false);
        let measured = |measure: Option<&Measure>| measure.map(|measure| measure.measured);
        if measured(event.measure) > measured(incident.measure.as_ref()) {
            incident.measure = event.measure.cloned();
            event.message.clone_into(&mut incident.message);
        }
        incident.id
    }

    fn open(&mut self, event: Event<'_>, now: SystemTime) -> IncidentId {
        let id = IncidentId::random();
        let incident = Incident {
            id,
            kind: event.kind,
            code: event.code,
            statement: event.statement.map(|(fingerprint, outline)| (fingerprint, outline.clone())),
            message: event.message.to_owned(),
            measure: event.measure.cloned(),
            count: 1,
            first: now,
            last: now,
        };
        self.0.push(Open { incident, is_written: false });
        id
    }

    /// Returns those that have changed since the last call, and forgets those that have closed.
    pub fn take_changes(&mut self, now: SystemTime) -> Vec<Incident> {
        let mut changed = Vec::new();
        self.0.retain_mut(|open| {
            if !std::mem::replace(&mut open.is_written, true) {
                changed.push(open.incident.clone());
            }
            is_open(&open.incident, now)
        });
        if self.0.is_empty() {
            self.0.shrink_to_fit();
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn refuse(open: &mut OpenIncidents, fingerprint: u64, rows: u64, second: u64) -> IncidentId {
        let event = Event {
            kind: Kind::Refused,
            code: Some(13001),
            statement: Some((fingerprint, &"SELECT ?".into())),
            message: &format!("{rows} rows"),
            measure: Some(&Measure::new("max_select_rows", 10, rows)),
        };
        open.add(event, at(second))
    }

    #[test]
    fn repeats_share_an_id_until_a_calm_and_the_worst_is_kept() {
        let mut open = OpenIncidents::default();
        let first = refuse(&mut open, 1, 20, 0);
        assert_eq!([refuse(&mut open, 1, 90, 50), refuse(&mut open, 1, 30, 100)], [first; 2]);
        assert_ne!(refuse(&mut open, 2, 20, 100), first);
        assert_ne!(refuse(&mut open, 1, 20, 160), first);
        let folded = &open.take_changes(at(160))[0];
        assert_eq!(
            (folded.count, folded.first, folded.last, &*folded.message),
            (3, at(0), at(100), "90 rows")
        );
        assert!(open.take_changes(at(161)).is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn every_id_is_written_with_its_count_and_few_stay_open(
            steps in prop::collection::vec((0..100_u64, 0..8_u64, any::<bool>()), 1..300),
        ) {
            let (mut open, mut second) = (OpenIncidents::default(), 0);
            let (mut given, mut written) = (HashMap::<String, u64>::new(), HashMap::new());
            let mut write = |open: &mut OpenIncidents, second| {
                written.extend(open.take_changes(at(second)).iter().map(|one| (one.id.to_string(), one.count)));
            };
            for (fingerprint, pause, is_write_due) in steps {
                second += pause;
                *given.entry(refuse(&mut open, fingerprint, 20, second).to_string()).or_default() += 1;
                if is_write_due {
                    write(&mut open, second);
                    prop_assert!(open.0.len() <= MAX_OPEN + 1);
                }
            }
            write(&mut open, second);
            prop_assert_eq!(given, written);
        }
    }
}
