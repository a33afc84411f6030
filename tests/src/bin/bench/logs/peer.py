"""Loads a file into ClickHouse or DuckDB, and times fairgate's queries there in that engine's dialect.

Usage: peer.py ENGINE FILE FOLDER
Reads [[sql, is_cached], ...] and prints [ingest seconds, disk bytes, [[milliseconds, rows], ...]], both as JSON.
It translates only the SQL that queries.rs has.
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = perf_counter()
    result = work()
    return perf_counter() - started, result


class ClickHouse:
    BUCKET = r"intDiv(toUnixTimestamp(_time), \1) * \1"
    PERCENTILE = r"quantileExactInclusive(\2)(\1)"

    def __init__(self, folder: Path) -> None:
        from chdb.session import Session

        self.session = Session(str(folder))
        self.run("CREATE DATABASE logs")
        self.run("SET max_insert_threads = 0, date_time_input_format = 'best_effort'")
        self.run("""
            CREATE TABLE logs.app (
                _time DateTime64(3, 'UTC') CODEC(Delta, ZSTD(1)), level LowCardinality(String),
                service LowCardinality(String), host LowCardinality(String), path String, status UInt16,
                bytes UInt32, duration_ms UInt32, user_id UInt32, trace_id String, message String,
                INDEX words message TYPE text(tokenizer = splitByNonAlpha, preprocessor = lower(message))
            ) ENGINE = MergeTree ORDER BY _time SETTINGS fsync_after_insert = 1, fsync_part_directory = 1""")

    def run(self, sql: str) -> str:
        return self.session.query(sql, "TSVRaw").bytes().decode()

    def load(self, file: str) -> None:
        self.run(f"INSERT INTO logs.app SELECT * FROM file('{file}', JSONEachRow)")

    def merge(self) -> int:
        self.run("OPTIMIZE TABLE logs.app FINAL")
        return int(self.run("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'app'"))

    def find(self, text: str) -> str:
        if text.endswith("*"):
            # The index's dictionary answers this alone. The generated prefixes occur only at the start of a word.
            return f"message ILIKE '%{text[:-1]}%'"
        return f"{'hasPhrase' if ' ' in text else 'hasAllTokens'}(message, '{text}')"

    def answer(self, sql: str, is_cached: bool) -> tuple[float, list[str]]:
        self.run(f"SET use_query_cache = {is_cached:d}, use_query_condition_cache = {is_cached:d}")
        seconds, text = timed(lambda: self.run(sql))
        return seconds, text.replace("\t", "|").splitlines()

    def check_index(self, sql: str) -> None:
        plan = self.run(f"EXPLAIN indexes = 1 {sql} SETTINGS use_query_cache = 0")
        assert re.search(r"Name: words|TextIndex", plan), f"the text index is not used:\n{sql}\n{plan}"


class DuckDB:
    BUCKET = r"epoch_ms(_time) // (1000 * \1) * \1"
    PERCENTILE = r"quantile_cont(\1, \2)"

    def __init__(self, folder: Path) -> None:
        import duckdb

        self.file = folder / "bench.duckdb"
        self.connection = duckdb.connect(self.file)
        self.connection.execute("""
            SET enable_progress_bar = false;
            CREATE SCHEMA logs;
            CREATE TABLE logs.app (
                _time TIMESTAMP, level TEXT, service TEXT, host TEXT, path TEXT, status SMALLINT,
                bytes INTEGER, duration_ms INTEGER, user_id INTEGER, trace_id TEXT, message TEXT)""")

    def load(self, file: str) -> None:
        self.connection.execute(f"COPY logs.app FROM '{file}' (FORMAT json)")

    def merge(self) -> int:
        self.connection.execute("CHECKPOINT")
        return self.file.stat().st_size

    def find(self, text: str) -> str:
        """It has no index for this. The substring test spares most rows the regular expression."""
        substring = f"message ILIKE '%{text.rstrip('*')}%'"
        return substring if text.endswith("*") else rf"{substring} AND regexp_matches(message, '(?i)\b{text}\b')"

    def answer(self, sql: str, is_cached: bool) -> tuple[float, list[str]]:
        """DuckDB has no result cache."""
        seconds, rows = timed(lambda: self.connection.execute(sql).fetchall())
        return seconds, ["|".join(map(str, row)) for row in rows]


def translate(sql: str, engine: ClickHouse | DuckDB) -> str:
    def condition(term: str) -> str:
        return engine.find(term.removeprefix("message:").strip('"')) if term.startswith("message:") else term

    # MySQL's LIKE ignores case.
    sql = sql.replace(" LIKE ", " ILIKE ")
    sql = re.sub(r"__time__ DIV (\d+) \* \1", engine.BUCKET, sql)
    sql = re.sub(r"PERCENTILE\((\w+), ([\d.]+)\)", engine.PERCENTILE, sql)
    return re.sub(r"search\('(.*?)'\)", lambda search: " AND ".join(map(condition, search[1].split(" and "))), sql)


def main(name: str, file: str, folder: str) -> None:
    steps = json.load(sys.stdin)
    Path(folder).mkdir()
    engine = {"clickhouse": ClickHouse, "duckdb": DuckDB}[name](Path(folder))
    ingest_seconds, _ = timed(lambda: engine.load(file))
    disk_bytes = engine.merge()
    answers = [engine.answer(translate(sql, engine), is_cached) for sql, is_cached in steps]
    if isinstance(engine, ClickHouse):
        # Afterwards, because EXPLAIN reads the index and would warm its caches.
        for sql in {sql for sql, _ in steps if "search(" in sql}:
            engine.check_index(translate(sql, engine))
    json.dump([ingest_seconds, disk_bytes, [[seconds * 1e3, rows] for seconds, rows in answers]], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
