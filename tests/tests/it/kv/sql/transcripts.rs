//! The files in `cases/`.

use crate::transcript::replay;

#[test]
fn items_are_read_and_written() {
    replay(include_str!("cases/items.txt"));
}

#[test]
fn counters_and_scores_are_exact_and_boards_are_ranked() {
    replay(include_str!("cases/numbers.txt"));
}

#[test]
fn statements_find_their_route_and_leave_what_mysql_would() {
    replay(include_str!("cases/routing.txt"));
}

#[test]
fn the_schema_describes_itself() {
    replay(include_str!("cases/catalog.txt"));
}

#[test]
fn what_is_not_supported_is_refused_with_an_example() {
    replay(include_str!("cases/refusals.txt"));
}
