//! What a statement really costs, by the server's own counters on a direct connection.

use std::time::{Duration, Instant};

use fairgate_tests::{Client, Server};

use super::data::{Scale, Statement, analyse};

const TOO_BIG_A_JOIN: u16 = 1104;
const TIMED_OUT: [u16; 3] = [1028, 1969, 3024];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Over,
    Between,
    /// Under a tenth of the limits.
    Under,
}

#[derive(Debug)]
pub struct Truth {
    pub label: Label,
    pub examined: u64,
    pub sorted: u64,
    /// The limit on examined rows that applies to it.
    pub limit: u64,
    /// Whether `max_join_size` refuses it, when set to `max_unindexed_rows` and to `max_select_rows`.
    pub is_too_big: [bool; 2],
}

fn counter(root: &mut Client, scope: &str, pattern: &str) -> u64 {
    let lines = root.lines(format!("SHOW {scope} STATUS LIKE '{pattern}'"));
    lines.iter().map(|line| line.rsplit('|').next().unwrap().parse::<u64>().unwrap()).sum()
}

pub fn rows_read(root: &mut Client, scope: &str) -> u64 {
    counter(root, scope, "Handler_read%")
}

/// Whether the server scans a table to filter or join it, with no index to choose from; and whether all that it does
/// is to filter the whole of one index.
fn scans(statement: &Statement, root: &mut Client) -> (bool, bool) {
    let plan = root.run(format!("EXPLAIN {}", statement.sql));
    let column = |name| plan.columns.iter().position(|column| column.name == name).unwrap();
    let [table, method, keys, extra] = ["table", "type", "possible_keys", "Extra"].map(column);
    let lines = plan.lines();
    let filters: Vec<Vec<_>> = lines
        .iter()
        .map(|line| line.split('|').collect::<Vec<_>>())
        .filter(|row| !row[table].starts_with('<') && row[extra].contains("Using where"))
        .collect();
    (
        filters.iter().any(|row| [row[method], row[keys]] == ["ALL", "NULL"]),
        lines.len() == 1 && filters.iter().any(|row| row[method] == "index"),
    )
}

impl Truth {
    pub fn of(statement: &Statement, root: &mut Client, scale: Scale) -> Self {
        // A statement that takes minutes has shown enough long before.
        let seconds = 1 + 10 / scale.0;
        root.run(match Server::is_mariadb() {
            true => format!("SET max_statement_time = {seconds}"),
            false => format!("SET max_execution_time = {seconds}000"),
        });
        let mut is_too_big = [true; 2];
        let (mut has_ended, mut took) = (true, Duration::ZERO);
        for (at, size) in [scale.unindexed_rows(), scale.examined_rows(), u64::MAX].into_iter().enumerate() {
            root.run_all(&[&format!("SET max_join_size = {size}"), "FLUSH STATUS"]);
            let started = Instant::now();
            match statement.run(root) {
                Err(error) if error.code == TOO_BIG_A_JOIN => continue,
                Err(error) if TIMED_OUT.contains(&error.code) => has_ended = false,
                Err(error) => panic!("{}: {error:?}", statement.sql),
                Ok(()) => {}
            }
            is_too_big[at..].fill(false);
            took = started.elapsed();
            break;
        }
        let (examined, sorted) = (rows_read(root, "SESSION"), counter(root, "SESSION", "Sort_rows"));
        let scanned = counter(root, "SESSION", "Handler_read_rnd_next");
        root.run("SET max_join_size = DEFAULT");
        if statement.writes() && examined > scale.unindexed_rows() {
            // InnoDB's count of rows keeps what a rolled-back write added or removed.
            analyse(root);
        }
        let (scans_a_table, scans_an_index) = scans(statement, root);
        let scanned = if scans_an_index { examined } else { scanned };
        let is_unindexed = scans_a_table || scans_an_index;
        let limit = if is_unindexed { scale.unindexed_rows() } else { scale.examined_rows() };

        let is_dear_sort =
            sorted > scale.sorted_rows() && took.as_millis() as u64 >= scale.slow_milliseconds();
        // The server counts only the rows that leave a sort, so any that it read may have gone in.
        let is_small_sort =
            sorted == 0 || sorted * 10 < scale.sorted_rows() && examined <= scale.sorted_rows();
        let label = if examined > scale.examined_rows() || is_unindexed && scanned > limit || is_dear_sort {
            Label::Over
        } else if has_ended && examined * 10 < limit && is_small_sort {
            Label::Under
        } else {
            Label::Between
        };
        Self { label, examined, sorted, limit, is_too_big }
    }
}
