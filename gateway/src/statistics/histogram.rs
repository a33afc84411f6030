//! Percentiles to within an eighth in 216 bytes. A general histogram takes kilobytes, and there is one for every
//! fingerprint of every tenant.

use std::time::Duration;

const STEPS_AN_OCTAVE: u32 = 4;
/// The buckets run from 2^4 microseconds to 2^31, about 36 minutes.
const FIRST_OCTAVE: u32 = 4;
const BUCKETS: usize = 27 * STEPS_AN_OCTAVE as usize;

#[derive(Debug, Clone)]
pub struct Histogram([u16; BUCKETS]);

impl Default for Histogram {
    fn default() -> Self {
        Self([0; BUCKETS])
    }
}

impl Histogram {
    /// A full bucket halves them all, so a busy statement's percentiles follow its recent calls.
    pub fn add(&mut self, time: Duration) {
        let micros = time.as_micros().clamp(1 << FIRST_OCTAVE, (1 << 31) - 1) as u32;
        let octave = micros.ilog2();
        let step = (micros >> (octave - STEPS_AN_OCTAVE.ilog2())) % STEPS_AN_OCTAVE;
        let bucket = ((octave - FIRST_OCTAVE) * STEPS_AN_OCTAVE + step) as usize;
        if self.0[bucket] == u16::MAX {
            self.0.iter_mut().for_each(|count| *count /= 2);
        }
        self.0[bucket] += 1;
    }

    /// The middle of the bucket that holds it.
    pub fn percentile(&self, percent: u32) -> Option<Duration> {
        let total: u32 = self.0.iter().copied().map(u32::from).sum();
        let (rank, mut seen) = ((total * percent).div_ceil(100).max(1), 0);
        let bucket = self.0.iter().position(|count| {
            seen += u32::from(*count);
            seen >= rank
        })? as u32;
        let width = (1_u64 << (bucket / STEPS_AN_OCTAVE + FIRST_OCTAVE)) / u64::from(STEPS_AN_OCTAVE);
        Some(Duration::from_micros(width * u64::from(STEPS_AN_OCTAVE + bucket % STEPS_AN_OCTAVE) + width / 2))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_percentile_is_within_an_eighth(mut times in prop::collection::vec(16..2_000_000_000_u64, 1..200), percent in 1..=100_u32) {
            let mut histogram = Histogram::default();
            times.iter().for_each(|time| histogram.add(Duration::from_micros(*time)));
            times.sort_unstable();
            let exact = times[(times.len() * percent as usize).div_ceil(100) - 1];
            let found = histogram.percentile(percent).unwrap().as_micros() as u64;
            prop_assert!(found.abs_diff(exact) <= exact / 8, "{found} for {exact}");
        }
    }

    #[test]
    fn it_keeps_its_proportions_past_a_full_bucket() {
        let mut histogram = Histogram::default();
        (0..1_000_000).for_each(|n| histogram.add(Duration::from_millis(if n % 50 == 0 { 900 } else { 1 })));
        assert_eq!(
            [95, 99].map(|percent| histogram.percentile(percent).unwrap().as_millis() > 800),
            [false, true]
        );
    }
}
