//! A tenant's allowed networks, and addresses that a load balancer passes on.

use std::time::Duration;

use fairgate_tests::wire::{Capability, Packets};
use fairgate_tests::{Login, Process, Scratch, Stack, eventually, free_address, program};

use super::{on_socket, over_tls};

const BEHIND_A_BALANCER: &str = "[mysql]\nproxy_protocol_from = ['127.0.0.1']\nsocket = 'my.sock'";

fn from(login: &Login, address: &str) -> Login {
    let (family, own) = if address.contains(':') { ("TCP6", "::1") } else { ("TCP4", "127.0.0.1") };
    login.preamble(format!("PROXY {family} {address} {own} 4711 3306\r\n").as_bytes())
}

#[test]
fn a_tenant_is_reached_only_from_its_networks() {
    let stack = Stack::with(&[], BEHIND_A_BALANCER);
    let gateway = &stack.gateway;
    let bank = gateway.create_tenant_with("bank", &["allowed_networks=192.0.2.0/25,2001:db8::/32"]);
    for address in ["192.0.2.127", "2001:db8::7", "::ffff:192.0.2.1"] {
        assert_eq!(over_tls(gateway, &from(&bank, address)).connect().line("SELECT DATABASE()"), "bank");
    }
    let stranger = from(&bank, "192.0.2.128");
    assert_eq!(stranger.error().code, 1045);
    assert_eq!(stranger.error(), stranger.password("wrong").error());
    let mut neighbour = from(&gateway.create_tenant("shop"), "192.0.2.129").connect();
    assert_eq!(neighbour.change_user(&bank).unwrap_err().server().code, 1045);

    let socket = gateway.data().join("my.sock");
    assert!(on_socket(&socket, &bank, "SELECT 5").failure().contains("1045"));
    gateway.set_limits("bank", &["allowed_networks=127.0.0.1"]);
    assert_eq!(on_socket(&socket, &bank, "SELECT 5").success().trim(), "5");
    gateway.set_limits("bank", &["allowed_networks="]);
    from(&bank, "192.0.2.200").connect();
}

#[test]
fn a_proxy_header_counts_only_from_a_listed_address() {
    let stack = Stack::with(&[], "mysql.proxy_protocol_from = '192.0.2.0/24'");
    let bank = stack.gateway.create_tenant_with("bank", &["allowed_networks=192.0.2.1"]);
    let mut packets = Packets::connect(bank.address).unwrap();
    packets.read().unwrap();
    packets.write_raw(&from(&bank, "192.0.2.1").preamble).unwrap();
    assert!(packets.is_rejected());
    assert_eq!(bank.error().code, 1045);
}

#[test]
fn a_listed_address_is_not_greeted_without_a_header() {
    let stack = Stack::with(&[], &format!("{BEHIND_A_BALANCER}\nlogin_timeout = '1s'"));
    for sent in [&b""[..], b"PROXY TCP4 192.0.2.1", b"PROXY TCP4 nonsense\r\n"] {
        let mut packets = Packets::connect(stack.gateway.address()).unwrap();
        packets.write_raw(sent).unwrap();
        assert_eq!(packets.read_until_closed(), b"");
    }
}

#[test]
fn both_versions_of_haproxys_header_are_understood() {
    let (stack, scratch) = (Stack::with(&[], BEHIND_A_BALANCER), Scratch::create());
    let bank = stack.gateway.create_tenant_with("bank", &["allowed_networks=192.0.2.9"]);
    for version in ["send-proxy", "send-proxy-v2"] {
        let (front, back) = (free_address(), bank.address);
        let config = format!(
            "listen mysql\n bind {front}\n maxconn 10\n tcp-request connection set-src ipv4(192.0.2.9)\n \
             server gateway {back} {version}\n"
        );
        let mut command = program("haproxy");
        command.args(["-db", "-f"]).arg(scratch.write("haproxy.cfg", config));
        let _haproxy = Process::spawn(&mut command, scratch.join("haproxy.log"), Duration::ZERO);
        eventually("HAProxy listens", || Packets::connect(front).is_ok());
        let mut client = bank.at(front).with(Capability::CLIENT_COMPRESS).connect();
        assert!(client.lines("SHOW PROCESSLIST").concat().contains("192.0.2.9:"));
    }
}
