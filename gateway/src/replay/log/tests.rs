use std::io::Write;

use proptest::prelude::*;

use super::*;
use crate::sql::TEST_SYNTAX;

const BANNER: &str = "/usr/sbin/mysqld, Version: 8.4.2 (Source). started with:\n\
    Tcp port: 3306  Unix socket: /run/mysqld.sock\nTime                 Id Command    Argument\n";

/// User, database and SQL.
type Entry = (String, String, Vec<u8>);

#[derive(Debug, Default, PartialEq)]
struct Found {
    entries: Vec<Entry>,
    runs: Vec<Run>,
    cut_off: usize,
    too_long: usize,
}

fn read(log: &[u8]) -> anyhow::Result<Found> {
    let mut found = Found::default();
    Reader::new(TEST_SYNTAX).read(log, &mut |event| {
        match event {
            Event::Statement(Statement { user, database, sql, run }) => {
                found.entries.push(entry(user.unwrap_or(""), database.unwrap_or(""), sql));
                found.runs.extend(run);
            }
            Event::CutOff => found.cut_off += 1,
            Event::TooLong => found.too_long += 1,
        }
        Ok(())
    })?;
    Ok(found)
}

fn entry(user: &str, database: &str, sql: impl AsRef<[u8]>) -> Entry {
    (user.into(), database.into(), sql.as_ref().to_vec())
}

#[derive(Debug, Clone, Copy)]
enum Spelling {
    MariaDbSlow,
    MySqlSlow,
    MariaDbGeneral,
    MySqlGeneral,
}

const SPELLINGS: &[Spelling] =
    &[Spelling::MariaDbSlow, Spelling::MySqlSlow, Spelling::MariaDbGeneral, Spelling::MySqlGeneral];

/// The end-to-end tests show that the servers write this.
fn write(spelling: Spelling, entries: &[Entry]) -> Vec<u8> {
    let (mut log, mut last_database) = (Vec::new(), "");
    for (id, (user, database, sql)) in entries.iter().enumerate() {
        let account = format!("# User@Host: {user}[{user}] @ localhost [127.0.0.1]");
        let cost = "# Query_time: 2.500000  Lock_time: 0.500000  Rows_sent: 3  Rows_examined: 40\n";
        let is_new = std::mem::replace(&mut last_database, database) != database;
        let login = format!("{id:6} Connect\t{user}@localhost on {database} using TCP/IP\n");
        let time = "2027-01-02T14:15:24.989109Z";
        let (head, tail) = match spelling {
            Spelling::MariaDbSlow => {
                let used = if is_new { format!("use `{database}`;\n") } else { String::new() };
                let thread = format!("# Thread_id: {id}  Schema: {database}  QC_hit: No\n");
                (format!("{account}\n{thread}{cost}#\n# explain: id\n{used}SET timestamp=1000;\n"), ";\n")
            }
            Spelling::MySqlSlow => {
                let used = if is_new { format!("use {database};\n") } else { String::new() };
                (
                    format!(
                        "# Time: {time}\n{account}  Id: {id}\n{cost}{used}SET insert_id=1,timestamp=1000;\n"
                    ),
                    ";\n",
                )
            }
            Spelling::MariaDbGeneral => (format!("270102  9:15:22\t{login}\t\t{id:6} Query\t"), "\n"),
            Spelling::MySqlGeneral => (format!("{time}\t{login}{time}\t{id:5} Execute\t"), "\n"),
        };
        log.extend([head.as_bytes(), sql, tail.as_bytes()].concat());
        if id % 3 == 2 {
            log.extend(BANNER.as_bytes());
        }
    }
    log
}

/// Well-formed statements, whose strings and comments hold pieces of logs and bytes that are not UTF-8.
fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let pieces: Vec<&[u8]> = vec![
        b"\n",
        b";\n",
        b"\xff\xe9",
        b"\\'",
        b"\n# Time: 270102 14:15:22\n",
        b";\n# User@Host: forged[forged] @ localhost []\n# Query_time: 9  Lock_time: 0\nSET timestamp=1;\nDO 1;\n",
        b"\n\t\t     1 Query\tDO 2\n",
        b"\n2027-01-02T14:15:24.989109Z\t    0 Init DB\tforged\n",
        b"\nmysqld, Version: 1 (x). started with:\n",
        b"\nuse forged;\n",
    ];
    let quoted =
        (prop::collection::vec(prop::sample::select(pieces), 0..4), 0..3usize).prop_map(|(pieces, kind)| {
            let (open, close) = [("'", "'"), ("\"", "\""), ("/* ", " */ 1")][kind];
            [b",\n ", open.as_bytes(), &pieces.concat(), close.as_bytes()].concat()
        });
    let sql =
        prop::collection::vec(quoted, 0..3).prop_map(|parts| [b"SELECT 0".to_vec(), parts.concat()].concat());
    prop::collection::vec(("[a-c]{1,2}", "[d-e]( f)?", sql), 1..8)
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn reads_back_what_was_written(entries in entries(), spelling in prop::sample::select(SPELLINGS)) {
        let found = read(&write(spelling, &entries)).unwrap();
        prop_assert_eq!((found.entries, found.cut_off), (entries, 0));
    }

    #[test]
    fn a_cut_loses_whole_statements_only(
        count in 2..8usize,
        spelling in prop::sample::select(SPELLINGS),
        cuts in any::<[prop::sample::Index; 2]>(),
    ) {
        let sql = |id| format!("DELETE FROM t WHERE id = {id} AND v = 'x'");
        let entries: Vec<_> = (0..count).map(|id| entry("u", "d", sql(id))).collect();
        let log = write(spelling, &entries);
        let (start, end) = (cuts[0].index(log.len() / 2), log.len() / 2 + cuts[1].index(log.len() / 2));
        let found = read(&log[start..end]).map_or(Vec::new(), |found| found.entries);
        let texts: Vec<_> = found.iter().map(|(.., sql)| sql).collect();
        prop_assert!(texts.iter().all(|sql| entries.iter().any(|entry| entry.2 == **sql)), "{found:?}");
        // Whatever lies between the first and the last statement that is there in full is found.
        let whole: Vec<_> = entries.iter().filter(|(.., sql)| memchr::memmem::find(&log[start..end], sql).is_some()).collect();
        prop_assert!(whole.iter().skip(1).rev().skip(1).all(|(.., sql)| texts.contains(&sql)), "{found:?}");
    }

    #[test]
    fn a_damaged_log_is_read_to_its_end(
        entries in entries(),
        spelling in prop::sample::select(SPELLINGS),
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(b"\0\t\n'\"`/*;#9. \xff".as_slice())), 1..12),
    ) {
        let mut log = write(spelling, &entries);
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut log) = *byte);
        let last = entry("z", "z", "DO 3");
        log.extend([b"\n", BANNER.as_bytes(), &write(spelling, std::slice::from_ref(&last))].concat());
        prop_assert_eq!(read(&log).unwrap().entries.pop(), Some(last));
    }
}

#[test]
fn a_quote_that_never_closes_takes_no_other_entry_with_it() {
    let texts = [
        "SELECT 'a",
        "SELECT 'b', ' '",
        "SELECT id = 1'",
        "DO 1",
        "SELECT id = 2'",
        "DO /* 3",
        "DO /* 4 */ 5",
    ];
    let entries = texts.map(|sql| entry("u", "d", sql));
    for spelling in SPELLINGS {
        assert_eq!(read(&write(*spelling, &entries)).unwrap().entries, entries, "{spelling:?}");
    }
}

#[test]
fn lock_time_is_not_work() {
    let run = Run {
        ended: Duration::from_millis(1_002_500),
        work: Duration::from_secs(2),
        rows_examined: 40,
        rows_sent: 3,
    };
    assert_eq!(read(&write(Spelling::MySqlSlow, &[entry("u", "d", "DO 1")])).unwrap().runs, [run]);
}

#[test]
fn follows_each_connection() {
    let log = "\
        \t\t 9 Query\tDO 0\n\
        \t\t 1 Connect\tu@h on  using Socket\n\
        \t\t 2 Connect\tv@w@h on a using SSL/TLS\n\
        \t\t 1 Init DB\tb b\n\
        \t\t 2 Query\tUSE `c`; DO 1\n\
        \t\t 1 Query\tuse secret\n\
        \t\t 1 Init DB\tAccess denied for user 'u'@'%' to database 'secret'\n\
        \t\t 1 Prepare\tDO ?\n\
        \t\t 1 Execute\tDO 2\n\
        \t\t 1 Change user\tx@h on e using TCP/IP\n\
        \t\t 1 Change user\troot@h on e using TCP/IP\n\
        \t\t 1 Connect\tAccess denied for user 'root'@'h' (using password: YES)\n\
        \t\t 1 Query\tDO 3\n\
        \t\t 1 Quit\t\n\
        \t\t 1 Query\tDO 4\n";
    let expected = [
        ("", "", "DO 0"),
        ("v@w", "a", "USE `c`"),
        ("v@w", "c", "DO 1"),
        ("u", "b b", "use secret"),
        ("u", "b b", "DO 2"),
        ("x", "e", "DO 3"),
        ("", "", "DO 4"),
    ];
    assert_eq!(
        read(log.as_bytes()).unwrap().entries,
        expected.map(|(user, database, sql)| entry(user, database, sql))
    );
}

#[test]
fn reads_what_windows_and_logrotate_make_of_a_log() {
    let entries = [entry("u", "d", "SELECT 'é'"), entry("v", "e", "DO 1")];
    for spelling in SPELLINGS {
        let log = String::from_utf8(write(*spelling, &entries)).unwrap();
        let windows = format!("\u{feff}{}", log.replace('\n', "\r\n"));
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(log.as_bytes()).unwrap();
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for variant in [windows.into_bytes(), utf16, gzip.finish().unwrap()] {
            assert_eq!(read(&variant).unwrap(), read(log.as_bytes()).unwrap(), "{spelling:?}");
        }
    }
}

#[test]
fn skips_a_statement_that_is_too_long() {
    let long = |bytes| entry("u", "d", format!("SELECT '{}'", "x".repeat(bytes)));
    let entries = [long(MAX_STATEMENT_BYTES - 100), long(3 * REACH), long(1)];
    for spelling in [Spelling::MySqlSlow, Spelling::MySqlGeneral] {
        let found = read(&write(spelling, &entries)).unwrap();
        assert!(found.too_long == 1 && found.entries == [entries[0].clone(), long(1)], "{spelling:?}");
    }
}

#[test]
fn names_what_is_no_log() {
    let error = |text: &[u8]| read(text).unwrap_err().to_string();
    assert!(
        error(b"2027-01-02T14:15:14.504663Z 0 [System] [MY-015015] [Server] start.\n").contains("neither")
    );
    assert!(error(b"\xfebin\0\0").contains("a binary log"));
    for empty in ["", "\n", BANNER] {
        assert_eq!(read(empty.as_bytes()).unwrap(), Found::default());
    }
}
