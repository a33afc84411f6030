//! A day of a web server's log, for `--demo`.

use fairgate_analytics_backend::{Value, time};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::logs::Logstores;

const NAME: &str = "nginx";
const ROWS: i64 = 50_000;
const PATHS: [&str; 6] = ["/", "/", "/cart", "/checkout", "/api/orders", "/api/search"];
const AGENTS: [&str; 4] =
    ["Mozilla/5.0 Firefox/140.0", "Mozilla/5.0 Safari/605.1", "curl/8.9", "ExampleBot/2.1"];
const FAILURES: [(i64, &str); 3] =
    [(404, "no such page"), (502, "upstream connection reset"), (504, "upstream timeout")];

impl Logstores {
    /// Does nothing if the logstore has rows, or while another process has it.
    pub async fn load_demo(&self, tenant: u64) -> anyhow::Result<()> {
        let Some(engine) = self.engine_now() else { return Ok(()) };
        let load = async move {
            let logstore = engine.logs.get_or_create(tenant, NAME).await?;
            let (mut builder, mut random, now) = (logstore.builder(), StdRng::seed_from_u64(1), time::now());
            for age in (0..ROWS).rev().filter(|_| logstore.snapshot().rows() == 0) {
                let failure = FAILURES.choose(&mut random).filter(|_| random.random_ratio(1, 25));
                let (status, message) = failure.copied().unwrap_or((200, "ok"));
                let text =
                    |text: Option<&&'static str>| Value::Text(text.copied().unwrap_or_default().into());
                let mut row = [
                    ("client_ip", Value::Text(format!("192.0.2.{}", random.random_range(1..255)).into())),
                    ("method", text(["GET", "GET", "GET", "POST"].choose(&mut random))),
                    ("path", text(PATHS.choose(&mut random))),
                    ("status", Value::Integer(status)),
                    ("bytes", Value::Integer(random.random_range(200..40_000))),
                    (
                        "ms",
                        Value::Integer(if status == 504 {
                            30_000
                        } else {
                            2000 / random.random_range(1..400)
                        }),
                    ),
                    ("user_agent", text(AGENTS.choose(&mut random))),
                    ("message", text(Some(&message))),
                ]
                .map(|(name, value)| (name.into(), value));
                builder.push(Some(now - age * (86_400 * time::SECOND / ROWS)), &mut row)?;
            }
            Ok(logstore.write(builder.finish()).await?)
        };
        self.spawn(load).outcome().await.map_err(|refusal| anyhow::anyhow!(refusal.message))
    }
}
