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

#[test]
fn parallel_guesses_from_elsewhere_do_not_make_up_for_the_wait() {
    let Stack { gateway, server: _server } = Stack::with(&[], "mysql.proxy_protocol_from = ['127.0.0.1']");
    let shop = gateway.create_tenant("shop");
    let from =
        |address: &str| shop.preamble(format!("PROXY TCP4 {address} 127.0.0.1 4000 3307\r\n").as_bytes());
    let (application, guess) = (from("192.0.2.1"), from("192.0.2.2").password("guess"));
    application.connect();
    while !gateway.process().log().contains("slowing down") {
        guess.error();
    }
    let codes = std::thread::scope(|scope| {
        [(); 64].map(|()| scope.spawn(|| guess.error().code)).map(|t| t.join().unwrap())
    });
    assert!(codes.contains(&1040) && codes.contains(&1045), "{codes:?}");
    assert_eq!(application.connect().number("SELECT 1"), 1);
}
