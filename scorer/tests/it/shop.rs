//! The statistics of `cases/shop.sql`, and limits scaled down to suit its size.

use std::collections::HashMap;

use fairgate_config::Limits;
use fairgate_scorer::{
    Analysis, Column, Evidence, Index, Measured, Syntax, Table, TableName, Verdict, judge,
};

pub struct Shop {
    pub tables: HashMap<&'static str, Table>,
    pub limits: Limits,
}

/// `columns` is like `id int, name varchar 40`.
fn table(rows: u64, columns: &str, indexes: Vec<Index>) -> Table {
    let columns = columns.split(", ").map(|column| {
        let words: Vec<_> = column.split(' ').collect();
        let max_length = words.get(2).map(|length| length.parse().unwrap());
        Column { name: words[0].into(), data_type: words[1].into(), max_length }
    });
    Table { rows, is_view: false, columns: columns.collect(), indexes }
}

fn index(name: &str, unique: bool, columns: &[(&str, u64)]) -> Index {
    let (columns, cardinality) =
        columns.iter().map(|&(name, distinct)| (name.to_owned(), Some(distinct))).unzip();
    Index { name: name.into(), unique, fulltext: false, columns, cardinality }
}

impl Shop {
    pub fn new() -> Self {
        let primary = |column, rows| index("PRIMARY", true, &[(column, rows)]);
        let key = |column, distinct| index(column, false, &[(column, distinct)]);
        let view = Table { is_view: true, ..Table::default() };
        let customers = table(
            5_000,
            "id int, email varchar 80, name varchar 40, country char 2, city varchar 40",
            vec![primary("id", 5_000), index("email", true, &[("email", 5_000)]), key("country", 50)],
        );
        let orders = table(
            100_000,
            "id int, customer_id int, status varchar 10, ref varchar 20, created int, total int, coupon_id int, \
             note varchar 40, body text 65535",
            vec![
                primary("id", 100_000),
                key("customer_id", 5_000),
                key("ref", 100_000),
                index("status_created", false, &[("status", 2), ("created", 100_000)]),
            ],
        );
        let items = table(
            60_000,
            "id int, order_id int, sku int, quantity int",
            vec![primary("id", 60_000), key("order_id", 30_000)],
        );
        let tables = HashMap::from([
            ("countries", table(50, "code char 2, name varchar 40", vec![primary("code", 50)])),
            ("customers", customers),
            ("orders", orders),
            ("items", items),
            ("open_orders", view.clone()),
            ("spend", view),
        ]);
        let limits = Limits {
            max_select_rows: 80_000,
            max_update_rows: 80_000,
            max_delete_rows: 80_000,
            max_unindexed_rows: 20_000,
            max_sort_rows: 6_500,
            max_alter_rows: 50_000,
            ..Limits::default()
        };
        Self { tables, limits }
    }

    /// The shop after `advice` has been run.
    pub fn advised(advice: &str) -> Self {
        let mut shop = Self::new();
        let names: Vec<_> = advice.split('`').skip(1).step_by(2).collect();
        let columns = names[2..].iter().map(|&name| name.into()).collect();
        let index = Index { name: names[0].into(), columns, ..Index::default() };
        shop.tables.get_mut(names[1]).unwrap().indexes.push(index);
        shop
    }

    pub fn matters(&self, analysis: &Analysis) -> bool {
        let rows =
            |name: &TableName| self.tables.get(&*name.name).filter(|table| !table.is_view).map(|t| t.rows);
        analysis.matters(&rows, &self.limits)
    }

    pub fn judge(&self, sql: impl AsRef<[u8]>, plan: Option<&str>, measured: Option<Measured>) -> Verdict {
        let evidence = Evidence { tables: &|name| self.tables.get(&*name.name), plan, measured };
        judge(&Analysis::of(sql.as_ref(), Syntax::default()), &evidence, &self.limits)
    }
}
