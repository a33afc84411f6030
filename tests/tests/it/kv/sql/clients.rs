//! Real drivers and tools.

use fairgate_tests::run;

use super::shop_with;

const PHP: &str = r#"<?php
[$host, $port, $user, $password] = array_map('getenv', ['DB_HOST', 'DB_PORT', 'DB_USER', 'DB_PASSWORD']);
$bytes = implode(array_map('chr', range(0, 255)));
foreach ([true, false] as $emulates) {
    $db = new PDO("mysql:host=$host;port=$port;dbname=kv;charset=utf8mb4", $user, $password, [PDO::ATTR_EMULATE_PREPARES => $emulates]);
    $run = function ($sql, ...$values) use ($db) { $statement = $db->prepare($sql); $statement->execute($values); return $statement; };
    $run('REPLACE INTO items (k, v, ttl) VALUES (?, ?, ?)', $bytes, $bytes, 1000);
    [$value, $version] = $run('SELECT v, version FROM items WHERE k = ?', $bytes)->fetch();
    $swap = fn() => $run('UPDATE items SET v = ? WHERE k = ? AND version = ?', 'new', $bytes, $version)->rowCount();
    $run('INSERT INTO ranks VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE score = score + ?', 'b', 'ann', 9007199254740993, 2);
    echo json_encode([$value === $bytes, $swap(), $swap(), $run('SELECT incr(?, ?)', 'n', 2)->fetchColumn(),
        $run('SELECT place, score FROM ranks WHERE board = ?', 'b')->fetch(PDO::FETCH_ASSOC)]), "\n";
}
$db = new mysqli($host, $user, $password, 'shop', $port);
$statement = $db->prepare('SELECT name, n FROM kv.counters WHERE name LIKE ? LIMIT ?');
$statement->attr_set(MYSQLI_STMT_ATTR_CURSOR_TYPE, MYSQLI_CURSOR_TYPE_READ_ONLY);
$statement->execute(['n%', 5]);
echo json_encode($statement->get_result()->fetch_all()), "\n";
"#;

#[test]
fn pdo_and_mysqli_work_with_either_kind_of_prepare() {
    let (_stack, login) = shop_with(&[]);
    let lines = [
        r#"[true,1,0,2,{"place":1,"score":"9007199254740993"}]"#,
        r#"[true,1,0,4,{"place":1,"score":"9007199254740995"}]"#,
        r#"[["n",4]]"#,
    ];
    assert_eq!(run(&mut login.php(PHP), "").success().lines().collect::<Vec<_>>(), lines);
}

#[test]
fn the_mariadb_client_uses_it_and_a_dump_of_everything_leaves_it_out() {
    let (stack, login) = shop_with(&[]);
    stack.server.create_small_table("shop");
    let script = "use kv\nINSERT INTO items VALUES ('a', 'b'); SELECT * FROM items; SHOW CREATE TABLE counters;\nstatus";
    let output = run(login.mariadb_tool("mariadb").arg("--raw"), script).success();
    for part in ["k\tv\na\tb\n", "`n` bigint(20) NOT NULL,", "Current database:\tkv"] {
        assert!(output.contains(part), "{part} is not in {output}");
    }
    let dump = run(login.database(None).mariadb_tool("mariadb-dump").arg("--all-databases"), "").success();
    assert!(dump.contains("CREATE TABLE `t`") && !dump.contains("`kv`"), "{dump}");
}
