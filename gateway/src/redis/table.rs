//! Every command that the port has. `COMMAND` and the table in the manual are made from this.

use fairgate_kvdb::Order::{Ascending, Descending};
use fairgate_kvdb::{Action, Command, Kind};

use super::catalog::{self, Control, Group, Handler, Spec};
use super::commands::keys::{INSPECT, MILLISECONDS, SECONDS, UNIX_MILLISECONDS, UNIX_SECONDS};
use super::commands::ranges::By;
use super::commands::{boards, hashes, keys, ranges, scans, server, strings};
use super::fault::Fault;
use super::render::Form;

const fn read(name: &'static str, arity: i8, translate: catalog::Translate) -> Spec {
    Spec { name, arity, flag: Some("readonly"), keys: [1, 1, 1], handler: Handler::Store(translate) }
}

const fn write(name: &'static str, arity: i8, translate: catalog::Translate) -> Spec {
    Spec { flag: Some("write"), ..read(name, arity, translate) }
}

const fn other(name: &'static str, arity: i8, handler: Handler) -> Spec {
    Spec { name, arity, flag: None, keys: [0, 0, 0], handler }
}

const fn local(name: &'static str, arity: i8, answer: catalog::Respond) -> Spec {
    other(name, arity, Handler::Local(answer))
}

const fn control(name: &'static str, arity: i8, control: Control) -> Spec {
    other(name, arity, Handler::Control(control))
}

const NO_KEYS: [i8; 3] = [0, 0, 0];
const TWO_KEYS: [i8; 3] = [1, 2, 1];
const ALL_KEYS: [i8; 3] = [1, -1, 1];
const PAIRS: [i8; 3] = [1, -1, 2];

pub static GROUPS: &[Group] = &[
    Group { title: "Strings", commands: STRINGS },
    Group { title: "Counters", commands: COUNTERS },
    Group { title: "Keys", commands: KEYS },
    Group { title: "Expiry", commands: EXPIRY },
    Group { title: "Hashes", commands: HASHES },
    Group { title: "Sorted sets", commands: SORTED_SETS },
    Group { title: "Transactions", commands: TRANSACTIONS },
    Group { title: "Connection", commands: CONNECTION },
    Group { title: "Server", commands: SERVER },
];

const STRINGS: &[Spec] = &[
    read("get", 2, |c| c.on_key(Action::Get, Form::Plain)),
    write("set", -3, strings::set),
    write("setnx", 3, strings::set_new),
    write("setex", 4, |c| strings::set_expiring(c, SECONDS)),
    write("psetex", 4, |c| strings::set_expiring(c, MILLISECONDS)),
    write("getset", 3, strings::swap),
    write("getdel", 2, |c| c.on_key(Action::Take, Form::Plain)),
    write("getex", -2, strings::get_and_expire),
    read("mget", -2, |c| Ok((c.on_every_key(&Action::Get), Form::Texts))).with(ALL_KEYS),
    write("mset", -3, |c| strings::set_many(c, false)).with(PAIRS),
    write("msetnx", -3, |c| strings::set_many(c, true)).with(PAIRS),
    write("append", 3, |c| c.on_key(Action::Append(c.shared(2)), Form::Plain)),
    read("strlen", 2, |c| c.on_key(INSPECT, Form::Length(Kind::Text))),
    read("getrange", 4, strings::get_range),
    read("substr", 4, strings::get_range),
    write("setrange", 4, strings::set_range),
];

const COUNTERS: &[Spec] = &[
    write("incr", 2, |c| c.on_key(Action::Increment(1), Form::Plain)),
    write("decr", 2, |c| c.on_key(Action::Increment(-1), Form::Plain)),
    write("incrby", 3, |c| c.on_key(Action::Increment(c.integer(2)?), Form::Plain)),
    write("decrby", 3, strings::decrement_by),
    write("incrbyfloat", 3, |c| c.on_key(Action::IncrementDecimal(c.shared(2)), Form::Plain)),
];

const KEYS: &[Spec] = &[
    write("del", -2, |c| keys::count(c, Action::Delete)).with(ALL_KEYS),
    write("unlink", -2, |c| keys::count(c, Action::Delete)).with(ALL_KEYS),
    read("exists", -2, |c| keys::count(c, INSPECT)).with(ALL_KEYS),
    read("touch", -2, |c| keys::count(c, INSPECT)).with(ALL_KEYS),
    read("type", 2, |c| c.on_key(INSPECT, Form::Type)),
    write("rename", 3, |c| keys::rename(c, true)).with(TWO_KEYS),
    write("renamenx", 3, |c| keys::rename(c, false)).with(TWO_KEYS),
    read("scan", -2, |c| scans::scan(c, None)).with(NO_KEYS),
    Spec { flag: Some("readonly"), ..control("keys", 2, Control::Keys) },
    read("dbsize", 1, |_| Ok((Command::Size, Form::Plain))).with(NO_KEYS),
    write("flushdb", -1, |c| keys::flush(c, false)).with(NO_KEYS),
    write("flushall", -1, |c| keys::flush(c, true)).with(NO_KEYS),
];

const EXPIRY: &[Spec] = &[
    write("expire", -3, |c| keys::expire(c, SECONDS)),
    write("pexpire", -3, |c| keys::expire(c, MILLISECONDS)),
    write("expireat", -3, |c| keys::expire(c, UNIX_SECONDS)),
    write("pexpireat", -3, |c| keys::expire(c, UNIX_MILLISECONDS)),
    write("persist", 2, keys::persist),
    read("ttl", 2, |c| c.on_key(INSPECT, Form::Expiry(SECONDS))),
    read("pttl", 2, |c| c.on_key(INSPECT, Form::Expiry(MILLISECONDS))),
    read("expiretime", 2, |c| c.on_key(INSPECT, Form::Expiry(UNIX_SECONDS))),
    read("pexpiretime", 2, |c| c.on_key(INSPECT, Form::Expiry(UNIX_MILLISECONDS))),
];

const HASHES: &[Spec] = &[
    read("hget", 3, |c| hashes::get(c, Form::First)),
    read("hmget", -3, |c| hashes::get(c, Form::Plain)),
    read("hexists", 3, |c| hashes::get(c, Form::FieldExists)),
    read("hstrlen", 3, |c| hashes::get(c, Form::FieldLength)),
    read("hgetall", 2, |c| hashes::get_all(c, true, true)),
    read("hkeys", 2, |c| hashes::get_all(c, true, false)),
    read("hvals", 2, |c| hashes::get_all(c, false, true)),
    read("hlen", 2, |c| c.on_key(INSPECT, Form::Length(Kind::Hash))),
    read("hscan", -3, |c| scans::scan(c, Some(Kind::Hash))),
    write("hset", -4, |c| hashes::set(c, false, Form::Plain)),
    write("hmset", -4, |c| hashes::set(c, false, Form::Ok)),
    write("hsetnx", 4, |c| hashes::set(c, true, Form::Plain)),
    write("hdel", -3, |c| c.on_key(Action::HashDelete(c.shared_from(2).collect()), Form::Plain)),
    write("hincrby", 4, hashes::increment),
    write("hincrbyfloat", 4, hashes::increment_decimal),
];

const SORTED_SETS: &[Spec] = &[
    write("zadd", -4, |c| boards::add(c, false)),
    write("zincrby", 4, |c| boards::add(c, true)),
    read("zscore", 3, |c| boards::scores(c, Form::First)),
    read("zmscore", -3, |c| boards::scores(c, Form::Plain)),
    read("zrank", 3, |c| boards::rank(c, Ascending)),
    read("zrevrank", 3, |c| boards::rank(c, Descending)),
    read("zcard", 2, |c| c.on_key(INSPECT, Form::Length(Kind::Board))),
    read("zcount", 4, |c| ranges::count(c, By::Score)),
    read("zlexcount", 4, |c| ranges::count(c, By::Name)),
    read("zrange", -4, |c| ranges::range(c, None)),
    read("zrevrange", -4, |c| ranges::range(c, Some((By::Rank, Descending)))),
    read("zrangebyscore", -4, |c| ranges::range(c, Some((By::Score, Ascending)))),
    read("zrevrangebyscore", -4, |c| ranges::range(c, Some((By::Score, Descending)))),
    read("zrangebylex", -4, |c| ranges::range(c, Some((By::Name, Ascending)))),
    read("zrevrangebylex", -4, |c| ranges::range(c, Some((By::Name, Descending)))),
    read("zscan", -3, |c| scans::scan(c, Some(Kind::Board))),
    write("zrem", -3, |c| c.on_key(Action::Remove(c.shared_from(2).collect()), Form::Plain)),
    write("zremrangebyrank", 4, |c| ranges::remove(c, By::Rank)),
    write("zremrangebyscore", 4, |c| ranges::remove(c, By::Score)),
    write("zremrangebylex", 4, |c| ranges::remove(c, By::Name)),
    write("zpopmin", -2, |c| boards::pop(c, Ascending)),
    write("zpopmax", -2, |c| boards::pop(c, Descending)),
    write("zunionstore", -4, |c| boards::combine(c, false)),
    write("zinterstore", -4, |c| boards::combine(c, true)),
    write("zcap", 3, boards::cap),
    read("zaround", -4, boards::around),
];

const TRANSACTIONS: &[Spec] = &[
    control("multi", 1, Control::Multi),
    control("exec", 1, Control::Exec),
    control("discard", 1, Control::Discard),
    control("watch", -2, Control::Watch).with(ALL_KEYS),
    control("unwatch", 1, Control::Unwatch),
    control("eval", -3, Control::Eval),
    // Clients answer this error by sending the script's text.
    local("evalsha", -3, |_, _| Err(Fault::fixed("NOSCRIPT No matching script. Please use EVAL."))),
];

const CONNECTION: &[Spec] = &[
    control("auth", -2, Control::Auth),
    control("hello", -1, Control::Hello),
    control("select", 2, Control::Select),
    control("reset", 1, Control::Reset),
    control("quit", -1, Control::Quit),
    local("ping", -1, server::ping),
    local("echo", 2, server::echo),
    other("client", -2, Handler::Family(CLIENT)),
];

const CLIENT: &[Spec] = &[
    local("client|id", 2, server::client_id),
    local("client|getname", 2, server::get_name),
    local("client|setname", 3, server::set_name),
    local("client|setinfo", 4, server::set_info),
];

const SERVER: &[Spec] = &[
    other("info", -1, Handler::Store(server::info)),
    local("time", 1, server::time),
    other("config", -2, Handler::Family(&[local("config|get", -3, server::get_config)])),
    other("command", -1, Handler::Family(COMMAND)),
];

const COMMAND: &[Spec] = &[
    local("command|info", -2, catalog::describe),
    local("command|count", 2, catalog::count),
    local("command|list", 2, catalog::list),
];
