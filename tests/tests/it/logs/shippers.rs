//! The HTTP protocols.

use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::json;

use super::*;

const JSON: &[(&str, &str)] = &[("content-type", "application/json")];
const GZIP: &[(&str, &str)] = &[("content-encoding", "gzip")];

/// Protobuf fields are written here by their numbers in the protocols' own definitions.
fn field(tag: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(tag, WireType::LengthDelimited, &mut bytes);
    encode_varint(content.as_ref().len() as u64, &mut bytes);
    [&bytes, content.as_ref()].concat()
}

fn integer(tag: u32, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::uint64::encode(tag, &value, &mut bytes);
    bytes
}

#[test]
fn a_time_is_the_same_in_every_unit_and_zone() {
    let (stack, login, mut client) = shop_with("", &[]);
    let times = [
        "1772719629",
        "1772719629000",
        "1772719629000000",
        "1772719629000000000",
        "\"2026-03-05T22:07:09+08:00\"",
        "\"2026-03-05T08:37:09-05:30\"",
    ];
    ship(&stack.gateway, &login, times.map(|time| format!("{{\"_time\":{time}}}\n")).concat());
    let push = json!({"streams": [{"stream": {"job": "api"}, "values": [["1772719629000000000", "hello", {"job": "x"}]]}]});
    assert_eq!(stack.gateway.post(&login, "/loki/api/v1/push?store=app", JSON, push.to_string()).status, 204);
    assert_eq!(client.line("SELECT _time, COUNT(*) FROM logs.app GROUP BY _time"), "2026-03-05 14:07:09|7");
    assert_eq!(client.line("SELECT job, job_extracted FROM logs.app WHERE message = 'hello'"), "api|x");
    ship(&stack.gateway, &login, r#"{"_time":1772719629123456789}"#);
    assert_eq!(client.line("SELECT TIME(MAX(_time)) FROM logs.app"), "14:07:09.123456");
}

#[test]
fn a_field_that_changes_type_loses_nothing() {
    let (stack, login, mut client) = shop_with("", &[]);
    for (id, v) in (1..).zip(["7", "2.5", "\"n/a\"", "{\"a\":1}"]) {
        ship(&stack.gateway, &login, format!(r#"{{"id":{id},"v":{v}}}"#));
        client.run("ALTER TABLE logs.app FLUSH");
    }
    for _ in 0..2 {
        assert_eq!(client.lines("SELECT * FROM logs.app").len(), 4);
        assert_eq!(client.lines("SELECT id FROM logs.app WHERE v > 2 ORDER BY id"), ["1", "2"]);
        assert_eq!(client.lines("SELECT v FROM logs.app ORDER BY id"), ["7", "2.5", "n/a", "{\"a\":1}"]);
        client.run_all(&["OPTIMIZE TABLE logs.app", "SET log_result_cache = OFF"]);
    }
}

#[test]
fn a_malformed_line_costs_only_itself() {
    let (stack, login, mut client) = shop_with("", &[]);
    let documents = [r#"{"n":1}"#, r#"{"n":"#, r#"{"n":3}"#];
    let bulk = documents.map(|document| format!("{{\"index\":{{}}}}\n{document}\n")).concat();
    for path in ["/es/_bulk", "/elasticsearch/es/_bulk"] {
        let reply = stack.gateway.post(&login, path, JSON, &*bulk).success().json();
        assert_eq!(
            (&reply["errors"], [0, 1, 2].map(|at| reply["items"][at]["index"]["status"].clone())),
            (&json!(true), [201, 400, 201].map(|status| json!(status)))
        );
    }
    assert_eq!(client.line("SELECT COUNT(*), SUM(n) FROM logs.es"), "4|8");
    let mixed = "{\"delete\":{\"_index\":\"es\",\"_id\":\"1\"}}\n{\"create\":{\"_index\":\"other\",\"_id\":\"a\"}}\n{\"n\":9}\n";
    let items = stack.gateway.post(&login, "/_bulk", JSON, mixed).json()["items"].take();
    assert_eq!((&items[0]["delete"]["status"], &items[1]["create"]["_id"]), (&json!(400), &json!("a")));
    assert_eq!(stack.gateway.post(&login, "/es/_bulk", JSON, bulk + "{\"n\":4}\n").status, 400);
    assert_eq!(client.line("SELECT COUNT(*), (SELECT n FROM logs.other) FROM logs.es"), "4|9");

    let reply = stack.gateway.post(&login, "/api/logs/app", &[], documents.join("\n")).success().json();
    assert_eq!(
        (&reply["stored"], &reply["rejected"], &reply["rejections"][0]["line"]),
        (&json!(2), &json!(1), &json!(2))
    );
    assert_eq!(client.line("SELECT COUNT(*), SUM(n) FROM logs.app"), "2|4");
}

#[test]
fn a_packed_body_is_stored_whole_or_not_at_all() {
    let (stack, login, mut client) = shop_with("", &[]);
    let body = [gzip(b"\xef\xbb\xbf{\"n\":1}\r\n{\"n\":2}\r\n"), gzip(b"\n{\"n\":3}")].concat();
    assert_eq!(stack.gateway.post(&login, "/api/logs/app", GZIP, &*body).success().json()["rejected"], 0);
    assert_eq!(stack.gateway.post(&login, "/api/logs/app", GZIP, &body[..body.len() - 10]).status, 400);
    assert_eq!(
        stack.gateway.post(&login, "/api/logs/app", GZIP, gzip(&vec![b'\n'; 1 << 20]).repeat(65)).status,
        413
    );
    assert_eq!(client.line("SELECT COUNT(*), SUM(n) FROM logs.app"), "3|6");
}

#[test]
fn loki_and_otlp_are_read_in_protobuf_and_json() {
    let (stack, login, mut client) = shop_with("", &[]);
    let post = |path, headers, body: Vec<u8>| stack.gateway.post(&login, path, headers, body);
    let entry = [
        field(1, [integer(1, 1_772_719_629), integer(2, 5000)].concat()),
        field(2, "GET /"),
        field(3, [field(1, "trace"), field(2, "t1")].concat()),
    ];
    let push = field(
        1,
        [
            field(1, r#"{job="a \"b\", c", host="h"}"#),
            field(2, entry.concat()),
            field(2, field(2, "no time")),
        ]
        .concat(),
    );
    let reply = post("/loki/api/v1/push", &[], snap::raw::Encoder::new().compress_vec(&push).unwrap());
    assert!(reply.status == 400 && reply.body.contains("1 entries were stored and 1 rejected"), "{reply:?}");
    assert_eq!(
        client.line("SELECT _time, job, host, trace, message FROM logs.loki"),
        "2026-03-05 14:07:09.000005|a \"b\", c|h|t1|GET /"
    );

    let pair = |key: &str, value: Vec<u8>| [field(1, key), field(2, value)].concat();
    let time = [&[0x09][..], &1_772_719_629_000_000_000_u64.to_le_bytes()].concat();
    let record = [
        time,
        integer(2, 17),
        field(3, "ERROR"),
        field(5, field(1, "failed")),
        field(6, pair("http.status", integer(3, 503))),
        field(9, [0xab; 16]),
    ];
    let scope = [field(1, field(1, "lib")), field(2, record.concat())].concat();
    let request =
        field(1, [field(1, field(1, pair("service.name", field(1, "cart")))), field(2, scope)].concat());
    assert_eq!(post("/v1/logs", &[("content-type", "application/x-protobuf")], request).success().body, "");
    let record = json!({"timeUnixNano": "1772719629000000000", "severityNumber": 17, "severityText": "ERROR", "traceId": "AB".repeat(16),
        "body": {"stringValue": "failed"}, "attributes": [{"key": "http.status", "value": {"intValue": "503"}}], "unknown": 1});
    let request = json!({"resourceLogs": [{"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "cart"}}]},
        "scopeLogs": [{"scope": {"name": "lib"}, "logRecords": [record, {"traceId": "no"}]}]}]});
    assert_eq!(
        post("/v1/logs", JSON, request.to_string().into()).success().json()["partialSuccess"]["rejectedLogRecords"],
        "1"
    );
    let query = "SELECT _time, severity, severity_number, message, service, scope, LEFT(trace_id, 4), attributes.http.status FROM logs.otlp";
    assert_eq!(
        client.lines(format!("{query} WHERE search('attributes.http.status >= 500')")),
        ["2026-03-05 14:07:09|ERROR|17|failed|cart|lib|abab|503"; 2]
    );
    assert_eq!(post("/v1/logs", &[], b"\xff\xff".into()).status, 400);
}

#[test]
fn the_query_api_gives_typed_rows_in_any_zone() {
    let (stack, login, _) = shop_with("", &[]);
    // 00:30 and 01:30 in UTC are both 02:30 in Oslo on this night.
    ship(
        &stack.gateway,
        &login,
        "{\"_time\":\"2026-10-25T00:30:00Z\",\"n\":1}\n{\"_time\":\"2026-10-25T01:30:00Z\",\"n\":2}",
    );
    let query = json!({"sql": "n > 0 | SELECT _time, n / 4, UNIX_TIMESTAMP(_time) - __time__ FROM app WHERE _time = ? ORDER BY _time DESC",
        "parameters": ["2026-10-25 02:30:00"], "time_zone": "Europe/Oslo"});
    let answer = stack.gateway.post(&login, "/api/query", JSON, query.to_string()).success().json();
    assert_eq!(
        answer["rows"],
        json!([["2026-10-25 02:30:00", 0.5, 0.0], ["2026-10-25 02:30:00", 0.25, 0.0]])
    );
    assert_eq!(
        (&answer["columns"][0], &answer["complete"]),
        (&json!({"name": "_time", "type": "datetime"}), &json!(true))
    );
    let answer = stack
        .gateway
        .http(
            "POST",
            "/api/tenants/shop/query",
            Some(json!({"sql": "SELECT n FROM logs.app", "max_rows": 1})),
        )
        .json();
    assert_eq!((&answer["rows"], &answer["truncated"]), (&json!([[1]]), &json!(true)));
    assert_eq!(stack.gateway.post(&login, "/api/query", JSON, r#"{"sql":"DROP TABLE app"}"#).status, 400);
}
