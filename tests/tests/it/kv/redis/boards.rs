//! Sorted sets, where they go beyond Redis or must hold at size.

use fairgate_tests::sized;

use super::{check, connect, start};

#[test]
fn integer_scores_are_exact_and_ties_go_by_name_through_a_restart() {
    let mut stack = start("");
    check(
        &mut connect(&stack),
        r#"ZADD big 9007199254740993 a 9007199254740992 z => 2
           ZSCORE big a => "9007199254740993"
           ZREVRANGE big 0 -1 => ["a", "z"]
           ZINCRBY big 3 z => "9007199254740995"
           ZADD big 9223372036854775807 m => 1
           ZINCRBY big 1 m => (error) ERR increment or decrement would overflow
           ZADD lb 10 c 10 a 10 b 20 d -5 e => 5"#,
    );
    let state = r#"ZMSCORE big a z m => ["9007199254740993", "9007199254740995", "9223372036854775807"]
                   ZRANGE lb 0 -1 => ["e", "a", "b", "c", "d"]
                   ZREVRANGE lb 0 -1 => ["d", "c", "b", "a", "e"]
                   ZRANK lb a => 1
                   ZREVRANK lb a => 3
                   ZREVRANGEBYSCORE lb 10 10 => ["c", "b", "a"]"#;
    check(&mut connect(&stack), state);
    stack.gateway.restart();
    check(&mut connect(&stack), state);
}

#[test]
fn a_board_is_capped_and_shows_a_members_neighbours() {
    let stack = start("");
    check(
        &mut connect(&stack),
        r#"ZCAP lb 3 => 0
           ZADD lb 1 a 2 b 3 c 4 d => 4
           ZAROUND lb b 1 => [0, ["a", "1", "b", "2", "c", "3"]]
           ZAROUND lb a 1 REV => [2, ["b", "2", "a", "1"]]
           ZAROUND lb nobody 1 => nil[]
           ZCAP lb -1 => (error) ERR value is out of range, must be positive
           ZCAP lb 3 => 1
           ZADD lb 9 e => 1
           ZRANGE lb 0 -1 => ["c", "d", "e"]
           ZCAP lb 0 => 1
           ZADD lb 0 f => 1
           HELLO 3 => {"server"...
           ZAROUND lb f 1 => [0, [["f", (double) 0], ["c", (double) 3]]]"#,
    );
}

#[test]
fn a_union_that_is_refused_leaves_its_target_alone() {
    let stack = start("");
    stack.gateway.set_limits(super::TENANT, &["max_kv_records=8"]);
    check(
        &mut connect(&stack),
        r#"ZADD week 9223372036854775807 a 2 b 3 c 4 d => 4
           ZADD all 1 a => 1
           ZUNIONSTORE all 2 all week => (error) ERR increment or decrement would overflow
           ZUNIONSTORE all 2 all week AGGREGATE MAX => (error) OOM...
           ZRANGE all 0 -1 WITHSCORES => ["a", "1"]"#,
    );
}

#[test]
fn ranks_are_right_on_a_board_at_scale() {
    let (stack, size) = (start(""), sized(20_000, 1_000_000));
    let mut client = connect(&stack);
    let add = |thousand: u32| {
        let members = (1..=1000).map(|n| thousand * 1000 + n).flat_map(|n| [n.to_string(), format!("m{n}")]);
        ["ZADD".into(), "lb".into()].into_iter().chain(members).collect()
    };
    assert!(client.pipeline((0..size / 1000).map(add)).iter().all(|added| added.integer() == 1000));
    let (high, half) = (size / 10 * 9, size / 2);
    let transcript = format!(
        r#"ZRANK lb m{high} => {}
           ZREVRANK lb m{high} => {}
           ZRANGE lb {half} {half} => ["m{}"]
           ZREVRANGE lb 0 0 => ["m{size}"]"#,
        high - 1,
        size / 10,
        half + 1
    );
    check(&mut client, &transcript);
    let all = client.run("ZRANGE lb 0 -1");
    assert!(all.items().iter().map(|member| member.text()).eq((1..=size).map(|n| format!("m{n}"))));
}
