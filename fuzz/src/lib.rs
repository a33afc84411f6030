//! Fuzz targets. Each `check` takes any bytes, and panics if the code under test panics or breaks a promise.
//! `scripts/fuzz.sh` drives them with libFuzzer; the test below runs them briefly with no engine.

pub mod packets;
pub mod sql;

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn spliced_tokens_and_random_bytes_break_nothing() {
        let lines = include_str!("../sql.dict").lines();
        let tokens: Vec<&str> = lines.filter_map(|line| line.strip_prefix('"')?.strip_suffix('"')).collect();
        assert!(tokens.len() > 100);
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2_000 {
            let length = random.random_range(0..40);
            let bytes: Vec<u8> =
                (0..length).map(|_| [0, 1, 0xfe, random.random()][random.random_range(0..4)]).collect();
            super::packets::check(&bytes);
            let words: Vec<_> =
                (0..length / 2).map(|_| tokens[random.random_range(0..tokens.len())]).collect();
            super::sql::check(&[&[random.random()], words.join(" ").as_bytes()].concat());
        }
    }
}
