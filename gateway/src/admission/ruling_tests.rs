use super::*;

const WORK: Duration = Duration::from_millis(200);

fn pass(rows_examined: u64) -> Verdict {
    Verdict {
        score: 60,
        outcome: Outcome::Pass,
        rows_examined,
        rows_sorted: 0,
        reasons: Vec::new(),
        advice: None,
        value_dependent: true,
        is_doubtful: false,
        predicted: WORK,
    }
}

fn refusal() -> Verdict {
    let breach =
        Breach { limit: BrokenLimit::SelectRows, allowed: 1, found: 2, table: None, hint: String::new() };
    Verdict { score: 50, outcome: Outcome::Refuse(breach), ..pass(2) }
}

#[test]
fn a_sure_refusal_is_appealed_soon_and_then_seldom() {
    let (mut rulings, start) = (Rulings::default(), Instant::now());
    let hearings = [0, 2, 3, 4, 33]
        .map(|second| rulings.hearing(&refusal(), false, start + Duration::from_secs(second)));
    assert_eq!(hearings, [Hearing::None, Hearing::None, Hearing::Full, Hearing::None, Hearing::Full]);
}

#[test]
fn a_dear_trial_that_passes_waives_the_next_until_a_run_is_refused() {
    let (mut rulings, now) = (Rulings::default(), Instant::now());
    let doubtful = |rows| Verdict { is_doubtful: true, ..pass(rows) };
    assert_eq!(rulings.hearing(&doubtful(100), false, now), Hearing::Short);
    rulings.record_trial(&doubtful(100), Some(&pass(100)), WORK, now);
    assert_eq!(
        [200, 201].map(|rows| rulings.hearing(&doubtful(rows), true, now)),
        [Hearing::Waived, Hearing::Full]
    );
    rulings.record(&refusal(), 0, 1, Basis::Measurement, now);
    assert_eq!(rulings.hearing(&doubtful(100), true, now), Hearing::Full);
}

#[test]
fn four_dear_runs_stand_for_other_values_until_a_second_chance_is_cheap() {
    let (mut rulings, now) = (Rulings::default(), Instant::now());
    for exact in 0..4 {
        assert!(rulings.presume(0, now).is_none());
        rulings.record(&refusal(), 0, exact, Basis::Measurement, now);
    }
    let later = now + SHORTEST_REST;
    assert_eq!([now, later, later].map(|at| rulings.presume(0, at).is_some()), [true, false, true]);
    rulings.record(&pass(1), 0, 4, Basis::Measurement, later);
    assert!(rulings.presume(0, later).is_none());
}

#[test]
fn a_refusal_keeps_its_predicted_time_and_outlasts_a_pass_of_other_values() {
    let (mut rulings, now) = (Rulings::default(), Instant::now());
    rulings.record(&refusal(), 0, 1, Basis::Measurement, now);
    rulings.record(&Verdict { value_dependent: false, ..pass(1) }, 0, 2, Basis::Measurement, now);
    let finding = rulings.find(|| 1, now).unwrap();
    assert!(matches!(finding.decision, Decision::Refuse(_)));
    assert_eq!(finding.predicted, WORK);
}
