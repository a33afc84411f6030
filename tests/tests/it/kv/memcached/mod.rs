//! The cache through the memcached port, and the front that this port shares with Redis's.

mod clients;
mod commands;
mod differential;
mod lifecycle;
mod logins;
mod malformed;
mod memory;

use std::net::SocketAddr;

use fairgate_tests::memcached::Client;
use fairgate_tests::{Stack, free_address};

/// A gateway with the tenant `shop`, and a text client of that.
fn shop(config: &str) -> (Stack, Client) {
    let stack = Stack::with(&[], config);
    stack.gateway.create_tenant("shop");
    let client = text(&stack, "shop");
    (stack, client)
}

#[track_caller]
fn text(stack: &Stack, tenant: &str) -> Client {
    Client::text(stack.gateway.memcached_address(), tenant)
}

#[track_caller]
fn binary(stack: &Stack, tenant: &str) -> Client {
    Client::binary(stack.gateway.memcached_address(), tenant)
}

/// Gives `shop` a port of its own for each of `networks`, by way of a takeover.
fn open_own_ports<const N: usize>(stack: &mut Stack, networks: [&str; N]) -> [SocketAddr; N] {
    let id = stack.gateway.http("GET", "/api/tenants/shop", None).json()["id"].take();
    let addresses = networks.map(|_| free_address());
    let ports = addresses.iter().zip(networks).map(|(listen, networks)| {
        format!("[[memcached.tenant_ports]]\nlisten = '{listen}'\ntenant = 'shop'\ntenant_id = {id}\nnetworks = '{networks}'\n")
    });
    stack.gateway.write_config(&ports.collect::<String>());
    assert!(stack.gateway.take_over().wait().success());
    addresses
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in: {text}");
}
