//! The limits on connections, logins and statements a second.

use fairgate_tests::{Protocol, eventually, wait_for};

use super::shop::{Shop, assert_refusal};

#[test]
fn a_tenant_has_only_so_many_client_connections() {
    let shop = Shop::with(&["max_client_connections=2"]);
    let (mut first, second) = (shop.client(), shop.client());
    assert_refusal(&shop.login.error(), 13011);
    assert_eq!(first.number("SELECT 1"), 1);
    shop.assert_neighbour_is_served();

    drop(second);
    let _replacement = wait_for("the place is free again", || shop.login.try_connect().ok());
    shop.set(&["rate_mode=observe"]);
    assert_eq!(shop.client().number("SELECT 1"), 1);
}

#[test]
fn statements_over_the_rate_are_refused_but_a_commit_is_not() {
    let shop = Shop::with(&[]);
    for (id, protocol) in (1..).zip(Protocol::BOTH) {
        shop.set(&["statements_per_second=1000"]);
        let mut client = shop.client();
        client.run_all(&["BEGIN", &format!("DELETE FROM t WHERE id = {id}")]);
        shop.set(&["statements_per_second=1"]);
        client.protocol = protocol;
        let error = wait_for("the rate is exceeded", || client.query("SELECT v FROM t WHERE id = 3").err());
        assert_refusal(&error.server(), 13012);
        client.protocol = Protocol::Text;
        client.run("COMMIT");
        assert_eq!(shop.root().number("SELECT COUNT(*) FROM t"), 3 - id);
        shop.assert_neighbour_is_served();
        eventually("the rate allows another", || client.query("SELECT v FROM t WHERE id = 3").is_ok());
    }
}

#[test]
fn logins_over_the_rate_are_refused() {
    let shop = Shop::with(&["logins_per_second=1"]);
    assert_refusal(&wait_for("the rate is exceeded", || shop.login.try_connect().err()).server(), 13013);
    shop.assert_neighbour_is_served();
    eventually("the rate allows another", || shop.login.try_connect().is_ok());
}

#[test]
fn a_statement_that_gets_no_backend_connection_in_time_is_refused() {
    let shop = Shop::with(&["max_backend_connections=1"]);
    let (mut holder, mut waiter) = (shop.client(), shop.client());
    holder.run_all(&["BEGIN", "DELETE FROM t WHERE id = 1"]);
    shop.set(&["max_wait=500ms"]);
    for protocol in Protocol::BOTH {
        waiter.protocol = protocol;
        assert_refusal(&waiter.error("SELECT COUNT(*) FROM t"), 13046);
    }
    shop.assert_neighbour_is_served();
    shop.set(&["max_wait=1m"]);
    holder.run("COMMIT");
    assert_eq!(waiter.number("SELECT COUNT(*) FROM t"), 2);
}

#[test]
fn an_idle_transaction_is_rolled_back_and_its_client_disconnected() {
    let shop = Shop::with(&["idle_transaction_timeout=2s"]);
    let (mut idle, mut forgetful) = (shop.client(), shop.client());
    forgetful.run_all(&["BEGIN", "DELETE FROM t WHERE id = 1"]);
    forgetful.packets.read_until_closed();
    assert_eq!(idle.number("SELECT COUNT(*) FROM t FOR UPDATE"), 3);
}

#[test]
fn after_change_user_the_new_tenants_limits_apply() {
    let shop = Shop::with(&["max_unindexed_rows=1000"]);
    let mut client = shop.gateway.login("neighbour").connect();
    client.change_user(&shop.login).unwrap();
    assert_refusal(&client.error("SELECT id FROM orders WHERE note = 'note 77'"), 13017);
    assert_eq!(shop.uses("client_connections"), 1.0);
    assert_eq!(shop.gateway.usage("neighbour")["client_connections"], 0);
}
