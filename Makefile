# docs/testing.md describes these targets and their settings.

TARGET := $(or $(CARGO_TARGET_DIR),target)
NEXTEST = $(shell cargo nextest --version 2>/dev/null)

# Where `test-mysql` keeps its server.
export MYSQL_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fairgate/mysql-8.4
# Where `test` keeps its S3 server.
export SEAWEEDFS_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fairgate/seaweedfs
# Where `bench` keeps Kvrocks.
export KVROCKS_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fairgate/kvrocks
# Where it keeps ClickHouse and DuckDB.
export LOG_PEERS_PREFIX ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fairgate/log-peers
MYSQL_TESTS ?= compat:: differential:: clients:: limits:: replay:: study:: kv::sql:: logs::logstores_are logs::sql::

CONSOLE = gateway/console
CONSOLE_TOOLS = $(CONSOLE)/node_modules/.package-lock.json

.PHONY: run test lint unlinted-test test-console test-mysql long bench

# Every build names the whole workspace: one package alone would get other features, and be compiled again.
run:
	@scripts/install.sh run
	cargo build --workspace --bin fairgate
	$(TARGET)/debug/fairgate serve --demo --traffic

# Tests mostly wait, so the lints run beside them, on the time that is left over and in a folder of their own.
test:
	@scripts/install.sh run test
	@$(MAKE) --no-print-directory --jobs=2 --keep-going lint unlinted-test

$(CONSOLE_TOOLS): $(CONSOLE)/package-lock.json
	cd $(CONSOLE) && npm ci --ignore-scripts --no-audit --no-fund

lint: $(CONSOLE_TOOLS)
	MAKEFLAGS= cargo fmt --all --check
	MAKEFLAGS= nice -n 19 cargo clippy --workspace --all-targets --target-dir $(TARGET)/lint --quiet -- -D warnings
	cd $(CONSOLE) && nice -n 19 npm run --silent lint

unlinted-test: $(CONSOLE_TOOLS)
	MAKEFLAGS= cargo build --workspace
	export MAKEFLAGS=; $(if $(NEXTEST),cargo nextest run --workspace && cargo test --workspace --doc,cargo test --workspace --no-fail-fast)
	@$(MAKE) --no-print-directory test-console

test-console: $(CONSOLE_TOOLS)
	@scripts/install.sh run browser
	MAKEFLAGS= cargo build --workspace --bin fairgate
	cd $(CONSOLE) && npm run --silent test
	cd $(CONSOLE) && FAIRGATE_BIN=$(or $(FAIRGATE_BIN),$(abspath $(TARGET))/debug/fairgate) npm run --silent test:browser

test-mysql: export FAIRGATE_TEST_MYSQL = $(MYSQL_PREFIX)/bin
test-mysql:
	@scripts/install.sh run test mysql
	cargo build --workspace
	$(if $(NEXTEST),cargo nextest run --workspace $(MYSQL_TESTS),cargo test --workspace --test it -- $(MYSQL_TESTS))

long: export FAIRGATE_TEST_LONG = 1
long:
	@scripts/install.sh run test
	cargo build --workspace
	$(if $(NEXTEST),cargo nextest run --workspace --profile long _at_scale,cargo test --workspace _at_scale -- --test-threads=1)
	FAIRGATE_TEST_LONG= $(MAKE) --no-print-directory test-mysql
	scripts/fuzz.sh 600

# Some shells export a NAME of their own, so only one given to make counts.
bench:
	@scripts/install.sh run bench
	@$(MAKE) --silent $(CONSOLE_TOOLS)
	cargo build --workspace --release --bin fairgate --bin bench
	@$(TARGET)/release/bench $(if $(filter command line,$(origin NAME)),$(NAME))
