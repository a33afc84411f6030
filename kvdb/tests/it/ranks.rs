use std::time::Duration;

use bytesize::ByteSize;
use fairgate_config::KvSettings;
use fairgate_kvdb::*;

use crate::rig::*;

fn add(numbers: std::ops::Range<i64>) -> Action {
    let members = numbers.map(|number| (bytes(format!("m{number}")), Score::Integer(number))).collect();
    Action::Add { members, condition: Condition::default() }
}

async fn scores(rig: &Rig, action: Action) -> (u64, Vec<f64>) {
    let Ok(Reply::Members { first, members }) = rig.act("board", action).await else { panic!("no members") };
    (first, members.into_iter().map(|(_, score)| score.to_float()).collect())
}

#[tokio::test]
async fn a_capped_board_keeps_its_top_through_eviction_and_restart() {
    let mut rig = Rig::with(KvSettings { board_memory: ByteSize(0), ..KvSettings::default() }).await;
    rig.act("board", add(0..5000)).await.unwrap();
    assert_eq!(rig.act("board", Action::Cap(3000)).await, Ok(Reply::Count(1)));
    let around = || Action::Around { member: bytes("m4998"), reach: 2, order: Order::Descending };
    assert_eq!(scores(&rig, around()).await, (0, vec![4999.0, 4998.0, 4997.0, 4996.0]));
    // A scan sends the buffer to the engine, after which the board may leave memory.
    rig.scan(b"", Order::Ascending).await;
    tokio::time::sleep(Duration::from_millis(3200)).await;
    rig.act("board", add(5000..5002)).await.unwrap();
    rig.restart().await;
    assert_eq!(scores(&rig, around()).await, (1, vec![5000.0, 4999.0, 4998.0, 4997.0, 4996.0]));
    assert_eq!(scores(&rig, Action::Pop { count: 1, order: Order::Ascending }).await, (0, vec![2002.0]));
    assert_eq!(rig.tenant.usage().records, 3000);
    rig.act("board", Action::Expire(Expiry::In(0), Condition::default())).await.unwrap();
    assert_eq!(rig.tenant.usage(), Usage::default());
    rig.store.close().await;
}

#[tokio::test]
async fn one_command_removes_a_whole_board_or_a_limited_part() {
    let rig = Rig::with(KvSettings::default()).await;
    let limit = limits::REMOVED_MEMBERS as i64;
    rig.act("board", add(0..limit + 2)).await.unwrap();
    let lowest = |count: i64| Action::RemoveRange(Box::new(Span::Ranks(0, count - 1)));
    for action in
        [lowest(limit + 1), Action::Cap(1), Action::Pop { count: limit as u64 + 1, order: Order::Ascending }]
    {
        assert!(matches!(rig.act("board", action).await, Err(Error::TooLarge { unit: "members", .. })));
    }
    assert_eq!(rig.act("board", lowest(limit + 2)).await, Ok(Reply::Count(limit as u64 + 2)));
    rig.store.close().await;
}

#[tokio::test]
async fn a_tenant_whose_boards_fill_the_memory_takes_no_more_until_they_leave() {
    let rig = Rig::with(KvSettings { board_memory: ByteSize(0), ..KvSettings::default() }).await;
    let other = async || rig.store.tenant(2).run(Op::on_key(0, bytes("board"), add(0..1))).await;
    for half in [0, 1] {
        let members = (0..32_000).map(|n| (bytes(format!("{half}{n:01000}")), Score::Integer(n))).collect();
        rig.act("board", Action::Add { members, condition: Condition::default() }).await.unwrap();
    }
    eventually("the board may not grow", async || rig.act("board", add(0..1)).await.is_err()).await;
    assert!(rig.act("next", add(0..1)).await.unwrap_err().to_string().contains("kv.board_memory"));
    other().await.unwrap();
    rig.run_all([set("item", "v", Expiry::Never)]).await;
    eventually("the unused board has left", async || rig.act("next", add(0..1)).await.is_ok()).await;
    rig.store.close().await;
}

#[tokio::test]
async fn conditional_changes_leave_what_is_not_as_expected() {
    let rig = Rig::with(KvSettings::default()).await;
    let rescore = |from, to: Option<i64>| Action::Rescore {
        member: bytes("m1"),
        from: Score::Integer(from),
        to: to.map(Score::Integer),
    };
    assert_eq!(rig.act("board", rescore(1, Some(5))).await, Ok(Reply::Count(0)));
    assert_eq!(rig.act("n", Action::IncrementPresent(1)).await, Ok(Reply::Nil));
    assert_eq!(rig.tenant.usage(), Usage::default());
    rig.act("board", add(1..2)).await.unwrap();
    for (from, to, count) in [(2, Some(9), 0), (1, Some(5), 1), (1, None, 0), (5, None, 1)] {
        assert_eq!(rig.act("board", rescore(from, to)).await, Ok(Reply::Count(count)));
    }
    assert_eq!(rig.tenant.usage(), Usage::default());
    rig.act("n", Action::Increment(1)).await.unwrap();
    assert_eq!(rig.act("n", Action::IncrementPresent(2)).await, Ok(Reply::Number(3)));
    rig.store.close().await;
}

#[test]
fn scores_are_ordered_exactly_across_integers_and_doubles() {
    let texts =
        ["-inf", "-1e19", "-9223372036854775808", "-0.5", "0", "0.5", "9007199254740992", "9007199254740993"];
    let scores: Vec<_> = texts.iter().chain(&["9223372036854775807", "9223372036854775808", "inf"]).collect();
    let scores: Vec<_> = scores.iter().map(|text| Score::parse(text.as_bytes()).unwrap()).collect();
    for (i, a) in scores.iter().enumerate() {
        scores.iter().enumerate().for_each(|(j, b)| assert_eq!(a.cmp(b), i.cmp(&j), "{a:?} {b:?}"));
    }
    assert_eq!(Score::parse(b"-0.0"), Some(Score::Integer(0)));
    assert_eq!((Score::parse(b"nan"), Score::parse(b"1e999")), (None, None));
    assert_eq!(scores[8].plus(Score::Integer(1)), Err(Error::Overflow));
    assert_eq!(scores[0].plus(scores[10]), Err(Error::Undefined));
}
