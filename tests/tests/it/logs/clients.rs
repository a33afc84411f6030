//! Real drivers.

use fairgate_tests::run;

use super::*;

#[test]
fn php_gets_each_type_with_emulated_and_with_real_prepared_statements() {
    let (_stack, login, _) = shop_with("", &[]);
    let script = r#"<?php
        foreach ([true, false] as $emulates) {
            $dsn = sprintf('mysql:host=%s;port=%s;dbname=logs;charset=utf8mb4', getenv('DB_HOST'), getenv('DB_PORT'));
            $pdo = new PDO($dsn, getenv('DB_USER'), getenv('DB_PASSWORD'), [PDO::ATTR_EMULATE_PREPARES => $emulates]);
            $pdo->exec('CREATE TABLE IF NOT EXISTS app (n BIGINT, ms DOUBLE)');
            $pdo->prepare('INSERT INTO app (_time, n, ms, note) VALUES (?, ?, ?, ?)')->execute(['2026-03-05 14:07:09.5', 7, 0.25, "it's é"]);
            $query = $pdo->prepare('SELECT _time, DATE(_time), n, n / 2, ms, note FROM app WHERE search(?) AND n = ? LIMIT 1');
            $query->execute(['note:e', 7]);
            echo json_encode($query->fetch(PDO::FETCH_NUM), JSON_UNESCAPED_UNICODE), "\n";
        }"#;
    let row = "[\"2026-03-05 14:07:09.500000\",\"2026-03-05\",7,\"3.5000\",0.25,\"it's é\"]\n";
    assert_eq!(run(&mut login.php(script), "").success(), row.repeat(2));
}
