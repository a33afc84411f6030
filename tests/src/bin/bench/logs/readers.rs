//! Clients that send log queries one after another while something else is measured.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use fairgate_tests::wire::Result;

use super::stage::Stage;

const CLIENTS: u64 = 8;

/// Stops the readers even if the measurement panics.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// The outcomes of the readers' queries, and the result of `measure`. They start a second before it, with caches off.
pub fn beside<T>(stage: &Stage, sql: fn(u64) -> String, measure: impl FnOnce() -> T) -> (Vec<Result<()>>, T) {
    let has_ended = &AtomicBool::new(false);
    thread::scope(|scope| {
        let ending = Ending(has_ended);
        let read = |number| {
            let mut client = stage.connect(false);
            let turns = (number..).take_while(|_| !has_ended.load(Relaxed));
            scope.spawn(move || turns.map(|turn| client.query(sql(turn)).map(drop)).collect::<Vec<_>>())
        };
        let readers: Vec<_> = (0..CLIENTS).map(read).collect();
        thread::sleep(Duration::from_secs(1));
        let result = measure();
        drop(ending);
        (readers.into_iter().flat_map(|reader| reader.join().expect("a reader ends well")).collect(), result)
    })
}

/// Such as `998 of 1000`. The first error goes to standard error.
pub fn successes(outcomes: &[Result<()>]) -> String {
    if let Some(error) = outcomes.iter().find_map(|outcome| outcome.as_ref().err()) {
        eprintln!("the first failure: {error:?}");
    }
    format!("{} of {}", outcomes.iter().flatten().count(), outcomes.len())
}
