//! Runs workloads through each peer in turn, and prints the medians and their ratios.

use std::thread;
use std::time::Duration;

use fairgate_tests::Login;

use crate::rig::Rig;
use crate::settings::Settings;
use crate::table::{self, median};

/// What a workload got done.
pub struct Work {
    pub operations: f64,
    pub seconds: f64,
}

impl Work {
    /// Runs each worker on a thread of its own. Together they took as long as the slowest.
    pub fn in_parallel<T: Send>(
        workers: impl IntoIterator<Item = T>,
        run: impl Fn(T) -> Self + Sync,
    ) -> Self {
        thread::scope(|scope| {
            let threads: Vec<_> = workers.into_iter().map(|worker| scope.spawn(|| run(worker))).collect();
            let parts = threads.into_iter().map(|thread| thread.join().expect("every worker succeeds"));
            let add = |a: Self, b: Self| Self {
                operations: a.operations + b.operations,
                seconds: a.seconds.max(b.seconds),
            };
            parts.reduce(add).expect("at least one worker")
        })
    }
}

/// One row of the table.
pub struct Workload<Run> {
    pub label: String,
    /// Loads the server through a login for some seconds.
    pub run: Run,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub per_second: f64,
    pub cpu_micros: f64,
}

impl Sample {
    /// `cpu_time` reads the proxy's CPU clock.
    pub fn take(cpu_time: impl Fn() -> Duration, run: impl FnOnce() -> Work) -> Self {
        let before = cpu_time();
        let Work { operations, seconds } = run();
        let cpu_micros = (cpu_time() - before).as_secs_f64() * 1e6 / operations;
        Self { per_second: operations / seconds, cpu_micros }
    }

    pub fn median(samples: &[Self]) -> Self {
        Self {
            per_second: median(samples.iter().map(|sample| sample.per_second)),
            cpu_micros: median(samples.iter().map(|sample| sample.cpu_micros)),
        }
    }
}

/// `unit` names one operation, such as "statement".
pub fn compare<Run: Fn(&Login, u64) -> Work>(
    rig: &Rig,
    settings: &Settings,
    unit: &str,
    workloads: impl IntoIterator<Item = Workload<Run>>,
) {
    const WARM_UP_SECONDS: u64 = 1;
    let names: Vec<_> = rig.peers.iter().map(|peer| peer.name.as_str()).collect();
    let wanted = workloads.into_iter().filter(|workload| settings.wants_row(&workload.label));
    let measure = |Workload { label, run }: Workload<Run>| {
        for peer in &rig.peers {
            run(&peer.login, WARM_UP_SECONDS);
        }
        let medians = take_turns(&label, &names, settings, |index| {
            let peer = &rig.peers[index];
            Sample::take(|| peer.cpu_time(), || run(&peer.login, settings.seconds))
        });
        (label, medians)
    };
    print_samples(unit, &names, wanted.map(measure).collect());
}

/// The peers alternate, and each round starts with another, so that drift in the machine favours none.
pub fn take_turns(
    label: &str,
    names: &[&str],
    settings: &Settings,
    mut take: impl FnMut(usize) -> Sample,
) -> Vec<Sample> {
    let mut samples = vec![Vec::new(); names.len()];
    for round in 0..settings.rounds as usize {
        for (index, name) in names.iter().enumerate().cycle().skip(round).take(names.len()) {
            let sample = take(index);
            eprintln!("{label}, {name}: {:.0}/s, {:.1} µs", sample.per_second, sample.cpu_micros);
            samples[index].push(sample);
        }
    }
    samples.iter().map(|samples| Sample::median(samples)).collect()
}

/// A row may lack the last peers.
pub fn print_samples(unit: &str, names: &[&str], rows: Vec<(String, Vec<Sample>)>) {
    let mut header = vec!["Workload".to_owned()];
    for measure in [format!("{unit}s/s"), format!("CPU µs/{unit}")] {
        header.extend(names.iter().map(|name| format!("{name} {measure}")));
        header.extend(names[1..].iter().map(|name| format!("ratio to {name}")));
    }
    let row = |(label, medians): (String, Vec<Sample>)| {
        let values =
            |of: fn(&Sample) -> f64| (0..names.len()).map(|peer| medians.get(peer).map(of)).collect();
        [
            vec![label],
            cells(values(|sample| sample.per_second), 0),
            cells(values(|sample| sample.cpu_micros), 1),
        ]
        .concat()
    };
    table::print(&header, &rows.into_iter().map(row).collect::<Vec<_>>());
}

/// The values, and then the first one's ratio to each of the others.
fn cells(values: Vec<Option<f64>>, decimals: usize) -> Vec<String> {
    let ratio =
        |other: &Option<f64>| Some(format!("{:.2}x", values[0]? / other.filter(|other| *other > 0.0)?));
    let shown = values.iter().map(|value| value.map(|value| format!("{value:.decimals$}")));
    shown.chain(values[1..].iter().map(ratio)).map(|cell| cell.unwrap_or("-".into())).collect()
}
