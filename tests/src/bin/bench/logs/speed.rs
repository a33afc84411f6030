//! `logs`: queries, ingest and disk beside ClickHouse and DuckDB, which run one after the other on the same file.
//!
//! A round runs each query once, whatever `BENCH_SECONDS` says. Round 0 warms up: it is checked but not counted.

use std::path::Path;
use std::time::Instant;

use fairgate_tests::Scratch;

use super::peers;
use super::queries::{CLASSES, Class};
use super::stage::{Stage, USUAL_ROWS, generate};
use crate::settings::Settings;
use crate::table::{self, median};

pub struct Step {
    pub class: &'static Class,
    round: u64,
    label: &'static str,
    pub sql: String,
}

pub struct Report {
    pub name: String,
    pub ingest_seconds: f64,
    pub disk_bytes: u64,
    /// For each step, its milliseconds and its rows, with their values joined by `|`.
    pub answers: Vec<(f64, Vec<String>)>,
}

pub fn run(settings: &Settings) {
    let mut peers = settings.peers(&peers::NAMES.join(","));
    peers.retain(|name| name != "none" && name != "fairgate");
    for name in &peers {
        assert!(peers::NAMES.contains(&name.as_str()), "BENCH_PEERS: {name} is none of {:?}", peers::NAMES);
    }
    let mut steps = Vec::new();
    for (class, round) in CLASSES.iter().flat_map(|class| (0..=settings.rounds).map(move |n| (class, n))) {
        steps.extend((class.queries)(round).into_iter().map(|(label, sql)| Step {
            class,
            round,
            label,
            sql,
        }));
    }
    let mut sizes = [USUAL_ROWS, 10 * USUAL_ROWS].map(|rows| settings.count(rows)).to_vec();
    sizes.dedup();
    for rows in sizes {
        let scratch = Scratch::create();
        let file = generate(&scratch, rows);
        let mut reports = vec![measure(&file, rows, &steps)];
        for name in &peers {
            eprintln!("{name}: loading and querying");
            reports.push(peers::measure(name, &file, &steps));
        }
        print(rows, &steps, &reports);
        check(&steps, &reports);
    }
}

fn measure(file: &Path, rows: u64, steps: &[Step]) -> Report {
    let stage = Stage::load(file, rows);
    let mut clients = [false, true].map(|is_cached| stage.connect(is_cached));
    let answer = |step: &Step| {
        let started = Instant::now();
        let answer = clients[usize::from(step.class.is_cached)].run(&step.sql);
        (started.elapsed().as_secs_f64() * 1e3, answer.lines())
    };
    let answers = steps.iter().map(answer).collect();
    Report {
        name: "fairgate".into(),
        ingest_seconds: stage.ingest_seconds,
        disk_bytes: stage.disk_bytes(),
        answers,
    }
}

fn print(rows: u64, steps: &[Step], reports: &[Report]) {
    let mut lines = Vec::new();
    let mut line =
        |label: String, figure: &dyn Fn(&Report) -> f64, ratio: fn(f64, f64) -> f64, target: &str| {
            let figures: Vec<_> = reports.iter().map(figure).collect();
            let ratios = figures[1..].iter().map(|theirs| format!("{:.2}x", ratio(figures[0], *theirs)));
            let cells =
                figures.iter().map(|figure| format!("{figure:.*}", if *figure < 100.0 { 2 } else { 0 }));
            lines.push([label].into_iter().chain(cells).chain(ratios).chain([target.into()]).collect());
        };
    let (speed, quotient) = (|ours, theirs| theirs / ours, |ours, theirs| ours / theirs);
    for class in &CLASSES {
        let millis = |report: &Report, label| {
            let answers = steps.iter().zip(&report.answers);
            median(
                answers.filter(|(step, _)| step.label == label && step.round > 0).map(|(_, answer)| answer.0),
            )
        };
        let labels: Vec<_> = (class.queries)(0).into_iter().map(|(label, _)| label).collect();
        for label in &labels {
            line(format!("{label}, ms"), &|report| millis(report, *label), speed, "");
        }
        let target = format!("at least {}x", class.target);
        let product = |report: &Report| labels.iter().map(|label| millis(report, *label)).product::<f64>();
        let mean = |report: &Report| product(report).powf(1.0 / labels.len() as f64);
        line(format!("**{}**, geometric mean", class.name), &mean, speed, &target);
        if class.is_cached {
            let sum = |report: &Report| labels.iter().map(|label| millis(report, *label)).sum();
            line("**A whole refresh**, ms".into(), &sum, speed, &target);
        }
    }
    line("**Ingest**, rows/s".into(), &|report| rows as f64 / report.ingest_seconds, quotient, "at least 1x");
    line("**Disk**, MB".into(), &|report| report.disk_bytes as f64 / 1e6, quotient, "at most 1.5x");

    let mut header = vec![format!("{rows} rows")];
    header.extend(reports.iter().map(|report| report.name.clone()));
    header.extend(reports[1..].iter().map(|report| format!("Ratio to {}", report.name)));
    header.push("Target, to clickhouse".into());
    table::print(&header, &lines);
    println!();
}

fn check(steps: &[Step], reports: &[Report]) {
    let mut differences = 0;
    for peer in &reports[1..] {
        for (step, ((_, ours), (_, theirs))) in steps.iter().zip(reports[0].answers.iter().zip(&peer.answers))
        {
            let mut pairs = (0..ours.len().max(theirs.len())).map(|row| (ours.get(row), theirs.get(row)));
            if let Some((ours, theirs)) = pairs.find(|(a, b)| !a.zip(*b).is_some_and(|(a, b)| is_same(a, b)))
            {
                eprintln!("{}\n  fairgate: {ours:?}\n  {}: {theirs:?}", step.sql, peer.name);
                differences += 1;
            }
        }
    }
    assert_eq!(differences, 0, "answers differ, so the figures do not count");
}

/// Engines print times with different numbers of decimals, and MySQL's averages have only four.
fn is_same(ours: &str, theirs: &str) -> bool {
    let is_close = |a: &str, b: &str| matches!((a.parse::<f64>(), b.parse::<f64>()), (Ok(a), Ok(b)) if (a - b).abs() < 1e-4);
    let is_same_value = |(a, b): (&str, &str)| match a.rsplit_once(':').zip(b.rsplit_once(':')) {
        _ if a == b => true,
        Some(((a, a_seconds), (b, b_seconds))) => a == b && is_close(a_seconds, b_seconds),
        None => is_close(a, b),
    };
    ours.split('|').count() == theirs.split('|').count()
        && ours.split('|').zip(theirs.split('|')).all(is_same_value)
}
