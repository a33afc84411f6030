//! Failed logins.

use std::time::{Duration, Instant};

use fairgate_tests::Stack;

#[test]
fn guessing_slows_down_and_locks_nobody_out() {
    let Stack { gateway, server: _server } = Stack::start();
    let (shop, blog) = (gateway.create_tenant("shop"), gateway.create_tenant("blog"));
    let mut client = shop.connect();
    let wrong = shop.password("guess");
    while !gateway.process().log().contains("slowing down") {
        assert_eq!(wrong.error().code, 1045);
    }
    let started = Instant::now();
    let change = client.change_user(&wrong).unwrap_err().server();
    assert_eq!([change.code, wrong.error().code, gateway.login("nobody").error().code], [1045; 3]);
    assert!(started.elapsed() >= Duration::from_secs(1));
    for login in [shop, blog] {
        assert_eq!(login.connect().line("SELECT DATABASE()"), login.user);
    }
}
