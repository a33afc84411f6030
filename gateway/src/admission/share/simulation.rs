//! The scheduler in front of a simulated server, whose cores its statements share equally. A seed decides every
//! cost and every pause.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Seconds;
use super::cost::Cost;
use super::request::{Admission, Class, Precedence, Request};
use super::scheduler::{Key, Scheduler, Tenant};

/// One tenant's clients, each of which sends a statement, waits for the answer, and thinks.
#[derive(Clone, Copy)]
struct Load {
    clients: usize,
    cost: Seconds,
    thinks: Seconds,
    weight: u32,
    active: (Seconds, Seconds),
}

const BUSY: Load = Load { clients: 16, cost: 0.0002, thinks: 0.00001, weight: 10, active: (0.0, f64::MAX) };
const LIGHT: Load = Load { clients: 8, thinks: 0.0053, ..BUSY };
const FLOOD: Load = Load { clients: 128, cost: 0.0001, ..BUSY };
const HOG: Load = Load { clients: 64, cost: 0.01, ..BUSY };

struct Answer {
    at: Seconds,
    latency: Seconds,
    work: Seconds,
}

struct Outcome {
    /// By tenant.
    answers: Vec<Vec<Answer>>,
    visits_per_statement: f64,
}

impl Outcome {
    fn between(&self, tenant: usize, from: Seconds, to: Seconds) -> impl Iterator<Item = &Answer> {
        self.answers[tenant].iter().filter(move |answer| (from..to).contains(&answer.at))
    }

    /// The cores that the tenant kept busy.
    fn cores(&self, tenant: usize, from: Seconds, to: Seconds) -> f64 {
        self.between(tenant, from, to).map(|answer| answer.work).sum::<f64>() / (to - from)
    }

    fn p99(&self, tenant: usize, from: Seconds, to: Seconds) -> Seconds {
        let mut latencies: Vec<_> = self.between(tenant, from, to).map(|answer| answer.latency).collect();
        latencies.sort_by(f64::total_cmp);
        latencies[latencies.len() * 99 / 100]
    }
}

/// Clients by a moment, the earliest first. The bits of positive floats sort as the floats do.
#[derive(Default)]
struct Agenda(BinaryHeap<Reverse<(u64, usize)>>);

impl Agenda {
    fn push(&mut self, at: Seconds, client: usize) {
        self.0.push(Reverse((at.to_bits(), client)));
    }

    fn first(&self) -> Seconds {
        self.0.peek().map_or(f64::INFINITY, |Reverse((at, _))| f64::from_bits(*at))
    }

    fn pop(&mut self) -> usize {
        self.0.pop().unwrap().0.1
    }
}

/// The server has `cores`, and the scheduler believes that it has `believed`.
fn simulate(loads: &[Load], (cores, believed): (usize, usize), duration: Seconds, seed: u64) -> Outcome {
    let (mut random, mut scheduler) = (StdRng::seed_from_u64(seed), Scheduler::new(believed));
    let tenants: Vec<(Tenant, Cost)> = loads.iter().map(|_| (scheduler.join(), Cost::default())).collect();
    let owners: Vec<_> =
        loads.iter().enumerate().flat_map(|(tenant, load)| vec![tenant; load.clients]).collect();
    let mut statements: Vec<Option<(Key, Seconds, Seconds)>> = vec![None; owners.len()];
    let mut answers: Vec<_> = loads.iter().map(|_| Vec::new()).collect();
    // A running statement ends when `service`, the work that each has had, reaches its mark.
    let (mut arrivals, mut running) = (Agenda::default(), Agenda::default());
    let (mut now, mut service, mut ticks) = (0.0, 0.0, 0);
    for (client, load) in owners.iter().map(|tenant| loads[*tenant]).enumerate() {
        // Thousands of tenants take a while to log in.
        let spread = load.thinks.max(loads.len() as f64 * 1e-4);
        arrivals.push(load.active.0 + spread * random.random::<f64>(), client);
    }
    while now < duration {
        let speed = (cores as f64 / running.0.len() as f64).min(1.0);
        let (ends, tick) = (now + (running.first() - service).max(0.0) / speed, f64::from(ticks) * 0.005);
        let next = ends.min(arrivals.first()).min(tick);
        (service, now) = (service + (next - now) * speed, next);
        if now == tick {
            ticks += 1;
            if ticks % 25 == 0 {
                scheduler.sample(now, |_| true);
            }
            scheduler.tick(now);
        } else if now == ends {
            let client = running.pop();
            let (tenant, (key, sent, work)) = (owners[client], statements[client].take().unwrap());
            let cost = &tenants[tenant].1;
            cost.record(scheduler.finish(key, cost.usual(), now).unwrap(), false);
            answers[tenant].push(Answer { at: now, latency: now - sent, work });
            if now < loads[tenant].active.1 {
                arrivals.push(now - loads[tenant].thinks * (1.0 - random.random::<f64>()).ln(), client);
            }
        } else {
            let client = arrivals.pop();
            let (load, (tenant, cost)) = (loads[owners[client]], &tenants[owners[client]]);
            // The first guess is the plan's.
            let request = Request {
                weight: load.weight,
                ..request(cost.get().unwrap_or(load.cost), Precedence::Ordinary)
            };
            let (key, _) = scheduler.request(*tenant, request, now);
            statements[client] = Some((key, now, load.cost * random.random_range(0.8..1.2)));
            if !scheduler.await_turn(key, || client) {
                scheduler.woken.push(client);
            }
        }
        for client in std::mem::take(&mut scheduler.woken) {
            let (key, _, work) = statements[client].unwrap();
            scheduler.start(key, client as u32 + 1, now);
            running.push(service + work, client);
        }
    }
    let visits_per_statement = scheduler.visits as f64 / answers.iter().map(Vec::len).sum::<usize>() as f64;
    Outcome { answers, visits_per_statement }
}

fn on_two_cores(loads: &[Load], duration: Seconds, check: impl Fn(&Outcome)) {
    for seed in 1..=3 {
        println!("seed {seed}");
        check(&simulate(loads, (2, 2), duration, seed));
    }
}

#[track_caller]
fn assert_within(value: f64, least: f64, most: f64) {
    assert!((least..=most).contains(&value), "{value} is outside {least}..{most}");
}

#[test]
fn a_tenant_alone_has_the_whole_server() {
    for load in [FLOOD, HOG] {
        on_two_cores(&[load], 3.0, |outcome| assert_within(outcome.cores(0, 1.0, 3.0), 1.8, 2.2));
    }
}

#[test]
fn costly_tenants_share_a_tenth_within_a_second_and_get_the_rest_back_as_quickly() {
    let (victim, hog) = (Load { active: (0.0, 6.0), ..BUSY }, Load { active: (1.0, f64::MAX), ..HOG });
    on_two_cores(&[victim, hog, hog, hog], 8.0, |outcome| {
        assert_within(outcome.cores(0, 1.0, 2.0), 1.7, 2.0);
        assert_within(outcome.cores(0, 2.0, 6.0), 1.8, 2.0);
        (1..=3).for_each(|hog| assert_within(outcome.cores(hog, 2.0, 6.0), 0.002, 0.1));
        assert_within((1..=3).map(|hog| outcome.cores(hog, 7.0, 8.0)).sum(), 1.8, 2.1);
    });
}

#[test]
fn a_victim_that_comes_second_is_protected_too() {
    on_two_cores(&[Load { active: (2.0, f64::MAX), ..BUSY }, HOG], 4.0, |outcome| {
        assert_within(outcome.cores(0, 3.0, 4.0), 1.7, 2.0);
        assert_within(outcome.cores(1, 3.0, 4.0), 0.01, 0.2);
    });
}

#[test]
fn cheap_tenants_share_by_weight_and_not_by_clients() {
    on_two_cores(&[BUSY, FLOOD], 3.0, |outcome| assert_within(outcome.cores(0, 1.0, 3.0), 0.9, 1.1));
    on_two_cores(&[Load { weight: 30, ..FLOOD }, FLOOD], 3.0, |outcome| {
        assert_within(outcome.cores(0, 1.0, 3.0), 1.4, 1.6);
    });
}

#[test]
fn a_light_tenant_keeps_its_latency_and_the_heavy_one_much_of_the_server() {
    for noise in [FLOOD, HOG] {
        on_two_cores(&[LIGHT, Load { active: (2.0, f64::MAX), ..noise }], 12.0, |outcome| {
            assert_within(outcome.p99(0, 2.0, 12.0) / outcome.p99(0, 0.0, 2.0), 0.9, 2.0);
            assert_within(outcome.cores(1, 10.0, 12.0), 0.25, 1.7);
        });
    }
}

#[test]
fn a_trickle_of_statements_does_not_idle_the_server() {
    for noise in [FLOOD, HOG] {
        on_two_cores(&[Load { clients: 1, thinks: 0.1, ..LIGHT }, noise], 3.0, |outcome| {
            assert_within(outcome.cores(1, 1.0, 3.0), 1.8, 2.1);
        });
    }
}

#[test]
fn the_limit_finds_a_server_that_is_bigger_than_it_was_told() {
    let outcome = simulate(&[LIGHT, HOG], (32, 2), 45.0, 1);
    assert_within(outcome.cores(1, 35.0, 45.0), 20.0, 32.0);
    assert_within(outcome.p99(0, 35.0, 45.0) / LIGHT.cost, 1.0, 2.0);
}

#[test]
fn ten_thousand_light_tenants_never_queue_behind_heavy_ones() {
    let small = Load { clients: 1, thinks: 2.0, ..LIGHT };
    let loads = [vec![HOG; 10], vec![FLOOD; 10], vec![small; 10_000]].concat();
    let outcome = simulate(&loads, (8, 8), 4.0, 1);
    let latencies =
        (20..loads.len()).flat_map(|tenant| outcome.between(tenant, 1.0, 4.0)).map(|answer| answer.latency);
    let (count, slow) = latencies
        .fold((0, 0), |(count, slow), latency| (count + 1, slow + u32::from(latency > 2.0 * small.cost)));
    assert!(count > 10_000 && slow < count / 100, "{slow} of {count}");
    (0..20).for_each(|tenant| assert_within(outcome.cores(tenant, 1.0, 4.0), 0.05, 0.7));
}

#[test]
fn ten_thousand_heavy_tenants_get_equal_shares_at_the_cost_of_a_hundred() {
    let load = Load { clients: 4, cost: 0.0005, ..BUSY };
    let [few, many] = [100, 10_000].map(|tenants| simulate(&vec![load; tenants], (16, 16), 12.0, 1));
    assert_within(many.visits_per_statement, 0.0, few.visits_per_statement * 2.0);
    let shares: Vec<_> = (0..10_000).map(|tenant| many.cores(tenant, 4.0, 12.0)).collect();
    let jain =
        shares.iter().sum::<f64>().powi(2) / shares.iter().map(|share| share * share).sum::<f64>() / 1e4;
    assert_within(jain, 0.9, 1.0);
    assert_within(shares.iter().sum(), 14.0, 16.5);
}

#[test]
fn a_crowd_of_light_tenants_is_not_taken_for_costly() {
    let outcome = simulate(&[Load { clients: 1, ..BUSY }; 60], (2, 2), 3.0, 1);
    for (tenant, second) in (0..60).flat_map(|tenant| [(tenant, 0.0), (tenant, 1.0), (tenant, 2.0)]) {
        assert_within(outcome.cores(tenant, second, second + 1.0), 0.015, 0.06);
    }
}

/// A busy tenant of cheap statements, beside one whose costly statements are in debt.
fn congested(debt: Seconds) -> (Scheduler<()>, Tenant) {
    let mut scheduler = Scheduler::new(2);
    let (busy, hog) = (scheduler.join(), scheduler.join());
    let mut first = None;
    for step in 0..1000 {
        let now = f64::from(step) / 1000.0;
        if now >= 1.0 - debt {
            first.get_or_insert_with(|| scheduler.request(hog, request(0.3, Precedence::Immediate), now).0);
        }
        let key = scheduler.request(busy, request(0.0003, Precedence::Immediate), now).0;
        scheduler.finish(key, Some(0.0001), now + 0.0009);
    }
    scheduler.finish(first.unwrap(), None, 1.0);
    (scheduler, hog)
}

fn request(cost: Seconds, precedence: Precedence) -> Request {
    Request { class: Class::of(cost), precedence, ..Request::waste(cost, 10) }
}

#[test]
fn lock_holders_pass_the_queue_oldest_first_and_one_at_a_time() {
    let (mut scheduler, hog) = congested(0.4);
    let [young, old] =
        [0.9, 0.5].map(|since| scheduler.request(hog, request(0.3, Precedence::Holder(since)), 1.0));
    assert_eq!((young.1, old.1), (Admission::Queued, Admission::Queued));
    assert!(!scheduler.overdraw(young.0, false, 1.05));
    assert!(scheduler.overdraw(old.0, false, 1.05));
    scheduler.start(old.0, 7, 1.05);
    assert!(!scheduler.overdraw(young.0, false, 1.15));
    scheduler.sample(1.2, |_| false);
    assert!(scheduler.overdraw(young.0, false, 1.2));
}

#[test]
fn a_lock_holder_deep_in_debt_passes_the_queue_only_if_somebody_may_wait_for_it() {
    let (mut scheduler, hog) = congested(1.0);
    let holder = scheduler.request(hog, request(0.3, Precedence::Holder(0.5)), 1.0).0;
    assert!(!scheduler.overdraw(holder, false, 1.05));
    let waiter = scheduler.request(hog, request(0.0001, Precedence::Ordinary), 1.05).0;
    scheduler.start(waiter, 7, 1.05);
    scheduler.sample(1.15, |_| false);
    assert!(scheduler.overdraw(holder, false, 1.15));
}

#[test]
fn a_statement_that_is_never_sent_gives_up_its_room() {
    let (mut scheduler, hog) = congested(0.4);
    scheduler.request(hog, request(0.3, Precedence::Immediate), 1.0);
    assert_eq!(scheduler.usage(Class::Costly).running, 1);
    scheduler.rest_unsent(1.2);
    assert_eq!(scheduler.usage(Class::Costly).running, 0);
}

#[test]
fn long_statements_neither_escape_the_pacing_nor_hold_up_an_occasional_costly_one() {
    let (long, rare) =
        (Load { clients: 1, cost: 0.3, ..HOG }, Load { clients: 1, cost: 0.012, thinks: 2.0, ..HOG });
    let endless = Load { cost: 1000.0, ..long };
    on_two_cores(&[BUSY, long, endless, endless, rare], 30.0, |outcome| {
        assert_within(outcome.cores(1, 0.0, 30.0), 0.01, 0.1);
        assert_within(outcome.p99(4, 5.0, 30.0), 0.0, 0.2);
    });
}

#[test]
fn an_observed_tenant_is_noted_and_never_held() {
    let (mut scheduler, hog) = congested(1.0);
    let admissions = [(); 3].map(|()| scheduler.request(hog, request(0.3, Precedence::Observed), 1.0).1);
    assert_eq!(admissions, [Admission::Noted; 3]);
    assert_eq!(scheduler.usage(Class::Costly).running, 0);
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn whatever_happens_every_statement_gets_its_turn_and_no_seat_is_lost(
        steps in prop::collection::vec((0..8_u8, any::<prop::sample::Index>(), 0..300_u32), 0..200),
    ) {
        let (mut scheduler, mut now, mut keys) = (Scheduler::<()>::new(2), 0.0, Vec::new());
        let tenants = [(); 3].map(|()| scheduler.join());
        for (step, index, amount) in steps {
            now += f64::from(amount % 30) / 1000.0;
            let precedence = [Precedence::Ordinary, Precedence::Holder(now), Precedence::Immediate, Precedence::Observed];
            let key = (!keys.is_empty()).then(|| index.index(keys.len()));
            match (step, key) {
                (0, Some(key)) => drop(scheduler.finish(keys.swap_remove(key), Some(0.001), now)),
                (1, Some(key)) => drop(scheduler.overdraw(keys[key], amount % 2 == 0, now)),
                (2, Some(key)) if !scheduler.await_turn(keys[key], || ()) => scheduler.start(keys[key], amount + 1, now),
                (3, Some(key)) if !scheduler.await_turn(keys[key], || ()) => scheduler.rest(keys[key], now),
                (4, _) => scheduler.sample(now, |thread| thread % 2 == amount % 2),
                _ => {
                    let request = request(f64::from(amount) / 1000.0, precedence[amount as usize % 4]);
                    let request = Request { class: *index.get(&Class::ALL), ..request };
                    keys.push(scheduler.request(tenants[amount as usize % 3], request, now).0);
                }
            }
        }
        for _ in 0..10_000 {
            now += 0.1;
            scheduler.tick(now);
            keys.retain(|key| scheduler.await_turn(*key, || ()) || { scheduler.finish(*key, None, now); false });
            if keys.is_empty() {
                break;
            }
        }
        prop_assert!(keys.is_empty());
        prop_assert!(Class::ALL.iter().all(|class| scheduler.usage(*class).running == 0));
    }
}
