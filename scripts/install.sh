#!/usr/bin/env bash
# Installs the Debian packages that a job needs and the machine lacks. On other systems it names them.
# The job `mysql` installs MySQL, which Debian lacks, from conda-forge into the folder $MYSQL_PREFIX.
# The job `test` does the same with SeaweedFS and $SEAWEEDFS_PREFIX.
# The job `bench` does the same with Kvrocks and $KVROCKS_PREFIX, and installs ClickHouse (chdb) and DuckDB from
# PyPI into the virtual environment $LOG_PEERS_PREFIX.
#
# Usage: install.sh JOB...    where JOB is run, test, browser, mysql, bench, wordpress, drivers or mariadb-suite
set -euo pipefail
PATH=$PATH:/usr/sbin:/usr/local/sbin

missing=()
has() { command -v "$1"; }
has_jar() { test -f "/usr/share/java/$1.jar"; }

# need PACKAGE CHECK...
need() {
    "${@:2}" >/dev/null 2>&1 || [[ " ${missing[*]-} " == *" $1 "* ]] || missing+=("$1")
}

# from_conda_forge PACKAGE PROGRAM VARIABLE    where VARIABLE names the folder
from_conda_forge() {
    local prefix=${!3:?name a folder for $1 in $3}
    [[ ! -x $prefix/bin/$2 ]] || return 0
    if ! has micromamba >/dev/null; then
        echo "Install micromamba first, or set $3 to a folder that has bin/$2 of $1." >&2
        exit 1
    fi
    echo "Installing with micromamba: $1, into $prefix" >&2
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2
}

# The list is written last, so an install that broke off, or one of other versions, is done again.
install_log_peers() {
    local prefix=${LOG_PEERS_PREFIX:?name a folder for chdb and duckdb in LOG_PEERS_PREFIX}
    local packages=(chdb==4.6.0 chdb-core==26.12.0 duckdb==2.0.1)
    [[ $(cat "$prefix/installed" 2>/dev/null) != "${packages[*]}" ]] || return 0
    echo "Installing with pip: ${packages[*]}, into $prefix" >&2
    python3 -m venv "$prefix"
    "$prefix/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}" >&2
    echo "${packages[*]}" >"$prefix/installed"
}

need_for() {
    case $1 in
    run)
        need build-essential has cc
        # The core package has the server's programs without a system-wide database.
        need mariadb-server-core has mariadbd
        need mariadb-server-core has mariadb-install-db
        need mariadb-client has mariadb-dump
        # Debian's Node is too old, so it is not installed here.
        if ! { has node && has npm; } >/dev/null; then
            echo "Building the console takes Node 26 and npm; see https://nodejs.org." >&2
            exit 1
        fi
        ;;
    browser)
        need chromium has "${CHROMIUM:-chromium}"
        need fonts-dejavu-core test -d /usr/share/fonts/truetype
        ;;
    php)
        need php-cli has php
        need php-mysql php -r 'exit(extension_loaded("mysqli") ? 0 : 1);'
        ;;
    wordpress)
        need_for php
        need wordpress test -f "${WORDPRESS_DIR:-/usr/share/wordpress}/wp-settings.php"
        ;;
    test)
        need_for wordpress
        from_conda_forge seaweedfs=4.18 weed SEAWEEDFS_PREFIX
        need sysbench has sysbench
        need haproxy has haproxy
        need mediawiki test -d /usr/share/mediawiki
        need phpmyadmin test -d /usr/share/phpmyadmin
        need python3-django /usr/bin/python3 -c 'import django'
        need python3-mysqldb /usr/bin/python3 -c 'import MySQLdb'
        need curl has curl
        need prometheus has promtool
        need_for browser
        need redis-tools has redis-cli
        need redis-server has redis-server
        need php-redis php -r 'exit(extension_loaded("redis") ? 0 : 1);'
        need php-predis test -d /usr/share/php/Predis
        need php-symfony-cache test -d /usr/share/php/Symfony/Component/Cache
        need php-illuminate-cache test -d /usr/share/php/Illuminate/Cache
        need php-illuminate-redis test -d /usr/share/php/Illuminate/Redis
        need python3-django-redis test -d /usr/lib/python3/dist-packages/django_redis
        need memcached has memcached
        need libmemcached-tools has memccapable
        need php-memcached php -r 'exit(extension_loaded("memcached") ? 0 : 1);'
        need libsasl2-modules compgen -G '/usr/lib*/*/sasl2/libplain.so*'
        ;;
    mysql) from_conda_forge mysql-server=8.4 mysqld MYSQL_PREFIX ;;
    bench)
        from_conda_forge kvrocks=2.14 kvrocks KVROCKS_PREFIX
        need_for browser
        need python3-venv python3 -c 'import ensurepip'
        need redis-server has redis-server
        need redis-tools has redis-benchmark
        need memcached has memcached
        need_for php
        need sysbench has sysbench
        need haproxy has haproxy
        ;;
    drivers)
        need_for php
        need default-jdk-headless has javac
        need libmariadb-java has_jar mariadb-java-client
        need libhikaricp-java has_jar HikariCP
        need libslf4j-java has_jar slf4j-nop
        need python3-pip python3 -m pip --version
        ;;
    mariadb-suite)
        need mariadb-test has mariadb-test
        need mariadb-test-data test -d /usr/share/mysql/mysql-test/main -o -d /usr/share/mariadb/mariadb-test/main
        ;;
    *)
        echo "install.sh: unknown job '$1'" >&2
        exit 2
        ;;
    esac
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Some packages bring a system-wide server. The tests start their own, so a new one is neither started now
# nor enabled for the next boot. One that was there before is left alone.
install_without_services() {
    local policy=/usr/sbin/policy-rc.d new_services=() service
    for service in apache2 haproxy mariadb memcached prometheus; do
        [[ -e /lib/systemd/system/$service.service ]] || new_services+=("$service")
    done
    if [[ ! -e $policy ]]; then
        # shellcheck disable=SC2064
        trap "as_root rm -f $policy" EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod +x "$policy"
    fi
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
    for service in "${new_services[@]}"; do
        if [[ -d /run/systemd/system && -e /lib/systemd/system/$service.service ]]; then
            as_root systemctl disable "$service"
        fi
    done
}

if ! has cargo >/dev/null; then
    echo "Install Rust first, with rustup." >&2
    exit 1
fi
for job; do need_for "$job"; done

if ((${#missing[@]})); then
    if ! has apt-get >/dev/null || { ((EUID != 0)) && ! has sudo >/dev/null; }; then
        echo "Install these first (the names are Debian's): ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing with $( ((EUID == 0)) || echo 'sudo ')apt-get: ${missing[*]}" >&2
    install_without_services >&2
fi
# After apt-get, which may have brought Python.
[[ " $* " != *" bench "* ]] || install_log_peers
