//! The tenant that the tests of limits push too far.

use fairgate_tests::wire::{ServerError, Status};
use fairgate_tests::{Client, Gateway, Login, Protocol, Server, Stack};

/// The rows of `orders`. Tests scale their limits down to well under it.
pub const ORDERS: u64 = 20_000;

pub const UNINDEXED: &str = "SELECT id FROM orders WHERE note = 'note 77'";
pub const FEW_UNINDEXED_ROWS: &str = "max_unindexed_rows=1000";

/// The tenant `shop`, with the tables `t` and `orders`, and a neighbour on the default plan.
pub struct Shop {
    pub login: Login,
    pub gateway: Gateway,
    pub server: Server,
    neighbour: Login,
}

impl Shop {
    pub fn with(limits: &[&str]) -> Self {
        Self::with_orders(ORDERS, limits)
    }

    pub fn with_orders(rows: u64, limits: &[&str]) -> Self {
        let Stack { gateway, server } = Stack::start();
        let (login, neighbour) =
            (gateway.create_tenant_with("shop", limits), gateway.create_tenant("neighbour"));
        server.create_small_table("shop");
        server.create_orders("shop", rows);
        server.create_small_table("neighbour");
        Self { login, gateway, server, neighbour }
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        self.login.connect()
    }

    pub fn root(&self) -> Client {
        self.server.root_in("shop")
    }

    pub fn set(&self, limits: &[&str]) {
        self.gateway.set_limits("shop", limits);
    }

    /// One number of the tenant's usage.
    pub fn uses(&self, what: &str) -> f64 {
        self.gateway.usage("shop")[what].as_f64().expect("a number")
    }

    #[track_caller]
    pub fn assert_neighbour_is_served(&self) {
        assert_eq!(self.neighbour.connect().number("SELECT COUNT(*) FROM t"), 3);
    }

    /// Checks that `sql` is refused as text and prepared, without effect and without ending a transaction.
    #[track_caller]
    pub fn assert_refuses(&self, sql: &str, code: u16) {
        let contents = || self.root().lines("CHECKSUM TABLE t, orders");
        let before = contents();
        for protocol in Protocol::BOTH {
            let mut client = self.client();
            client.run_all(&["BEGIN", "DELETE FROM t WHERE id = 1"]);
            client.protocol = protocol;
            let error = client.error(sql);
            assert_refusal(&error, code);
            // After an error of these classes, drivers take the connection or the transaction for lost.
            assert!(!["08", "40"].contains(&&error.state[..2]), "{error:?}");
            client.protocol = Protocol::Text;
            let after = client.run("SELECT COUNT(*) FROM t");
            assert_eq!(after.line(), "2");
            assert!(after.end.status.contains(Status::SERVER_STATUS_IN_TRANS));
            client.run("ROLLBACK");
        }
        assert_eq!(contents(), before);
    }
}

/// The code of the error that `sql` gets, if any.
pub fn code(client: &mut Client, sql: impl AsRef<[u8]>) -> Option<u16> {
    client.query(sql).err().map(|error| error.server().code)
}

#[track_caller]
pub fn assert_refusal(error: &ServerError, code: u16) {
    assert_eq!(error.code, code, "{error:?}");
    assert!((20..=512).contains(&error.message.len()), "{error:?}");
    assert_eq!(error.state.len(), 5, "{error:?}");
}
