use std::io::Write;
use std::time::Duration;

use fairgate_analytics_backend::*;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::rig::*;

#[tokio::test]
async fn a_field_that_changes_type_loses_nothing() {
    let values =
        ["7", "2.5", r#""n/a""#, r#"{"a":1}"#, "true", "9007199254740993", "1e300", "0.1234567890123456789"];
    let shown = values.map(|value| value.trim_matches('"'));
    for flushes in [0, 1, 3] {
        let mut rig = Rig::new().await;
        for (id, value) in (1..).zip(values) {
            rig.write(format!(r#"{{"id":{id},"{}":{value}}}"#, ["V", "v"][id % 2])).await;
            if flushes > 0 && id % flushes == 0 {
                rig.app.flush().await.unwrap();
            }
            let expected: Vec<_> = (1..=id).map(|id| format!("{id}|{}", shown[id - 1])).collect();
            assert_eq!(lines(&rig.app).await, expected);
        }
        let before = lines(&rig.app).await;
        rig.app.compact().await.unwrap();
        rig.restart().await;
        assert_eq!(lines(&rig.app).await, before);
        assert_eq!(rig.app.definition().fields[1], Field { name: "v".into(), kind: Kind::Mixed });
        assert_eq!(rig.find("v > 2 and v < 100").await, [1, 2]);
        assert_eq!(rig.find("v in (9007199254740992 9007199254740993]").await, [6]);
        assert_eq!(rig.find("v.a = 1").await, [4]);
    }
}

#[tokio::test]
async fn long_integers_are_not_rounded_to_share_a_column_with_fractions() {
    let rig = Rig::new().await;
    rig.write("{\"a\":1,\"b\":9007199254740993}\n{\"a\":0.5,\"b\":0.5}").await;
    assert_eq!(lines(&rig.app).await, ["0.5|0.5", "1|9007199254740993"]);
    assert!(rig.app.definition().fields.iter().map(|field| field.kind).eq([Kind::Float, Kind::Mixed]));
    rig.write(r#"{"id":1,"b":9007199254740993.0,"c":18446744073709551615,"d":["\u767b\u5f55"]}"#).await;
    assert!(lines(&rig.app).await[2].starts_with("NULL|9007199254740993.0|1|18446744073709551615"));
    assert_eq!(rig.find("c > 0 登录").await, [1]);
}

#[tokio::test]
async fn times_are_read_in_any_unit_and_offset() {
    let rig = Rig::new().await;
    rig.clock.store(0, std::sync::atomic::Ordering::Relaxed);
    let spellings = [
        "1772719629",
        "1772719629000",
        "1772719629000000",
        "1772719629000000000",
        r#""1772719629000000000""#,
        r#""2026-03-05T22:07:09+08:00""#,
        r#""2026-03-05T08:37:09-05:30""#,
        r#""2026-03-05 14:07:09""#,
        r#""5 Mar 2026 14:07:09""#,
        r#""05/Mar/2026:15:07:09 +0100""#,
    ];
    for name in ["_time", "@timestamp", "TS"] {
        rig.write(spellings.map(|time| format!("{{\"{name}\":{time}}}\n")).concat()).await;
    }
    rig.write("{\"time\":1772719629123456789}\n{\"_time\":1772719629.123456789}\n{\"time\":0.25}").await;
    let times = rows(&rig.app.snapshot(), Scan::default()).await.into_iter().map(|(time, _)| time);
    assert_eq!(times.collect::<Vec<_>>(), [&[0][..], &[START; 30], &[START + 123_456_789; 2]].concat());
}

#[tokio::test]
async fn a_bad_line_is_reported_by_number_and_the_rest_are_stored() {
    let ttl = Some(Duration::from_secs(60));
    let rig = Rig::with(Definition { ttl, ..Definition::default() }, Options::default()).await;
    let long = format!(r#"{{"n":"{}"}}"#, "x".repeat(limits::LINE_BYTES));
    let wide =
        format!("{{{}}}", (0..limits::FIELDS).map(|n| format!("\"f{n}\":1")).collect::<Vec<_>>().join(","));
    let bad: [(&[u8], &str); 10] = [
        (br#"{"n":"#, "cut off"),
        (b"[1]", "not a JSON object"),
        (br#"{"n":1} x"#, "byte 9"),
        (b"{\"n\":\"\xf8\"}", "not UTF-8"),
        (br#"{"other":1,"n":1,"N":2}"#, "`N` twice"),
        (br#"{"":1}"#, "cannot be empty"),
        (br#"{"timestamp":"03/05/2026"}"#, "its `timestamp` is not"),
        (br#"{"_time":1772719568}"#, "TTL"),
        (long.as_bytes(), "length of the line"),
        (wide.as_bytes(), "fields is over the limit"),
    ];
    let input = [&br#"{"n":1}"#[..]].into_iter().chain(bad.map(|(line, _)| line)).chain([&br#"{"n":3}"#[..]]);
    let rejected = load(&rig.app, &*input.collect::<Vec<_>>().join(&b'\n'), Format::Ndjson).await;
    assert_eq!(rejected.len(), bad.len(), "{rejected:?}");
    for ((number, (_, cause)), rejection) in (2..).zip(bad).zip(rejected) {
        assert!(rejection.starts_with(&format!("{number}: ")) && rejection.contains(cause), "{rejection}");
    }
    assert_eq!(lines(&rig.app).await, ["1", "3"]);
}

#[tokio::test]
async fn byte_order_marks_line_ends_and_gzip_members_make_no_difference() {
    let (first, second) = ("\u{feff}{\"n\":1}\r\n{\"n\":2}\r\n", "\n{\"n\":3}");
    let packed = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let (rig, body) = (Rig::new().await, [packed(first), packed(second)].concat());
    assert!(load(&rig.app, MultiGzDecoder::new(&*body), Format::Ndjson).await.is_empty());
    rig.write([first, second].concat().encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).await;
    assert_eq!(lines(&rig.app).await, ["1", "1", "2", "2", "3", "3"]);
    let mut cut = rig.app.reader(MultiGzDecoder::new(&body[..body.len() - 10]), Format::Ndjson);
    assert!(cut.next().unwrap().is_err() && cut.next().is_none());
}

#[tokio::test]
async fn the_combined_format_is_read_into_its_fields() {
    let input = r#"10.0.0.1 - ann lee [05/Mar/2026:14:07:09 +0000] "GET /a b?x=1?y HTTP/1.1" 200 5 "http://r/" "say \"hi\" \\" rt=3
10.0.0.2 - - [05/Mar/2026:07:07:10 -0700] "\x16\x03" 400 - "-" "-"
10.0.0.3 - - [05/Mar/2026:14:07:11 +0000] "GET / HTTP/1.1" 200 5 "-" "no end
"#;
    let rig = Rig::new().await;
    assert_eq!(
        load(&rig.app, input.as_bytes(), Format::Apache).await,
        ["3: it is not in the combined log format"]
    );
    let expected = [
        (START, r#"10.0.0.1|GET|/a b|x=1?y|200|5|http://r/|say \"hi\" \\|ann lee|rt=3"#.to_owned()),
        (START + SECOND, r"10.0.0.2|NULL|\x16\x03|NULL|400|NULL|NULL|NULL|NULL|NULL".to_owned()),
    ];
    assert_eq!(rows(&rig.app.snapshot(), Scan::default()).await, expected);
}

#[tokio::test]
async fn every_line_of_any_input_becomes_a_row_or_a_rejection() {
    let (rig, mut runner) = (Rig::new().await, TestRunner::deterministic());
    let json = r#"\{("(a|A|ts|_time|é|\\u00e9|\\ud800)":(-?[0-9]{1,22}(\.[0-9]{1,3})?(e[0-9]{1,3})?|"é?\\?"|null|\[\]),?){0,3}\}"#;
    let apache =
        r#"é - - \[05/Mar/(2026|9999):14:07:09 \+0000\] "[é \\?"]{0,4}" (200|-|é) 5 "-" "[é\\"]{0,3}"#;
    for (format, line) in
        [(Format::Ndjson, json), (Format::Apache, apache), (Format::Text, "[a-zé\\x00]{1,9}")]
    {
        let input = prop::collection::vec(line, 3000).new_tree(&mut runner).unwrap().current().join("\n");
        let pieces: Vec<_> = rig.app.reader(input.as_bytes(), format).map(Result::unwrap).collect();
        assert!(pieces[0].rows.len() > 10, "{format:?}");
        assert_eq!(pieces.iter().map(|piece| piece.rows.len() + piece.rejected.len()).sum::<usize>(), 3000);
    }
}

#[tokio::test]
async fn csv_is_read_as_spreadsheets_and_people_write_it() {
    let expected = [
        (START, "2026-03-05 14:07:09|007|a, \"b\";\n\nc|1.5".to_owned()),
        (START + SECOND, "2026/03/05 14:07:10|8|NULL|-2".into()),
    ];
    let clean =
        "time,code,note,n\n2026-03-05 14:07:09,007,\"a. \"\"b\"\";\n\nc\",1.5\n2026/03/05 14:07:10,8,,-2\n";
    for (separator, start, end) in
        [(",", "", "\n"), (";", "\u{feff}Export\n;;;\n", "\r\n"), ("\t", "\n", "\n")]
    {
        let (rig, text) =
            (Rig::new().await, clean.replace(',', separator).replace("a.", "a,").replace('\n', end));
        let rejected = load(&rig.app, (start.to_owned() + &text).as_bytes(), Format::Csv).await;
        assert_eq!(rejected.len(), usize::from(start.contains("Export")), "{rejected:?}");
        assert_eq!(rows(&rig.app.snapshot(), Scan::default()).await, expected);
    }
    let rig = Rig::new().await;
    let input =
        "ts, n\n1772719629, 1\n03/05/2026, 2\n1772719629, 3, 4\n1772719629, 5\n1772719629,\"6\n1772719629, 7";
    let rejected = load(&rig.app, input.as_bytes(), Format::Csv).await;
    assert!(
        rejected.iter().map(|line| &line[..12]).eq(["3: its `ts` ", "4: it has 3 ", "6: a quote i"]),
        "{rejected:?}"
    );
    assert_eq!(lines(&rig.app).await, ["1772719629|1", "1772719629|5"]);
    for time in ["46086.58", "Total", "05/03/26 14:07:09"] {
        assert_eq!(
            load(&rig.app, format!("time,n\n{time},1").as_bytes(), Format::Csv).await.len(),
            1,
            "{time}"
        );
    }
    let headless = rig.app.reader(&b"\n1772719629,a\n1772719629,b"[..], Format::Csv).next().unwrap();
    assert!(headless.err().unwrap().to_string().starts_with("line 2: it is not a header"));
}
