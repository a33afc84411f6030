//! The key-value store through SQL.

mod clients;
mod data;
mod differential;
mod failures;
mod paging;
mod routes;
mod tenancy;
mod transcripts;

use std::ops::Range;

use fairgate_tests::{Login, Stack};

use crate::transcript::outcome;

fn shop_with(limits: &[&str]) -> (Stack, Login) {
    let stack = Stack::start();
    let login = stack.gateway.create_tenant_with("shop", limits);
    (stack, login)
}

/// Stores `user:N`, who lives in the city `N % 100`.
fn insert_users(numbers: Range<u32>) -> String {
    let rows: Vec<_> = numbers.map(|n| format!(r#"('user:{n:06}','{{"city":"c{}"}}')"#, n % 100)).collect();
    format!("INSERT INTO kv.items VALUES {}", rows.join(","))
}
