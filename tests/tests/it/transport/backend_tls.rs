//! TLS towards the server.

use fairgate_tests::{Certificate, Gateway, Server};

use super::refusal;

fn server_with(certificate: &Certificate) -> Server {
    Server::with_options(&certificate.server_options().each_ref().map(String::as_str))
}

/// Whether tenants' statements reach the server over TLS.
fn is_encrypted(gateway: &Gateway, tenant: &str) -> bool {
    let mut client = gateway.create_tenant(tenant).connect();
    // More than TLS and the sockets hold at once, in both directions.
    let long = "x".repeat(8 << 20);
    assert!(client.line(format!("SELECT '{long}' v")) == long);
    client.line("SHOW SESSION STATUS LIKE 'Ssl_version'").contains("TLSv1")
}

#[test]
fn the_servers_certificate_is_verified_unless_that_is_turned_off() {
    let [own, other] = ["127.0.0.1"; 2].map(Certificate::issue);
    let server = server_with(&own);
    let start = |config: &str| Gateway::setup().backend(&server.url()).config(config).start();
    assert!(!is_encrypted(&start(""), "loopback"));

    // From here on the control plane needs TLS too.
    server.root().run("ALTER USER admin REQUIRE SSL");
    assert!(is_encrypted(&start(&format!("backend.tls_ca = {:?}", own.ca)), "verified"));
    assert!(is_encrypted(&start("backend.tls = 'unverified'"), "unverified"));
    for config in [format!("backend.tls_ca = {:?}", other.ca), "backend.tls = 'verify'".into()] {
        assert!(refusal(&server.url(), &config).contains("invalid peer certificate"));
    }
    let other_name = server.url().replace("127.0.0.1", "localhost");
    assert!(refusal(&other_name, &format!("backend.tls_ca = {:?}", own.ca)).contains("not valid for name"));
}

#[test]
fn a_server_that_comes_back_with_another_certificate_is_not_used() {
    let [own, other] = ["127.0.0.1"; 2].map(Certificate::issue);
    let mut server = server_with(&own);
    let gateway =
        Gateway::setup().backend(&server.url()).config(&format!("backend.tls_ca = {:?}", own.ca)).start();
    let login = gateway.create_tenant("shop").database(None);
    std::fs::copy(&other.file, &own.file).unwrap();
    std::fs::copy(&other.key, &own.key).unwrap();
    std::fs::copy(&other.ca, &own.ca).unwrap();
    server.restart();
    assert_eq!(login.connect().error("SELECT RAND()").code, 13046);
}

#[test]
fn a_server_without_tls_is_not_used_in_plain_text() {
    let server = Server::with_options(&["--loose-skip-ssl", "--loose-tls-version="]);
    assert!(refusal(&server.url(), "backend.tls = 'unverified'").contains("backend.tls"));
}
