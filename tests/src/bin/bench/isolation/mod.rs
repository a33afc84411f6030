//! What a well-behaved tenant keeps beside noisy ones, and what those get.

mod chart;
mod noise;
mod stage;
mod victim;

use std::thread::sleep;
use std::time::{Duration, Instant};

use chart::Panel;
use noise::Kind::{self, Aggregations, BulkWrites, Idlers, Logins, PointSelects, Scans};
use noise::Noise;
use stage::{Peer, Stage, TENANTS};
use victim::Timeline;

use crate::settings::Settings;
use crate::table::{self, median};

/// The part of its throughput alone that the light victim asks for.
const LIGHT_LOAD: f64 = 0.15;
const SECOND: Duration = Duration::from_secs(1);

/// A label, what each noisy tenant does, and the first one's plan.
const SCENARIOS: [(&str, &[Kind], &str); 8] = [
    ("(a) unindexed scans", &[Scans], "default"),
    ("(a) the same, on the plan hosting", &[Scans], "hosting"),
    ("(b) 20,000-row aggregations", &[Aggregations], "default"),
    ("(c) point selects", &[PointSelects], "default"),
    ("(d) bulk writes", &[BulkWrites], "default"),
    ("(e) a storm of logins", &[Logins], "default"),
    ("(f) sleeps and idle transactions", &[Idlers], "default"),
    ("(g) five tenants of (a) and (b)", &[Scans, Aggregations, Scans, Aggregations, Aggregations], "default"),
];

/// One peer in one scenario.
#[derive(Clone)]
struct Round {
    /// The saturating victim's part of its throughput alone: throughout, and in the second after the first.
    kept: f64,
    kept_at_onset: f64,
    p99_alone: f64,
    p99_beside: f64,
    errors: u64,
    /// The noise's operations a second: beside each victim, and then alone with layer 4 on and off.
    noise_beside_saturating: f64,
    noise_beside_light: f64,
    noise_alone: Option<[f64; 2]>,
}

pub fn run(settings: &Settings) {
    let stage = Stage::start(settings.peers("fairgate,haproxy,direct"));
    let scenarios: Vec<_> = SCENARIOS.into_iter().filter(|(label, ..)| settings.wants_row(label)).collect();
    let mut results = Vec::new();
    for (label, kinds, plan) in &scenarios {
        stage.gateway.cli(&["tenant", "set", TENANTS[1], "--plan", plan]).success();
        let mut rounds = vec![Vec::new(); stage.peers.len()];
        for (index, peer) in (0..settings.rounds).flat_map(|_| stage.peers.iter().enumerate()) {
            let round = measure(&stage, peer, kinds, settings.seconds);
            eprintln!("{label}, {}: {}", peer.name, cells(std::slice::from_ref(&round)).join(" | "));
            rounds[index].push(round);
        }
        results.push(rounds);
    }

    let header = [
        "Noise",
        "Peer",
        "Saturating victim keeps",
        "In the second second",
        "Light victim's p99 alone, ms",
        "Beside the noise, ms",
        "Ratio",
        "Victim's errors",
        "Noise /s beside the saturating victim",
        "Beside the light one",
        "Alone",
        "Ratio to layer 4 off",
    ];
    let rows = scenarios.iter().zip(&results).flat_map(|((label, ..), rounds)| {
        let row = |(peer, rounds): (&Peer, &Vec<_>)| {
            [vec![label.to_string(), peer.name.clone()], cells(rounds)].concat()
        };
        stage.peers.iter().zip(rounds).map(row)
    });
    table::print(&header.map(String::from), &rows.collect::<Vec<_>>());

    let panel = |title, bar: fn(&[Round]) -> (f64, String)| Panel {
        title,
        bars: results.iter().map(|peers| peers.iter().map(|rounds| bar(rounds)).collect()).collect(),
    };
    let panels = [
        panel("Throughput that a busy tenant keeps", |rounds| (kept(rounds), percent(kept(rounds)))),
        panel("A light tenant's p99, against alone (log scale)", |rounds| {
            ((slowdown(rounds) * 2.0).log10() / 4.0, times(slowdown(rounds)))
        }),
    ];
    let labels: Vec<_> = scenarios.iter().map(|(label, ..)| *label).collect();
    let captions: Vec<_> = stage.peers.iter().map(|peer| peer.caption).collect();
    let path = std::env::current_exe().expect("a path to this program").with_file_name("isolation.svg");
    std::fs::write(&path, chart::draw(&labels, &captions, &panels)).expect("the chart is written");
    eprintln!("chart: {}", path.display());
}

fn measure(stage: &Stage, peer: &Peer, kinds: &[Kind], seconds: u64) -> Round {
    let tenants: Vec<_> = kinds.iter().copied().zip(peer.logins[1..].iter().cloned()).collect();
    let beside_victim = |rate| -> (Timeline, f64, Noise) {
        stage.calm_down();
        let (timeline, (noise, counted_from, before)) = victim::watch(&peer.logins[0], rate, seconds, || {
            let noise = Noise::start(&tenants);
            sleep(SECOND);
            let before = noise.finished();
            (noise, Instant::now(), before)
        });
        (timeline, (noise.finished() - before) as f64 / counted_from.elapsed().as_secs_f64(), noise)
    };
    let (saturating, noise_beside_saturating, noise) = beside_victim(0);
    // The first count starts a second after the victim has left, so it also shows that protection has lifted.
    let noise_alone = (peer.name == "fairgate").then(|| {
        let count = || {
            sleep(SECOND);
            let before = noise.finished();
            sleep(SECOND * seconds as u32);
            (noise.finished() - before) as f64 / seconds as f64
        };
        let set =
            |limit| TENANTS[1..=kinds.len()].iter().for_each(|name| stage.gateway.set_limits(name, &[limit]));
        // On before and after, so that neither gains from the server's tiring under writes.
        let before = count();
        set("share_mode=off");
        let off = count();
        set("share_mode=enforce");
        stage.lift_bans();
        [before.midpoint(count()), off]
    });
    drop(noise);
    let solo = saturating.alone.transactions_per_second;
    let (light, noise_beside_light, _) = beside_victim((solo * LIGHT_LOAD) as u64);
    Round {
        kept: saturating.beside.transactions_per_second / solo,
        kept_at_onset: saturating.onset_per_second / solo,
        p99_alone: light.alone.p99_millis,
        p99_beside: light.beside.p99_millis,
        errors: saturating.errors + light.errors,
        noise_beside_saturating,
        noise_beside_light,
        noise_alone,
    }
}

fn kept(rounds: &[Round]) -> f64 {
    median(rounds.iter().map(|round| round.kept))
}

fn slowdown(rounds: &[Round]) -> f64 {
    median(rounds.iter().map(|round| round.p99_beside / round.p99_alone))
}

fn percent(part: f64) -> String {
    format!("{:.0}%", part * 100.0)
}

fn times(ratio: f64) -> String {
    format!("{ratio:.*}x", usize::from(ratio < 10.0))
}

fn cells(rounds: &[Round]) -> Vec<String> {
    let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure));
    let rate = |rate: f64| format!("{rate:.*}", usize::from(rate < 10.0));
    let alone: Vec<_> =
        rounds.iter().filter_map(|round| round.noise_alone).filter(|[_, off]| *off > 0.0).collect();
    let [alone, ratio] = match alone.is_empty() {
        true => ["-".into(), "-".into()],
        false => [
            rate(median(alone.iter().map(|[on, _]| *on))),
            percent(median(alone.iter().map(|[on, off]| on / off))),
        ],
    };
    vec![
        percent(kept(rounds)),
        percent(of(|round| round.kept_at_onset)),
        format!("{:.1}", of(|round| round.p99_alone)),
        format!("{:.1}", of(|round| round.p99_beside)),
        times(slowdown(rounds)),
        rounds.iter().map(|round| round.errors).sum::<u64>().to_string(),
        rate(of(|round| round.noise_beside_saturating)),
        rate(of(|round| round.noise_beside_light)),
        alone,
        ratio,
    ]
}
