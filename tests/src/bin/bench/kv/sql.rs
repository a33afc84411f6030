//! A get through SQL, beside a select by primary key on MariaDB with no proxy. Both are over TCP.

use fairgate_tests::{Gateway, Scratch, Server};

use super::contest::contest;
use super::peers::TENANT;
use super::speed::{CLIENTS, KEYS, VALUE, numbered};
use crate::compare::print_samples;
use crate::relay::statements;
use crate::settings::Settings;

const SCRIPT: &str = r#"
sysbench.cmdline.options = { from = {"The table", ""}, keys = {"How many", 0}, form = {"text or prepared", ""} }

function thread_init()
   connection = sysbench.sql.driver():connect()
   start = "SELECT v FROM " .. sysbench.opt.from .. " WHERE k = "
   if sysbench.opt.form == "prepared" then
      statement = connection:prepare(start .. "?")
      parameter = statement:bind_create(sysbench.sql.type.VARCHAR, 32)
      statement:bind_param(parameter)
   end
end

function event()
   local key, result = string.format("key:%012d", sysbench.rand.uniform(0, sysbench.opt.keys - 1))
   if statement then
      parameter:set(key)
      result = statement:execute()
   else
      result = connection:query(start .. "'" .. key .. "'")
   end
   assert(result.nrows == 1, "a miss")
end
"#;

pub fn run(gateway: &Gateway, server: &Server, settings: &Settings) {
    let rows = ["text", "prepared"].map(|form| (format!("SQL get, {form}"), form));
    let rows: Vec<_> = rows.into_iter().filter(|(label, _)| settings.wants_row(label)).collect();
    if rows.is_empty() {
        return;
    }
    let direct = server.create_account("direct");
    direct.connect().run("CREATE TABLE items (k VARBINARY(255) PRIMARY KEY, v VARBINARY(255) NOT NULL)");
    let mut servers = vec![("fairgate", gateway.process())];
    servers
        .extend(settings.peers("mariadb").contains(&"mariadb".into()).then(|| ("mariadb", server.process())));
    let tables = [(gateway.login(TENANT), "kv.items"), (direct, "items")];
    for (login, table) in &tables[..servers.len()] {
        let mut client = login.connect();
        for first in (0..KEYS).step_by(1000) {
            let keys: Vec<_> = (first..first + 1000).map(|n| format!("'{}'", numbered("key", n))).collect();
            let rows: Vec<_> = keys.iter().map(|key| format!("({key}, '{VALUE}')")).collect();
            client.run(format!("REPLACE INTO {table} (k, v) VALUES {}", rows.join(", ")));
            let values = client.lines(format!("SELECT v FROM {table} WHERE k IN ({})", keys.join(", ")));
            assert_eq!(values, [VALUE; 1000]);
        }
    }

    let scratch = Scratch::create();
    let script = scratch.write("get.lua", SCRIPT);
    let measure = |(label, form): (String, &str)| {
        let samples = contest(&label, &servers, settings, |index, time| {
            let ((login, table), seconds) = (&tables[index], time.as_secs().max(1));
            let options = format!(
                "--from={table} --keys={KEYS} --form={form} --threads={CLIENTS} --time={seconds} run"
            );
            statements(
                &fairgate_tests::run(login.sysbench().arg(&script).args(options.split(' ')), "").success(),
            )
        });
        (label, samples)
    };
    let names: Vec<_> = servers.iter().map(|(name, _)| *name).collect();
    println!();
    print_samples("statement", &names, rows.into_iter().map(measure).collect());
}
