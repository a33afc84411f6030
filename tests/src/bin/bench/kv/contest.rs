//! Lets servers take turns at a workload.

use std::thread::sleep;
use std::time::Duration;

use fairgate_tests::Process;

use crate::compare::{Sample, Work, take_turns};
use crate::settings::Settings;

const WARM_UP: Duration = Duration::from_millis(300);

/// `run` loads the server of an index for about some time.
pub fn contest(
    label: &str,
    servers: &[(&str, &Process)],
    settings: &Settings,
    mut run: impl FnMut(usize, Duration) -> Work,
) -> Vec<Sample> {
    let mut turn = |index: usize, time| {
        let process = servers[index].1;
        Sample::take(|| process.cpu_time(), || (run(index, time), settle(process)).0)
    };
    for index in 0..servers.len() {
        turn(index, WARM_UP);
    }
    let names: Vec<_> = servers.iter().map(|(name, _)| *name).collect();
    take_turns(label, &names, settings, |index| turn(index, Duration::from_secs(settings.seconds)))
}

/// Waits for the work that a server put off, which must count as its own and not slow the next one.
pub fn settle(process: &Process) {
    const STEP: Duration = Duration::from_millis(50);
    for _ in 0..200 {
        let before = process.cpu_time();
        sleep(STEP);
        if process.cpu_time() - before < STEP / 3 {
            return;
        }
    }
}
