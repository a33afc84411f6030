//! Runs workloads through each peer in turn, and prints the medians and their ratios.

use std::thread;
use std::time::Duration;

use fairgate_tests::Login;

use crate::rig::{Peer, Rig};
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
    let names: Vec<_> = rig.peers.iter().map(|peer| &peer.name).collect();
    let mut header = vec!["Workload".to_owned()];
    for measure in [format!("{unit}s/s"), format!("CPU µs/{unit}")] {
        header.extend(names.iter().map(|name| format!("{name} {measure}")));
        header.extend(names[1..].iter().map(|name| format!("ratio to {name}")));
    }
    let wanted = workloads.into_iter().filter(|workload| settings.wants_row(&workload.label));
    let row = |workload: Workload<Run>| {
        let medians = measure(&rig.peers, settings, &workload);
        let rates = cells(medians.iter().map(|sample| sample.per_second).collect(), 0);
        let costs = cells(medians.iter().map(|sample| sample.cpu_micros).collect(), 1);
        [vec![workload.label], rates, costs].concat()
    };
    table::print(&header, &wanted.map(row).collect::<Vec<_>>());
}

/// The peers alternate, and each round starts with another, so that drift in the machine favours none.
fn measure(
    peers: &[Peer],
    settings: &Settings,
    workload: &Workload<impl Fn(&Login, u64) -> Work>,
) -> Vec<Sample> {
    const WARM_UP_SECONDS: u64 = 1;
    for peer in peers {
        (workload.run)(&peer.login, WARM_UP_SECONDS);
    }
    let mut samples = vec![Vec::new(); peers.len()];
    for round in 0..settings.rounds as usize {
        for (index, peer) in peers.iter().enumerate().cycle().skip(round).take(peers.len()) {
            let sample = Sample::take(|| peer.cpu_time(), || (workload.run)(&peer.login, settings.seconds));
            eprintln!(
                "{}, {}: {:.0}/s, {:.1} µs",
                workload.label, peer.name, sample.per_second, sample.cpu_micros
            );
            samples[index].push(sample);
        }
    }
    samples.iter().map(|samples| Sample::median(samples)).collect()
}

/// The values, and then the first one's ratio to each of the others.
fn cells(values: Vec<f64>, decimals: usize) -> Vec<String> {
    let ratio = |other: &f64| if *other > 0.0 { format!("{:.2}x", values[0] / other) } else { "-".into() };
    values.iter().map(|value| format!("{value:.decimals$}")).chain(values[1..].iter().map(ratio)).collect()
}
