use fairgate_analytics_backend::*;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::rig::*;

/// The same from memory, from a segment for each row, and from one segment.
async fn check(rows: &[serde_json::Value], cases: &[(&str, &[u32])]) {
    let (unflushed, flushed) = (Rig::new().await, Rig::new().await);
    for (id, mut row) in (1..).zip(rows.iter().cloned()) {
        row["id"] = json!(id);
        unflushed.write(row.to_string()).await;
        flushed.write(row.to_string()).await;
        flushed.app.flush().await.unwrap();
    }
    for (stage, rig) in [&unflushed, &flushed, &flushed].into_iter().enumerate() {
        if stage == 2 {
            rig.app.compact().await.unwrap();
            assert!(rig.app.snapshot().segments() < rows.len());
        }
        for (search, expected) in cases {
            assert_eq!(rig.find(search).await, *expected, "{search}, at stage {stage}");
        }
    }
}

#[tokio::test]
async fn rows_and_searches_are_split_into_the_same_words() {
    let long = "x".repeat(300);
    let rows = ["Conn-Reset by peer", "connection reset", "reset conn", &long, "ΟΔΟΣ Größe a_b"]
        .map(|msg| json!({ "msg": msg }));
    let cases: &[(&str, &[u32])] = &[
        ("CONN", &[1, 3]),
        (r#""conn reset""#, &[1]),
        ("conn-reset", &[1]),
        ("conn*", &[1, 2, 3]),
        (r#""conn*""#, &[1, 3]),
        ("*onnec*", &[2]),
        ("c?nn", &[1, 3]),
        (&long, &[4]),
        (&long[1..], &[]),
        (&format!("{}*", &long[1..]), &[4]),
        (&format!("not {}", &long[..64]), &[1, 2, 3, 4, 5]),
        ("οδος grÖße b", &[5]),
    ];
    check(&rows, cases).await;
}

#[tokio::test]
async fn text_without_spaces_is_searched_by_its_characters() {
    let rows = ["用户登录失败", "登录成功", "录像登出", "订单A17支付失败"].map(|msg| json!({ "msg": msg }));
    let cases: &[(&str, &[u32])] = &[
        ("登录", &[1, 2]),
        ("失败", &[1, 4]),
        ("录", &[1, 2, 3]),
        ("A17", &[4]),
        ("录登", &[]),
        ("失败*", &[1, 4]),
    ];
    check(&rows, cases).await;
}

#[tokio::test]
async fn fields_numbers_and_operators_mean_what_they_say() {
    let rows = [
        json!({"method": "GET", "status": 200, "agent": "botty", "ok": true, "http": {"Host": "a.example", "t": {"ms": 5}}}),
        json!({"method": "GET", "status": 300, "agent": "curl", "http": {"host": "line\nbreak", "t.ms": 7.5}}),
        json!({"method": "POST", "status": 503, "note": "get or not", "user name": "ann"}),
        json!({"method": "GET", "status": 299.5, "ok": false}),
    ];
    let cases: &[(&str, &[u32])] = &[
        ("", &[1, 2, 3, 4]),
        ("*", &[1, 2, 3, 4]),
        ("get", &[1, 2, 3, 4]),
        ("METHOD:get AND NOT bot*", &[2, 4]),
        ("method: get not agent:*", &[4]),
        ("curl or post and status>=500", &[2, 3]),
        ("(curl or post) status>=500", &[3]),
        ("status in [200 300)", &[1, 4]),
        ("status:>=500 or status:<299", &[1, 3]),
        ("status in (200, 300]", &[2, 4]),
        ("status:(200 or 503)", &[1, 3]),
        ("status=299.5 or status<-1", &[4]),
        ("503", &[3]),
        ("ok:true", &[1]),
        ("not ok:true", &[2, 3, 4]),
        (r#""or" "user name":ann"#, &[3]),
        ("http.host:example", &[1]),
        ("http.host:break", &[2]),
        ("break", &[2]),
        ("http.t.ms > 4", &[1, 2]),
        ("http.t:*", &[1]),
    ];
    check(&rows, cases).await;
}

#[test]
fn a_search_that_could_mislead_is_refused_with_its_cause() {
    let fields = Fields::from(vec![Field { name: "a".into(), kind: Kind::Text }]);
    for (search, cause) in [
        ("b:1", "no field `b`"),
        ("a:", "character 3: a word is missing"),
        ("a:/", "only letters and digits"),
        ("x and", "a word is missing"),
        ("or x", "put it in quotes"),
        ("-x", "write `not`"),
        ("a:!x", "write `not`"),
        ("a:[400 TO 599]", "a range looks like"),
        ("a:(warn,error)", "write `or`"),
        ("a:(>5)", "a comparison looks like"),
        ("_time > 5", "WHERE"),
        ("a != 1", "write `not"),
        ("a = x", "write field:text"),
        ("a in (1, 2)", "for a list"),
        ("(x", "not closed"),
        ("x)", "closes nothing"),
        ("\"x", "not closed"),
        (&"(".repeat(10_000), "depth"),
        (&"not ".repeat(4000), "depth"),
        (&"x ".repeat(513), "number of words"),
        (&"x-".repeat(129), "words in a phrase"),
        (&"*x".repeat(65), "first wildcard"),
    ] {
        let error = Search::parse(search, &fields).unwrap_err().to_string();
        assert!(error.contains(cause), "{search}: {error}");
    }
    let (mut runner, mut accepted) = (TestRunner::deterministic(), 0);
    let texts = r#"(a|é|登|not |or |and |in |[-*?:=<>!.,1 "\\()\[\]]){0,9}"#.boxed();
    for _ in 0..20_000 {
        accepted +=
            usize::from(Search::parse(&texts.new_tree(&mut runner).unwrap().current(), &fields).is_ok());
    }
    assert!(accepted > 1000);
}

type Row = (Vec<String>, Option<i64>);
type Model = Box<dyn Fn(&Row) -> bool>;

/// Half are common, and half have a row or a few.
fn word(random: &mut StdRng) -> String {
    let most = *[4, 3000].choose(random).unwrap();
    format!("w{}", random.random_range(0..most))
}

fn some_search(random: &mut StdRng, depth: u32) -> (String, Model) {
    let (a, b, number) = (word(random), word(random), random.random_range(0..9));
    let kind = random.random_range(0..if depth == 0 { 5 } else { 9 });
    let mut part = || some_search(random, depth - 1);
    match kind {
        0 => (a.to_uppercase(), Box::new(move |row| row.0.contains(&a))),
        1 => (format!("msg:{a}*"), Box::new(move |row| row.0.iter().any(|word| word.starts_with(&a)))),
        2 => (
            format!("msg:*{number}7"),
            Box::new(move |row| row.0.iter().any(|word| word.ends_with(&format!("{number}7")))),
        ),
        3 => (
            format!("\"{a} {b}\""),
            Box::new(move |row| row.0.windows(2).any(|pair| pair[0] == a && pair[1] == b)),
        ),
        4 => (format!("n >= {number}"), Box::new(move |row| row.1.is_some_and(|n| n >= number))),
        5 | 6 => {
            let (text, model) = part();
            (format!("not {text}"), Box::new(move |row| !model(row)))
        }
        _ => {
            let ((left, first), (right, second)) = (part(), part());
            match kind {
                7 => (format!("({left} {right})"), Box::new(move |row| first(row) && second(row))),
                _ => (format!("({left} or {right})"), Box::new(move |row| first(row) || second(row))),
            }
        }
    }
}

#[tokio::test]
async fn random_searches_find_what_a_plain_filter_does() {
    let (rig, random, mut model) = (Rig::new().await, &mut StdRng::seed_from_u64(1), Vec::<Row>::new());
    for count in [9000, 300, 20, 200] {
        rig.app.flush().await.unwrap();
        let mut input = String::new();
        for _ in 0..count {
            let words: Vec<_> = (0..random.random_range(0..4)).map(|_| word(random)).collect();
            let number = Some(random.random_range(0..12)).filter(|number| *number < 9);
            input += &format!("{}\n", json!({"id": model.len(), "msg": words.join(", "), "n": number}));
            model.push((words, number));
        }
        rig.write(input).await;
    }
    for _ in 0..80 {
        let (search, holds) = some_search(random, 3);
        let expected: Vec<_> = (0..).zip(&model).filter(|(_, row)| holds(row)).map(|(id, _)| id).collect();
        assert!(rig.find(&search).await == expected, "{search}");
    }
}
