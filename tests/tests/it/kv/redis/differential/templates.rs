//! What the scripts are made of. In a template, `%x` is one word of the pool `x`, `%x?` is one or none, `%x*` up
//! to three, and `a|b` either. A template that starts with `!` is never spoiled on purpose.

pub const POOLS: &[(char, &str)] = &[
    ('s', r#"s1 s2 s3 "" \xff\x00"#),
    ('c', "c1 c2"),
    ('d', "d1 d2"),
    ('h', "h1 h2"),
    ('z', "z1 z2 z3"),
    ('k', r#"s1 s2 s3 "" \xff\x00 c1 d1 h1 h2 z1 z2 none"#),
    ('v', r#"a bc "" 5 -3 2.5 007 \x0d\x0a\x00 9223372036854775807"#),
    ('i', "1 -1 7 0 100 -40 9223372036854775807 -9223372036854775808"),
    ('f', "0.1 1.5 -2.25 3 1e3 -1.1e-5 +.5 123456.789 1e25 inf nan 1e-5000"),
    ('n', "0 1 2 3 5 -1 -2 -4 100 -100"),
    ('m', r#"a b c d e f ab "" \xff"#),
    ('p', "0 1 1 2 3 -1 5 10 1.5 0.1 -2.5e-7 1e20 inf -inf +4"),
    ('b', r#"-inf +inf -inf inf 0 1 (1 2 (2 1.5 (5 10 (inf "" 1e999"#),
    ('l', r"- + - + [a (a [b (c [d (f [ [\xff"),
    ('g', r"* s* *1 ?[12] [^s]* [a-d]* \xff* s1 s\1 *[ ** [c-a]?"),
    ('u', "ab* *1 f1?? * [a-c]"),
];

/// `%t` and `%T` are seconds and milliseconds from now, and `%e` and `%E` since the epoch. `%L` is a long text, and
/// `%B` many fields or members with a number each.
pub const COMMANDS: &str = r#"
GET %s
GET %c|%d
SET %s %v
SET %s %L
SET %s %v NX|XX? GET?
SET %s %v NX|XX? EX %t GET?
SET %s %v PX %T NX|XX|KEEPTTL|GET?
SET %s %v EXAT %e
SET %s %v PXAT %E GET?
SET %s %v keepttl xx|nx|persist?
SET %c %i
SETNX %s %v
SETEX %s %t %v
PSETEX %s %T %v
GETSET %s %v
GETDEL %s
!GETEX %k PERSIST?
!GETEX %k EX|ex %t
!GETEX %s PXAT %E|1
MGET %k %k*
MSET %s %v %s %v
MSETNX %s %v %k %v
APPEND %s %v|%L
STRLEN %s
GETRANGE|SUBSTR %s %n %n
SETRANGE %s 0|1|5|-1|20000 %v
INCR|DECR %c
INCRBY|DECRBY %c %i
INCRBYFLOAT %d|%d|%c %f
DEL|UNLINK %k %k?
EXISTS|TOUCH %k %k*
TYPE %k
RENAME|RENAMENX %s %s
RENAME|RENAMENX %z %z
RENAME %k %k
!KEYS %g
DBSIZE
EXPIRE %k %t NX|XX|GT|LT? XX|GT?
PEXPIRE %k %T|%T|%T|-5 NX|XX|GT|LT?
EXPIREAT %k %e|%e|%e|0 NX|XX|GT|LT?
PEXPIREAT %k %E NX|XX|GT|LT?
PERSIST %k
TTL|PTTL|EXPIRETIME|PEXPIRETIME %k
HSET|HMSET %h %m %v
HSET %h %m %v %m %v %m %v
HSETNX %h %m %v
HGET|HEXISTS|HSTRLEN %h %m
HMGET %h %m %m*
HGETALL|HKEYS|HVALS|HLEN %h
HDEL %h %m %m*
HINCRBY %h %m %i
HINCRBYFLOAT %h %m %f
!HSET wide %B
!HSET wide %m %L|%v
!HDEL wide %B
!HINCRBY|HINCRBYFLOAT wide %m 3
!HMGET wide %m 17 400
!HGETALL|HKEYS|HVALS|HLEN wide
ZADD %z %p %m %p %m %p %m
ZADD %z %p %m %p %m %p %m
ZADD %z NX|XX? GT|LT? CH? %p %m %p %m
ZADD %z NX|XX? GT|LT? INCR %p %m
ZINCRBY %z %p %m
ZSCORE|ZRANK|ZREVRANK %z %m
ZMSCORE %z %m %m*
ZCARD %z
ZCOUNT %z %b %b
ZRANGE %z %n %n REV? WITHSCORES?
ZRANGE %z 0 -1 WITHSCORES
ZRANGE %z %b %b BYSCORE REV? WITHSCORES?
ZRANGE %z %b %b LIMIT %n %n BYSCORE? REV?
ZREVRANGE %z %n %n WITHSCORES?
ZRANGEBYSCORE|ZREVRANGEBYSCORE %z %b %b WITHSCORES?
ZRANGEBYSCORE|ZREVRANGEBYSCORE %z %b %b LIMIT %n %n
ZREM %z %m %m?
ZREMRANGEBYRANK %z %n %n
ZREMRANGEBYSCORE %z %b %b
ZPOPMIN|ZPOPMAX %z %n?
!ZUNIONSTORE|ZINTERSTORE %z|%s 2 %z|%k %z
!ZUNIONSTORE|ZINTERSTORE %z 3 %z %z %z AGGREGATE SUM|MIN|MAX
!ZUNIONSTORE|ZINTERSTORE %z 2 %z %z WEIGHTS 1|2|0.5|-3|0 1|2|inf
!ZADD lex 0 %m 0 %m 0 %m
!ZRANGEBYLEX|ZREVRANGEBYLEX|ZLEXCOUNT|ZREMRANGEBYLEX lex %l %l
!ZRANGEBYLEX|ZREVRANGEBYLEX lex %l %l LIMIT %n %n
!ZRANGE lex %l %l BYLEX REV? WITHSCORES?
!ZADD tall %B
!ZREM tall %B
!ZRANGE tall 100|-300 140|-250 REV? WITHSCORES
!ZRANK|ZREVRANK tall 17|400|901
!ZREMRANGEBYRANK tall 50 150
!EXPIRE|EXPIRE|EXPIRE|EXPIRE|DEL wide|tall %t
PING %v?
ECHO %v
SELECT 0|0|0|0|0|0|1|16
!CLIENT SETNAME web|""|a\x20b
!CLIENT GETNAME
"#;

/// They make a transaction likely to matter.
pub const TRANSACTIONS: &str = "
!MULTI
!EXEC|EXEC|EXEC|EXEC|DISCARD
!EXEC
WATCH %k %k*
!WATCH|WATCH|UNWATCH %k?
";

pub const SCANS: &str = "
SCAN CURSOR
SCAN CURSOR COUNT 1|3 MATCH %g
SCAN CURSOR TYPE string|hash|ZSET|list
HSCAN %h|%k CURSOR MATCH %u
HSCAN wide CURSOR COUNT 70|5000 MATCH %u
ZSCAN %z|%k CURSOR COUNT 2
ZSCAN tall CURSOR COUNT 200 MATCH %u
";

/// What a spoiled command gets in place of a word, or after its last.
pub const JUNK: &str = r#"x "" -1 0 1.5 NX 99999999999999999999 %h %z s1"#;

/// Run in order, once on each protocol, for what chance would not reach or where it would find known differences.
pub const FIXED: &str = r#"
FLUSHALL x
FLUSHALL ASYNC
SET s v
HSET h f 1
ZADD z 1 a
SET gone v
SET gone w PXAT 1 GET
GET gone
GETEX s EX 0
GETEX s EX 1 PERSIST
GETEX s KEEPTTL
SET s v EX 9223372036854775807
SET s v PX 9223372036854775807
SET s v EX 1000 EX 2000
EXPIRE s 9223372036854775807
EXPIRE s -9223372036854775807
EXPIRE s 1000 NX GT
EXPIRE s 1000 GT LT
SCAN x
SCAN 0 COUNT 0
SCAN 0 COUNT x
SCAN 0 MATCH
HSCAN h 0 TYPE hash
ZSCAN z 0 COUNT
ZADD z 1e-400 a
ZADD z 1e999 a
ZADD z nan a
ZADD z \x201 a
ZCOUNT z \x201 (
ZRANGEBYLEX s - +
ZLEXCOUNT h + -
ZREMRANGEBYLEX z a b
ZUNIONSTORE o 0 z
ZUNIONSTORE o x z
ZUNIONSTORE o 2 z
ZINTERSTORE o 1 z WEIGHTS x
ZINTERSTORE o 1 z WEIGHTS 1 2
ZINTERSTORE o 1 z AGGREGATE AVG
INCRBYFLOAT f 1.1e4000
INCRBYFLOAT f -1.1e4000
EVAL RELEASE 1 s other
EVAL RELEASE 1 s v
EVAL ADD 1 s new 5000
EVAL ADD 1 s newer 5000
GET s
TTL s
EVALSHA 0123456789012345678901234567890123456789 0
TIME
INFO
INFO nothing
CLIENT ID
CLIENT
CONFIG GET databases
CONFIG GET maxmemory-pol*
CONFIG GET
COMMAND COUNT
COMMAND LIST
COMMAND INFO nothing
HELLO 4
HELLO x
HELLO
AUTH a b c
FLUSHDB SYNC
DBSIZE
SELECT 1
MULTI
RESET
GET s
AUTH shop shop-secret
EXEC
QUIT
"#;

pub const SCRIPTS: [(&str, &str); 2] = [
    (
        "RELEASE",
        "if redis.call('get',KEYS[1]) == ARGV[1] then return redis.call('del',KEYS[1]) else return 0 end",
    ),
    ("ADD", "return redis.call('exists',KEYS[1])<1 and redis.call('setex',KEYS[1],ARGV[2],ARGV[1])"),
];
