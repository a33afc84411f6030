//! Counts and prints what the study found.

use super::{Label, Trace};

#[derive(Debug)]
pub struct Tally {
    statements: usize,
    pub over: usize,
    pub refused_first: usize,
    /// Of those, the ones for which plans and trials together read fewer rows than the limit.
    refused_within_limit: usize,
    pub refused_second: usize,
    between: usize,
    between_refused: usize,
    pub under: usize,
    pub under_refused: usize,
    pub advised: usize,
    pub cured: usize,
}

impl Tally {
    pub fn of(traces: &[Trace]) -> Self {
        let count = |label, test: fn(&Trace) -> bool| {
            traces.iter().filter(|trace| trace.truth.label == label && test(trace)).count()
        };
        Self {
            statements: traces.len(),
            over: count(Label::Over, |_| true),
            refused_first: count(Label::Over, |trace| trace.refusals[0].is_some()),
            refused_within_limit: count(Label::Over, |trace| {
                trace.refusals[0].is_some() && trace.first_reads < trace.truth.limit
            }),
            refused_second: count(Label::Over, |trace| trace.refusals[1].is_some()),
            between: count(Label::Between, |_| true),
            between_refused: count(Label::Between, is_refused),
            under: count(Label::Under, |_| true),
            under_refused: count(Label::Under, is_refused),
            advised: traces.iter().filter(|trace| trace.is_cured.is_some()).count(),
            cured: traces.iter().filter(|trace| trace.is_cured == Some(true)).count(),
        }
    }

    fn print(&self, topic: &str) {
        let Self { statements, over, refused_first, refused_within_limit, refused_second, .. } = self;
        let Self { between, between_refused, under, under_refused, advised, cured, .. } = self;
        println!(
            "| {topic} | {statements} | {over} | {refused_first} ({refused_within_limit}) | {refused_second} \
             | {between_refused} of {between} | {under_refused} of {under} | {cured} of {advised} |"
        );
    }
}

fn is_refused(trace: &Trace) -> bool {
    trace.refusals.iter().any(Option::is_some)
}

pub fn print(traces: &[Trace]) {
    for trace in traces {
        let fault = match trace.truth.label {
            Label::Over if trace.refusals[1].is_none() => "ran twice",
            Label::Over if trace.refusals[0].is_none() => "ran once",
            Label::Under if is_refused(trace) => "refused although cheap",
            _ if trace.is_cured == Some(false) => "not cured",
            Label::Between if is_refused(trace) => "refused in between",
            _ => continue,
        };
        let (examined, sorted, sql) = (trace.truth.examined, trace.truth.sorted, &trace.statement.sql);
        let first = trace.first_reads;
        println!("{fault} ({examined} rows examined, {sorted} sorted; {first} in its first attempt): {sql}");
        trace.refusals.iter().flatten().take(1).for_each(|message| println!("    {message}"));
    }
    println!(
        "\n| Topic | Statements | Over a limit | Refused at once (having read less than the limit) \
         | Refused the second time | In between, refused | Under a tenth, refused | Cured by the advice |\n{}|",
        "| --- ".repeat(8)
    );
    for topic in traces.chunk_by(|a, b| a.statement.topic == b.statement.topic) {
        Tally::of(topic).print(&topic[0].statement.topic);
    }
    let all = Tally::of(traces);
    all.print("all");
    for (at, limit) in ["max_unindexed_rows", "max_select_rows"].iter().enumerate() {
        let refused =
            |label| traces.iter().filter(|t| t.truth.label == label && t.truth.is_too_big[at]).count();
        let [over, between, under] = [Label::Over, Label::Between, Label::Under].map(refused);
        println!(
            "max_join_size = {limit} refuses {over} of {} over a limit, {between} of {} in between, and {under} of {} \
             under a tenth",
            all.over, all.between, all.under
        );
    }
}
