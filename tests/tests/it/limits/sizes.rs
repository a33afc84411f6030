//! The limits on rows, tables and bytes. Sizes are measured in the background, so a refusal may take a moment.

use fairgate_tests::eventually;

use super::shop::Shop;

/// `grow` breaks `limit`; `undo` takes it back for as long as it still succeeds.
#[track_caller]
fn assert_size_limit(limit: &str, grow: &str, undo: &str, code: u16) {
    let shop = Shop::with(&[limit]);
    let mut client = shop.client();
    eventually("growth is refused", || {
        let refused = client.query(grow).is_err();
        shop.root().run(undo);
        refused
    });
    shop.assert_refuses(grow, code);
    shop.assert_neighbour_is_served();

    shop.set(&["size_mode=observe"]);
    shop.client().run_all(&[grow, undo]);
    shop.set(&["size_mode=enforce"]);

    assert_eq!(client.line("SELECT note FROM orders WHERE id = 5"), "note 5");
    assert_eq!(client.run("DELETE FROM orders WHERE id = 5").end.affected_rows, 1);
    client.run("DROP TABLE orders");
    shop.root().run_all(&["DROP TABLE t", "CREATE TABLE orders (id INT PRIMARY KEY, note TEXT, total INT)"]);
    eventually("the tenant may grow again", || client.query(grow).is_ok());
}

const INSERT: &str = "INSERT INTO orders VALUES (0, 'one more', 0)";
const DELETE: &str = "DELETE FROM orders WHERE id = 0";

#[test]
fn a_full_table_takes_no_more_rows() {
    assert_size_limit("max_table_rows=1000", INSERT, DELETE, 13008);
}

#[test]
fn a_full_database_takes_no_more_tables() {
    assert_size_limit("max_tables=2", "CREATE TABLE extra (i INT)", "DROP TABLE IF EXISTS extra", 13009);
}

#[test]
fn a_full_tenant_takes_no_more_bytes() {
    assert_size_limit("max_bytes=256KiB", INSERT, DELETE, 13010);
}

#[test]
fn stored_code_cannot_insert_past_the_size_limit_but_can_delete() {
    let shop = Shop::with(&["max_bytes=1KiB"]);
    shop.root().run_all(&[
        "CREATE PROCEDURE grow() INSERT INTO t (v) VALUES (1)",
        "CREATE PROCEDURE trim_t() DELETE FROM t",
    ]);
    let mut client = shop.client();
    assert_eq!(client.error("CALL grow()").code, 13010);
    client.run("CALL trim_t()");
}
