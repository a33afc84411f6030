//! TLS towards clients.

use std::fs;

use fairgate_tests::wire::{Capability, Error, Greeting, Packets, frame};
use fairgate_tests::{Certificate, Signal, Stack, eventually, run};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::{on_socket, over_tls};

#[test]
fn sha2_logins_work_at_the_first_try_with_and_without_tls() {
    let stack = Stack::start();
    for (name, is_encrypted) in [("secure", true), ("plain", false)] {
        let login = stack.gateway.create_tenant(name).plugin("caching_sha2_password");
        let login = if is_encrypted { over_tls(&stack.gateway, &login) } else { login };
        assert_eq!(login.connect().line("SELECT DATABASE()"), name);
        let error = login.password("wrong").error();
        assert_eq!((error.code, error.state.as_str()), (1045, "28000"));
        assert!(login.plugin("client_ed25519").connect().switch_scramble.is_some());
    }
}

#[test]
fn real_clients_verify_the_generated_certificate_which_outlives_a_restart() {
    let mut stack = Stack::start();
    let ca = stack.gateway.data().join("tls.crt");
    stack.gateway.create_tenant_with("shop", &["require_tls=true"]);
    let first = fs::read(&ca).unwrap();
    stack.gateway.restart();
    assert_eq!(fs::read(&ca).unwrap(), first);

    let login = stack.gateway.login("shop");
    for version in ["TLSv1.2", "TLSv1.3"] {
        let mut client = login.mariadb_tool("mariadb");
        client.args(["-N", "--ssl-verify-server-cert", "--tls-version", version, "--ssl-ca"]).arg(&ca);
        assert_eq!(run(&mut client, "SELECT 5").success().trim(), "5");
    }
    let script = r#"<?php
        $db = new PDO('mysql:host=127.0.0.1;port=' . getenv('DB_PORT'), getenv('DB_USER'), getenv('DB_PASSWORD'),
            [PDO::MYSQL_ATTR_SSL_CA => $argv[1]]);
        echo $db->query('SELECT 5')->fetchColumn();"#;
    assert_eq!(run(login.php(script).arg(&ca), "").success(), "5");
}

#[test]
fn a_tenant_can_require_tls_at_login_and_at_a_change_of_user() {
    let stack = Stack::with(&[], "mysql.socket = 'my.sock'\nplans.strict.require_tls = true");
    let gateway = &stack.gateway;
    let (bank, shop) = (gateway.create_tenant_on("bank", "strict"), gateway.create_tenant("shop"));
    assert_eq!(bank.error().code, 3159);
    let mut plain = shop.connect();
    assert_eq!(plain.change_user(&bank).unwrap_err().server().code, 3159);
    assert_eq!(plain.query("SELECT 1").unwrap_err(), Error::Closed);

    let mut secure = over_tls(gateway, &shop).connect();
    secure.change_user(&bank).unwrap();
    assert_eq!(secure.line("SELECT DATABASE()"), "bank");
    assert_eq!(on_socket(&gateway.data().join("my.sock"), &bank, "SELECT 5").success().trim(), "5");
}

#[test]
fn a_login_sent_before_the_handshake_is_not_taken_as_sent_after_it() {
    let stack = Stack::start();
    let login = over_tls(&stack.gateway, &stack.gateway.create_tenant("shop"));
    let mut packets = Packets::connect(login.address).unwrap();
    let response = login.response(&Greeting::read(&mut packets).unwrap());
    let opening = [frame(1, &response[..32]), frame(2, &response)].concat();
    assert_eq!(packets.start_tls(&opening, login.ca.as_ref().unwrap()), Err(Error::Closed));
}

#[test]
fn the_password_vouches_for_the_certificate_as_mariadbs_clients_expect() {
    let stack = Stack::start();
    let login =
        over_tls(&stack.gateway, &stack.gateway.create_tenant("shop")).plugin("mysql_native_password");
    let ca = login.ca.as_ref().unwrap();
    // The OK is the gateway's own, then the server's, then a remembered one.
    for login in [login.database(None), login.clone(), login.clone()] {
        let mut packets = Packets::connect(login.address).unwrap();
        let greeting = Greeting::read(&mut packets).unwrap();
        let response = login.response(&greeting);
        packets.start_tls(&frame(1, &response[..32]), ca).unwrap();
        packets.write(&response).unwrap();
        let digest = Sha256::new()
            .chain_update(Sha1::digest(Sha1::digest(&login.password)))
            .chain_update(&greeting.scramble[..20])
            .chain_update(Sha256::digest(CertificateDer::from_pem_file(ca).unwrap()));
        let info = format!("\x01{}", hex::encode_upper(digest.finalize()));
        assert!(packets.read().unwrap().ends_with(info.as_bytes()));
    }
}

#[test]
fn a_reload_takes_a_new_certificate_and_keeps_the_old_over_a_bad_one() {
    let [old, new] = ["127.0.0.1"; 2].map(Certificate::issue);
    let stack =
        Stack::with(&[], &format!("[mysql]\ntls_certificate = {:?}\ntls_key = {:?}", old.file, old.key));
    let (login, process) = (stack.gateway.create_tenant("shop"), stack.gateway.process());
    let mut early = login.tls(&old.ca).connect();

    fs::copy(&new.file, &old.file).unwrap();
    process.signal(Signal::HUP);
    eventually("the mismatched key is noticed", || process.log().contains("cannot use the certificate"));
    login.tls(&old.ca).connect();

    fs::copy(&new.key, &old.key).unwrap();
    process.signal(Signal::HUP);
    eventually("the new certificate is shown", || login.tls(&new.ca).try_connect().is_ok());
    assert!(login.tls(&old.ca).try_connect().is_err());
    assert_eq!(early.line("SELECT 5"), "5");
}

#[test]
fn tls_and_compression_can_be_left_out_of_the_greeting() {
    let stack = Stack::with(&[], "[mysql]\ntls = false\ncompression = false");
    let offered = stack.gateway.create_tenant("shop").connect().greeting.capabilities;
    let layers =
        Capability::CLIENT_SSL | Capability::CLIENT_COMPRESS | Capability::CLIENT_ZSTD_COMPRESSION_ALGORITHM;
    assert!(!offered.intersects(layers));
}
