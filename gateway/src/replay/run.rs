//! One replay: reads logs, has the gateway judge what they hold, and adds up the answers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::Read;

use anyhow::ensure;
use fairgate_config::Mode;

use super::bans::{self, Charge};
use super::fold::{Fold, Group};
use super::log::{Event, Reader, Run, Statement};
use super::messages::{Fate, Judgement, MAX_SHAPES, ReplayBatch, ReplayScope, ReplayTerms};
use super::owners::Owners;
use super::report::{self, Finding, Report, Section};
use crate::mysql::session::probe::OWN_MARK;

/// A batch takes no more shapes once it holds this much SQL.
const BATCH_BYTES: usize = 256 << 10;
const MAX_FINDINGS: usize = 20_000;
const MAX_SLOW_RUNS: usize = 1_000_000;
const MAX_LISTED_BANS: usize = 20;
/// Of a statement that only a ban names.
const OUTLINE_BYTES: usize = 160;

/// Sends a batch to the gateway, which answers for its first shapes.
type Ask<'a> = &'a dyn Fn(&ReplayBatch) -> anyhow::Result<Vec<Judgement>>;

pub struct Replay<'a> {
    reader: Reader,
    tally: Tally<'a>,
}

struct Tally<'a> {
    ask: Ask<'a>,
    scope: ReplayScope,
    owners: Owners,
    fold: Fold,
    /// By their groups' places in the fold.
    slow_runs: HashMap<usize, Vec<Run>>,
    slow_run_count: usize,
    /// The rest are by owner.
    sections: HashMap<usize, Section>,
    findings: HashMap<(usize, u64, Fate), Finding>,
    charges: HashMap<usize, Vec<Charge>>,
    /// By fingerprint.
    outlines: HashMap<String, String>,
    report: Report,
}

impl<'a> Replay<'a> {
    pub fn new(scope: ReplayScope, terms: ReplayTerms, ask: Ask<'a>) -> Self {
        let syntax = terms.dialect.into();
        let tally = Tally {
            ask,
            scope,
            owners: Owners::new(terms),
            fold: Fold::new(syntax),
            slow_runs: HashMap::new(),
            slow_run_count: 0,
            sections: HashMap::new(),
            findings: HashMap::new(),
            charges: HashMap::new(),
            outlines: HashMap::new(),
            report: Report { version: report::VERSION, ..Report::default() },
        };
        Self { reader: Reader::new(syntax), tally }
    }

    pub fn read(&mut self, log: impl Read) -> anyhow::Result<()> {
        let tally = &mut self.tally;
        self.reader.read(log, &mut |event| {
            match event {
                Event::Statement(statement) if statement.sql.starts_with(OWN_MARK) => {}
                Event::Statement(statement) => return tally.add(statement),
                Event::CutOff => tally.report.skipped.cut_off += 1,
                Event::TooLong => tally.report.skipped.too_long += 1,
            }
            Ok(())
        })
    }

    pub fn finish(mut self) -> anyhow::Result<Report> {
        self.tally.settle()?;
        let Tally { owners, mut sections, findings, mut charges, outlines, mut report, .. } = self.tally;
        for ((owner, ..), finding) in findings {
            sections.entry(owner).or_default().findings.push(finding);
        }
        for (index, mut section) in sections {
            let owner = &owners.all[index];
            (section.name, section.plan) = (owner.name.clone(), owner.terms.plan.clone());
            section.findings.sort_by_cached_key(Finding::rank);
            for mut ban in bans::find(charges.remove(&index).unwrap_or_default(), &owner.terms.limits) {
                section.ban_count += 1;
                if section.bans.len() < MAX_LISTED_BANS {
                    ban.statement = outlines.get(&ban.fingerprint).cloned();
                    section.bans.push(ban);
                }
            }
            if owner.is_tenant { &mut report.tenants } else { &mut report.accounts }.push(section);
        }
        report.tenants.sort_by_cached_key(Section::rank);
        report.accounts.sort_by_cached_key(Section::rank);
        Ok(report)
    }
}

impl Tally<'_> {
    fn add(&mut self, statement: Statement<'_>) -> anyhow::Result<()> {
        self.report.statements += 1;
        let Some(index) = self.owners.find(statement.user, statement.database) else {
            self.report.skipped.unattributed += 1;
            return Ok(());
        };
        let owner = &self.owners.all[index];
        if self.scope.tenant.as_ref().is_some_and(|name| !owner.is_tenant || *name != owner.name) {
            return Ok(());
        }
        let database = statement.database.or(owner.only_database.as_deref());
        let group = self.fold.add(index, &Statement { database, ..statement });
        let limits = &owner.terms.limits;
        match statement
            .run
            .filter(|run| run.work > limits.slow_threshold && limits.slow_quota_mode != Mode::Off)
        {
            Some(_) if self.slow_run_count == MAX_SLOW_RUNS => self.report.skipped.slow_runs += 1,
            Some(run) => {
                self.slow_runs.entry(group).or_default().push(run);
                self.slow_run_count += 1;
            }
            None => {}
        }
        if self.fold.is_full() { self.settle() } else { Ok(()) }
    }

    /// Has everything in the fold judged, and empties it.
    fn settle(&mut self) -> anyhow::Result<()> {
        let mut groups: Vec<_> = self.fold.take().into_iter().enumerate().collect();
        // Neighbours share a catalog and a connection.
        groups.sort_by_cached_key(|(_, group)| {
            (group.owner, group.shape.database.clone(), group.shape.user.clone())
        });
        let mut groups = groups.into_iter().peekable();
        while let Some(index) = groups.peek().map(|(_, group)| group.owner) {
            let owner = &self.owners.all[index];
            let scope =
                ReplayScope { tenant: owner.is_tenant.then(|| owner.name.clone()), ..self.scope.clone() };
            let (mut batch, mut members, mut bytes) =
                (ReplayBatch { scope, shapes: Vec::new() }, Vec::new(), 0);
            while members.len() < MAX_SHAPES
                && bytes < BATCH_BYTES
                && let Some((place, mut group)) = groups.next_if(|(_, group)| group.owner == index)
            {
                bytes += group.shape.bytes();
                batch.shapes.push(std::mem::take(&mut group.shape));
                members.push((place, group));
            }
            let mut members = members.into_iter();
            while !batch.shapes.is_empty() {
                let judgements = (self.ask)(&batch)?;
                ensure!(
                    (1..=batch.shapes.len()).contains(&judgements.len()),
                    "the gateway is of another version"
                );
                batch.shapes.drain(..judgements.len());
                for (judgement, (place, group)) in judgements.into_iter().zip(&mut members) {
                    self.charge(place, &group, &judgement);
                    self.record(group, judgement);
                }
            }
        }
        Ok(())
    }

    /// Keeps the group's slow runs for layer 3, but for those that layer 1 would have refused.
    fn charge(&mut self, place: usize, group: &Group, judgement: &Judgement) {
        let mut runs = self.slow_runs.remove(&place).unwrap_or_default();
        self.slow_run_count -= runs.len();
        let passing_rows = judgement.limit.filter(|_| judgement.depends_on_values);
        runs.retain(|run| {
            let would_run = judgement.outcome != Fate::Refused || Some(run.rows_examined) <= passing_rows;
            would_run && !judgement.is_uncharged
        });
        self.slow_run_count += runs.len();
        let fingerprint = group.fingerprint;
        if !runs.is_empty() && self.outlines.len() < MAX_FINDINGS {
            let outline = &group.text[..group.text.floor_char_boundary(OUTLINE_BYTES)];
            self.outlines.insert(format!("{fingerprint:016x}"), outline.into());
        }
        let charges = runs.into_iter().map(|Run { ended, work, .. }| Charge { ended, work, fingerprint });
        self.charges.entry(group.owner).or_default().extend(charges);
    }

    fn record(&mut self, group: Group, judgement: Judgement) {
        let section = self.sections.entry(group.owner).or_default();
        section.statements += group.count;
        *section.outcomes.entry(judgement.outcome).or_default() += group.count;
        if let Some(doubt) = judgement.no_plan.filter(|_| judgement.outcome != Fate::Unjudged) {
            *section.no_plan.entry(doubt).or_default() += group.count;
        }
        if matches!(judgement.outcome, Fate::Passed | Fate::Unjudged) {
            return;
        }
        let is_full = self.findings.len() == MAX_FINDINGS;
        match self.findings.entry((group.owner, group.fingerprint, judgement.outcome)) {
            Entry::Occupied(known) => known.into_mut().absorb(Finding::of(group, judgement)),
            Entry::Vacant(_) if is_full => self.report.skipped.unlisted += group.count,
            Entry::Vacant(new) => _ = new.insert(Finding::of(group, judgement)),
        }
    }
}
