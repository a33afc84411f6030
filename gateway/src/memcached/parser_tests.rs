use proptest::prelude::*;
use proptest::sample::select;

use super::binary::Binary;
use super::request::{Dialect, Need};
use super::text::Text;

/// Each request is the same however the input is cut, and what a parser waits for is never more than it needs.
fn reads_the_same_from_any_prefix<D: Dialect>(mut input: &[u8]) {
    while let Ok((request, length)) = D::parse(input) {
        assert!(length > 0);
        let whole = &input[..length.min(input.len())];
        assert_eq!(D::parse(whole), Ok((request, length)));
        for cut in 0..whole.len() {
            match D::parse(&whole[..cut]) {
                Ok(early) => assert_eq!(early, (request, length)),
                Err(Need::Bytes(needed)) => assert!((cut + 1..=whole.len()).contains(&needed)),
                Err(Need::Line(_)) => assert!(!whole[..cut].contains(&b'\n')),
            }
        }
        input = &input[whole.len()..];
    }
}

fn line() -> impl Strategy<Value = Vec<u8>> {
    let words = |all: &'static str| select(all.split(' ').collect::<Vec<_>>());
    let name = words("get gats set cas append incr touch delete flush_all verbosity stats quit ms x ");
    let argument = words("k 0 1 1 2 -1 noreply 4194305 2147483648 99999999999999999999 \u{ff} \r ");
    let ending = select(&["\r\n", "\n", "\r\nx\r\n", "\r\n\r\n", ""][..]);
    (name, prop::collection::vec(argument, 0..8), ending)
        .prop_map(|(name, arguments, ending)| format!("{name} {}{ending}", arguments.join(" ")).into_bytes())
}

fn packet() -> impl Strategy<Value = Vec<u8>> {
    let extras = select(&[0_u8, 4, 8, 20, 3][..]);
    let claimed = prop::option::weighted(0.1, any::<u32>());
    (0..0x26_u8, extras, 0..3_u8, 0..3_u8, claimed, any::<u8>()).prop_map(
        |(opcode, extras, key, value, claimed, fill)| {
            let body = extras + key + value;
            let length = claimed.unwrap_or(body.into()).to_be_bytes();
            [&[0x80, opcode, 0, key, extras, 0, 0, 0], &length[..], &vec![fill; 12 + usize::from(body)]]
                .concat()
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn text_is_read_the_same_however_it_arrives(lines in prop::collection::vec(line(), 0..30)) {
        reads_the_same_from_any_prefix::<Text>(&lines.concat());
    }

    #[test]
    fn packets_are_read_the_same_however_they_arrive(packets in prop::collection::vec(packet(), 0..30)) {
        reads_the_same_from_any_prefix::<Binary>(&packets.concat());
    }

    #[test]
    fn noise_breaks_neither_parser(noise in prop::collection::vec(any::<u8>(), 0..200)) {
        reads_the_same_from_any_prefix::<Text>(&noise);
        reads_the_same_from_any_prefix::<Binary>(&[&[0x80], &noise[..]].concat());
    }
}
