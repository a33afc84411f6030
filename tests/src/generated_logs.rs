//! One day of a web shop's logs as NDJSON, the same for the same seed and number of rows.
//!
//! Values are skewed as real ones are. Rows come nearly in order of time, and up to 86 million of them have a time each
//! of their own, so that "the newest 100" has one answer. All text is ASCII with no underscore, on which engines'
//! word splitters and collations disagree.

use std::io::{self, Write};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// In UTC.
pub const DAY: &str = "2026-03-05";
const DAY_MILLIS: u64 = 86_400_000;
/// Times are shuffled within runs of this many rows. A power of two.
const JITTER_ROWS: u64 = 64;
const WORDS: u64 = 1 << 18;

const SERVICES: [&str; 10] =
    ["web", "api", "cart", "search", "auth", "billing", "stock", "mail", "images", "reports"];
const RESOURCES: [&str; 6] = ["products", "orders", "users", "carts", "reviews", "invoices"];

/// A level, a status and a message, the most frequent first. `#` is a number, `@` a word and `&` an address.
const EVENTS: [(&str, u16, &str); 14] = [
    ("info", 200, "Request completed for customer @ from & in # ms"),
    ("info", 200, "Cache hit for key @:# in region @"),
    ("debug", 200, "Query on table @ returned # rows, connection # released"),
    ("info", 201, "Order # created for customer @ with # items"),
    ("info", 302, "Session opened for user @ from &"),
    ("info", 200, "Cache miss for key @:#, query sent to replica #"),
    ("warn", 404, "No route for request /@/@ from &"),
    ("info", 200, "Job @ completed, # rows sent to queue @"),
    ("warn", 401, "Login failed for user @: session expired # s ago"),
    ("warn", 429, "Rate limit hit by customer @, request # dropped"),
    ("error", 504, "Upstream @ timed out after # ms, connection to & closed"),
    ("error", 502, "Connection reset by peer & while reading key @"),
    ("error", 500, "Payment failed for order #: card declined by issuer @"),
    ("error", 503, "Queue @ is full, job # dropped after # retries"),
];

/// The variable word of a rank from 1, which is in about one row of `10 * rank`.
pub fn word(rank: u64) -> String {
    letters(rank).into_iter().map(char::from).collect()
}

/// Three syllables. The first changes fastest, so the words with one prefix have very different ranks. The last
/// is reversed, so the first two occur nowhere else in a word.
fn letters(rank: u64) -> [u8; 6] {
    std::array::from_fn(|index| {
        let syllable = (rank >> (index / 2 * 6)) as usize % 64;
        if matches!(index, 0 | 2 | 5) { b"bcdfghjklmnprstv"[syllable / 4] } else { b"aeio"[syllable % 4] }
    })
}

/// From 1 to `count`, with a chance of about one over the rank.
fn zipf(random: &mut Xoshiro256PlusPlus, count: u64) -> u64 {
    (((count + 1) as f64).powf(random.random()) as u64).min(count)
}

fn pick<T: Copy>(random: &mut Xoshiro256PlusPlus, choices: &[T]) -> T {
    choices[zipf(random, choices.len() as u64) as usize - 1]
}

pub fn write(output: &mut impl Write, rows: u64, seed: u64) -> io::Result<()> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let slots = rows.next_multiple_of(JITTER_ROWS);
    let (mut shuffle, mut line) = (0, Vec::new());
    // The requests in flight, with their users. Each logs about four rows.
    let mut requests = [(0_u128, 0); 16];
    for row in 0..rows {
        if row % JITTER_ROWS == 0 {
            shuffle = random.random_range(0..JITTER_ROWS);
        }
        let time = (row ^ shuffle) * DAY_MILLIS / slots + random.random_range(0..(DAY_MILLIS / slots).max(1));
        let (hour, minute, second, milli) =
            (time / 3_600_000, time / 60_000 % 60, time / 1000 % 60, time % 1000);
        let request = &mut requests[random.random_range(0..16_usize)];
        if request.0 == 0 || random.random_ratio(1, 4) {
            *request = (random.random(), zipf(random, 1_000_000));
        }
        let (trace, user) = *request;
        let (level, status, message) = pick(random, &EVENTS);
        let (service, host) = (pick(random, &SERVICES), random.random_range(10..40));
        let (resource, item) = (pick(random, &RESOURCES), zipf(random, 50_000));
        let (bytes, duration) = (200 + zipf(random, 100_000), zipf(random, 100) * zipf(random, 50));

        line.clear();
        write!(
            line,
            "{{\"_time\":\"{DAY}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z\",\"level\":\"{level}\",\
             \"service\":\"{service}\",\"host\":\"{service}-{host}\",\"path\":\"/{resource}/{item}\",\
             \"status\":{status},\"bytes\":{bytes},\"duration_ms\":{duration},\"user_id\":{user},\
             \"trace_id\":\"{trace:032x}\",\"message\":\""
        )?;
        for letter in message.bytes() {
            match letter {
                b'#' => write!(line, "{}", zipf(random, 100_000))?,
                b'@' => line.extend(letters(zipf(random, WORDS - 1))),
                b'&' => write!(line, "10.{}.{}.{}", user % 251, user % 241, user % 239)?,
                _ => line.push(letter),
            }
        }
        line.extend(b"\"}\n");
        output.write_all(&line)?;
    }
    Ok(())
}
