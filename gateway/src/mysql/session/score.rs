//! What would become of a statement, on any route. Nothing runs.

use fairgate_config::Mode;
use fairgate_scorer::Verdict;

use super::Session;
use super::prejudge::Subject;
use super::routing::{failed, several_statements};
use crate::admission::ruling::{Basis, Decision};
use crate::admission::shape::exact_key;
use crate::error;
use crate::mysql::Stop;
use crate::route::Claim;

pub struct Score {
    pub verdict: Verdict,
    /// `pass`, `job`, `throttle` or `refuse`.
    pub word: &'static str,
    pub code: Option<u16>,
    pub fingerprint: u64,
    /// The server's, in JSON. It holds the statement's literals.
    pub plan: Option<String>,
}

impl Session {
    pub(super) async fn score(&mut self, text: &[u8]) -> Result<Score, Stop> {
        let database = self.context.database.clone();
        let subject = Subject { text, syntax: self.syntax, database: database.as_ref() };
        let (shape, mut plan) = (self.shape_of(text).await, None);
        let (mut verdict, decision, size) = match self.claim_of(&shape).await? {
            Some((schema, Claim::Kv(program))) => {
                let verdict = self.assess_kv(text, &shape, schema, program).await?;
                let decision = Decision::of(&verdict, shape.fingerprint, Basis::Estimate);
                (verdict, decision, Ok(()))
            }
            #[cfg(feature = "logs")]
            Some((schema, Claim::Logs { .. })) => {
                let verdict = Box::pin(self.assess_logs(text, &shape, schema)).await?;
                let decision = Decision::Pass(verdict.predicted);
                (verdict, decision, Ok(()))
            }
            Some((_, Claim::Refused(refusal))) => return Err(failed(refusal.clone())),
            Some(_) => return Err(failed(several_statements())),
            None => {
                let catalog = self.fresh_catalog().await;
                let (verdict, decision);
                (verdict, decision, plan) = self.assess(&shape, subject, &catalog).await?;
                (verdict, decision, self.check_size(&shape.growth, &catalog))
            }
        };
        let limits = &self.tenant.limits;
        let runaway = shape.runaways.load_full().and_then(|runaways| {
            runaways.refusal(&shape, || exact_key(text.trim_ascii(), 0), limits, self.now)
        });
        let decision = runaway.map_or(decision, Decision::Refuse);
        let (decision, mode) = match (self.check_rule(&shape), size, decision) {
            (Err(denial), _, _) => (Decision::Refuse(denial), Mode::Enforce),
            (_, Err(refusal), _) => (Decision::Refuse(refusal), limits.size_mode),
            (Ok(true), _, Decision::Refuse(_)) => {
                verdict.reasons.push("the DBA allows this fingerprint".to_owned());
                (Decision::Pass(verdict.predicted), Mode::Enforce)
            }
            (_, _, decision) => (decision, limits.prejudge_mode),
        };
        let (word, code) = match decision {
            Decision::Pass(_) => ("pass", None),
            Decision::Job => ("job", None),
            Decision::Refuse(refusal) => {
                if verdict.score >= 60 || *refusal.code == error::DENIED {
                    verdict.reasons.push(refusal.message);
                }
                if !matches!(mode, Mode::Enforce | Mode::Throttle) {
                    verdict
                        .reasons
                        .push("that is not enforced for this tenant now, so it would run".to_owned());
                }
                (if mode == Mode::Throttle { "throttle" } else { "refuse" }, Some(refusal.code.number))
            }
        };
        Ok(Score { verdict, word, code, fingerprint: shape.fingerprint, plan })
    }
}
