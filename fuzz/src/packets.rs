//! The packet decoders, for both directions.

use bytes::BytesMut;
use fairgate::protocol::codec::Codec;
use fairgate::protocol::envelope::Envelopes;
use fairgate::protocol::handshake::{Credentials, Greeting, MethodSwitch};
use fairgate::protocol::parameters::{Execute, split_query};
use fairgate::protocol::proxy_header::ProxyHeader;
use fairgate::protocol::response::Expect;
use fairgate::protocol::rows::{Row, rename_column};
use fairgate::protocol::{Capabilities, ErrorPacket, OkPacket};
use fairgate::{Forwarder, Plan};

const FLAGS: [Capabilities; 8] = [
    Capabilities::DEPRECATE_EOF,
    Capabilities::QUERY_ATTRIBUTES,
    Capabilities::SESSION_TRACK,
    Capabilities::PLUGIN_AUTH,
    Capabilities::LENENC_AUTH_DATA,
    Capabilities::CONNECT_WITH_DB,
    Capabilities::EXTENDED_METADATA,
    Capabilities::PROGRESS,
];

/// The first byte picks the capability flags, and the second a count.
pub fn check(input: &[u8]) {
    let [flags, count, bytes @ ..] = input else { return };
    let chosen = FLAGS.into_iter().enumerate().filter(|(bit, _)| flags >> bit & 1 == 1);
    let capabilities = chosen.map(|(_, flag)| flag).collect();
    from_a_client(bytes, capabilities, (*count).into());
    from_a_server(bytes, capabilities);
    compressed(bytes, if flags & 1 == 0 { Codec::Zlib } else { Codec::Zstd { level: 1 } }, *count == 0);
    let expect = [Expect::Results, Expect::Cursor, Expect::Rows, Expect::Prepared, Expect::Text]
        [usize::from(count % 5)];
    let whole = forward(bytes, expect, capabilities, usize::MAX);
    let in_parts = forward(bytes, expect, capabilities, usize::from(*count) / 5 + 1);
    assert_eq!(whole, in_parts, "a response is relayed alike however it arrives");
}

fn from_a_client(bytes: &[u8], capabilities: Capabilities, parameters: u16) {
    let _ = Credentials::parse_login(bytes, Capabilities::all());
    assert!(ProxyHeader::parse(bytes).ok().flatten().is_none_or(|header| header.length <= bytes.len()));
    let _ = Credentials::parse_change(bytes, capabilities);
    if let Ok((attributes, sql)) = split_query(bytes, capabilities) {
        assert_eq!([attributes, sql].concat(), bytes);
    }
    for execute in [Execute::parse(bytes, parameters, capabilities), Execute::parse_bulk(bytes, parameters)]
        .into_iter()
        .flatten()
    {
        let _ = (execute.decode(|index| index == 3), execute.wants_cursor());
        let mut relayed = Vec::new();
        execute.write(&mut relayed, 1);
        assert_eq!(relayed.len(), 5 + bytes.len(), "an execution loses no byte");
    }
}

/// Packing is slow, so only some inputs go there and back.
fn compressed(bytes: &[u8], codec: Codec, round_trip: bool) {
    let unpack = |packed: &[u8]| {
        let (mut envelopes, mut plain) = (Envelopes::new(codec, packed.into()), BytesMut::new());
        while plain.len() < 1 << 20 && envelopes.unpack(&mut plain).unwrap_or(false) {}
        plain
    };
    unpack(bytes);
    if round_trip {
        let mut packed = Vec::new();
        let taken = Envelopes::new(codec, BytesMut::new()).pack(bytes, 0, &mut packed);
        assert_eq!(unpack(&packed), bytes[..taken]);
    }
}

fn from_a_server(bytes: &[u8], capabilities: Capabilities) {
    let _ =
        (Greeting::parse(bytes), MethodSwitch::parse(bytes), ErrorPacket::parse(bytes), Row::parse(bytes));
    rename_column(bytes, &mut Vec::new(), <[u8]>::to_vec);
    if let Ok(ok) = OkPacket::parse(bytes, capabilities) {
        let mut written = Vec::new();
        ok.write(&mut written, bytes[0], capabilities, true);
        let again = OkPacket::parse(&written, capabilities).expect("a written OK packet parses");
        assert_eq!(
            (again.affected_rows, again.insert_id, again.warnings),
            (ok.affected_rows, ok.insert_id, ok.warnings)
        );
    }
}

/// What the client gets and whether that is all, or `None` if the response is malformed.
fn forward(bytes: &[u8], expect: Expect, capabilities: Capabilities, part: usize) -> Option<(Vec<u8>, bool)> {
    let plan = Plan {
        expect,
        capabilities,
        reports_changes: false,
        substituted: None,
        statement_id: 1,
        is_muted: false,
        warnings: None,
    };
    let (mut forwarder, mut input, mut out, mut sequence) = (Forwarder::new(plan), Vec::new(), Vec::new(), 1);
    for part in bytes.chunks(part) {
        input.extend_from_slice(part);
        let used = forwarder.forward(&mut input, &mut out, &mut sequence).ok()?;
        input.drain(..used);
    }
    Some((out, forwarder.is_done()))
}
