//! A client's life: all requests that have arrived are run as a batch, and answered with one write.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Buf;
use fairgate_config::TenantPort;
use fairgate_kvdb::cache::{CacheError, Mode, Write};
use smallvec::SmallVec;
use tokio::task::yield_now;

use super::answer::Answer;
use super::binary::{self, Binary};
use super::request::{Command, Dialect, Exptime, Fault, Keys, Manner, Need, Request};
use super::text::Text;
use super::{execute, statistics};
use crate::admission::budget::Budget;
use crate::door::{Connection, End};
use crate::error::Refusal;

/// How many requests, or keys of one get, are served before other clients get a turn.
const TURN: usize = 512;

/// A client of a tenant's `own` port does not log in.
pub async fn serve(mut connection: Connection, own: Option<Arc<TenantPort>>) {
    if connection.fill().await.is_err() {
        return;
    }
    let entry = own.map_or(Ok(()), |port| connection.enter(&port));
    if connection.input.first() == Some(&binary::REQUEST) {
        converse::<Binary>(&mut connection, entry).await;
    } else {
        converse::<Text>(&mut connection, entry).await;
    }
}

async fn converse<D: Dialect>(connection: &mut Connection, entry: Result<(), Refusal>) {
    let Err(End(reason)) = match entry {
        Ok(()) => run::<D>(connection).await,
        Err(refusal) => Err(End(Some(refusal))),
    };
    if let Some(refusal) = &reason {
        let manner = D::parse(&connection.input).map(|(request, _)| request.manner).unwrap_or_default();
        let request = Request { command: Command::Quit, manner: Manner { is_quiet: false, ..manner } };
        D::write(&request, Answer::Refused(refusal), connection);
    }
    connection.close(reason.is_some()).await;
}

async fn run<D: Dialect>(connection: &mut Connection) -> Result<Infallible, End> {
    loop {
        let input = std::mem::take(&mut connection.input);
        let outcome = run_batch::<D>(connection, &input).await;
        connection.input = input;
        let (mut length, need) = outcome?;
        // A value that was refused is dropped as it comes.
        while length > connection.input.len() {
            length -= connection.input.len();
            connection.input.clear();
            connection.flush().await?;
            connection.fill().await?;
        }
        connection.input.advance(length);
        match need {
            Some(need) => {
                connection.flush().await?;
                wait_for(need, connection).await?;
            }
            None => yield_now().await,
        }
    }
}

/// No byte is looked at twice, however slowly a long request comes.
async fn wait_for(need: Need, connection: &mut Connection) -> Result<(), End> {
    loop {
        let seen = connection.input.len();
        connection.fill().await?;
        let input = &connection.input;
        let is_met = match need {
            Need::Bytes(length) => input.len() >= length,
            Need::Line(limit) => input.len() >= limit || memchr::memchr(b'\n', &input[seen..]).is_some(),
        };
        if is_met {
            return Ok(());
        }
    }
}

/// Returns the length of the requests that it has run, and what the next one lacks, if that is why it stopped.
async fn run_batch<D: Dialect>(
    connection: &mut Connection,
    input: &[u8],
) -> Result<(usize, Option<Need>), End> {
    let budget = connection.budget().cloned();
    let (mut requests, mut length, mut need) = (SmallVec::<Request<'_>, 1>::new(), 0, None);
    while requests.len() < TURN && length <= input.len() && need.is_none() {
        match D::parse(&input[length..]) {
            Ok((request, its_length)) => {
                length += its_length;
                requests.push(request);
                // What follows a login is another tenant's.
                if budget.is_none() || matches!(request.command, Command::LogIn { .. }) {
                    break;
                }
            }
            Err(lack) => need = Some(lack),
        }
    }
    if requests.is_empty() {
        return Ok((length, need));
    }
    let (cut, mut now) = (connection.admit(requests.len()).err(), fairgate_kvdb::now());
    let write_refusal = connection.write_refusal();
    for (index, request) in requests.iter().enumerate() {
        match (request.command, &budget, &cut) {
            (Command::Invalid(fault @ Fault::Fatal(_)), ..) => {
                D::write(request, Answer::Invalid(fault), connection);
                return Err(End(None));
            }
            (Command::Quit, ..) => {
                D::write(request, Answer::Done(0), connection);
                return Err(End(None));
            }
            (_, _, Some(cut)) if index >= cut.admitted => {
                D::write(request, Answer::Refused(&cut.refusal), connection)
            }
            (Command::LogIn { .. }, ..) | (_, None, _) => Box::pin(greet::<D>(connection, *request)).await,
            (command, ..) if let Some(refusal) = write_refusal.as_ref().filter(|_| command.writes()) => {
                D::write(request, Answer::Refused(refusal), connection)
            }
            (Command::Get { keys, touch }, Some(budget), _) => {
                get::<D>(connection, budget, request, keys, touch, &mut now).await?
            }
            (_, Some(budget), _) => run_one::<D>(connection, budget, request, now),
        }
        if connection.should_flush() {
            connection.flush().await?;
            now = fairgate_kvdb::now();
        }
    }
    Ok((length, need))
}

/// Serves a login, or a client that has not logged in.
async fn greet<D: Dialect>(connection: &mut Connection, mut request: Request<'_>) {
    // As in memcached, the set's data is the name and the password.
    if let Command::Store { value, mode: Mode::Set, cas: None, .. } = request.command
        && D::LOGS_IN_WITH_SET
        && let Some(space) = memchr::memchr(b' ', value)
    {
        request.command = Command::LogIn { user: &value[..space], password: &value[space + 1..] };
    }
    // Silence would let a client lose every write unawares.
    request.manner.is_quiet = false;
    let refusal;
    let answer = match request.command {
        Command::LogIn { user, password } => {
            refusal = connection.log_in(user, password).await.err();
            refusal.as_ref().map_or(Answer::Done(0), Answer::Refused)
        }
        Command::Version | Command::Mechanisms => Answer::Done(0),
        Command::Invalid(fault @ Fault::Stranger(_)) => Answer::Invalid(fault),
        _ => Answer::Invalid(Fault::Stranger(
            "unauthenticated: log in with SASL, or with a first set whose data is NAME PASSWORD",
        )),
    };
    D::write(&request, answer, connection);
}

async fn get<D: Dialect>(
    connection: &mut Connection,
    budget: &Budget,
    request: &Request<'_>,
    keys: Keys<'_>,
    touch: Option<Exptime>,
    now: &mut u64,
) -> Result<(), End> {
    for (count, key) in (1..).zip(keys.iter()) {
        let entry = match touch {
            Some(exptime) => budget.cache.touch(key, exptime.moment(*now), *now),
            None => budget.cache.get(key, *now),
        };
        D::write(request, entry.as_ref().map_or(Answer::Miss(key), Answer::Hit), connection);
        if connection.should_flush() {
            connection.flush().await?;
            *now = fairgate_kvdb::now();
        } else if count % TURN == 0 {
            yield_now().await;
        }
    }
    D::write(request, Answer::EndOfKeys, connection);
    Ok(())
}

fn run_one<D: Dialect>(connection: &mut Connection, budget: &Budget, request: &Request<'_>, now: u64) {
    let cache = &*budget.cache;
    let (entry, report);
    let answer = match request.command {
        Command::Store { key, value, mode, flags, exptime, cas } => {
            execute::store(cache, key, value, Write { mode, flags, expires: exptime.moment(now), cas }, now)
        }
        Command::Oversized { outdates } => execute::refuse_value(cache, outdates, CacheError::TooLarge, now),
        Command::Delete { key, cas } => {
            cache.delete(key, cas, now).map_or_else(Answer::Failed, |()| Answer::Done(0))
        }
        Command::Count { key, step, cas, seed } => execute::count(cache, key, step, cas, seed, now),
        Command::Touch { key, exptime } => {
            entry = cache.touch(key, exptime.moment(now), now);
            entry.as_ref().map_or(Answer::Failed(CacheError::NotFound), Answer::Touched)
        }
        Command::Flush(delay) => {
            cache.flush(delay.moment(now).unwrap_or(now), now);
            Answer::Done(0)
        }
        Command::Statistics(b"reset") => {
            cache.reset_statistics();
            Answer::Done(0)
        }
        Command::Statistics(group) => {
            report = statistics::report(budget, group, now);
            report.as_deref().map_or(Answer::Invalid(Fault::UnknownCommand), Answer::Statistics)
        }
        Command::Invalid(fault) => Answer::Invalid(fault),
        _ => Answer::Done(0),
    };
    D::write(request, answer, connection);
}
