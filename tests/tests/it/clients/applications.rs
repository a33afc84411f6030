//! Debian's MediaWiki, phpMyAdmin and Django, set up as their own manuals say, on the default plan.

use std::process::Command;
use std::time::Duration;

use fairgate_tests::{Front, Process, Scratch, eventually, free_address, program, run};

#[track_caller]
fn assert_nothing_was_refused(front: &Front) {
    let metrics = front.gateway.as_ref().map(|gateway| gateway.metrics()).unwrap_or_default();
    let refusals: Vec<_> =
        metrics.lines().filter(|line| line.starts_with("fairgate_refusals_total")).collect();
    assert!(refusals.is_empty(), "{refusals:?}");
}

#[test]
fn mediawiki_installs_edits_and_searches() {
    let (front, site) = (Front::start(), Scratch::create());
    let [host, port, user, password, database] = front.create_tenant("wiki", &[]).parts();
    let script = |name: &str| {
        let mut php = program("php");
        php.arg(format!("/usr/share/mediawiki/maintenance/{name}.php"));
        php.env("MW_CONFIG_FILE", site.join("LocalSettings.php"));
        php
    };
    let mut install = script("install");
    install.args(["--dbserver", &format!("{host}:{port}"), "--dbname", &database, "--dbuser", &user]);
    install.args([
        "--dbpass",
        &password,
        "--pass",
        "a long enough password",
        "--server",
        "http://wiki.invalid",
    ]);
    run(install.arg("--confpath").arg(site.path()).args(["Shop wiki", "Owner"]), "").success();

    for text in ["First draft", "Lighthouses of 東京 🗼 [[Category:Towers]]"] {
        run(script("edit").args(["--user", "Owner", "Tokyo"]), text).success();
    }
    run(&mut script("runJobs"), "").success();
    run(script("update").arg("--quick"), "").success();
    assert!(run(script("getText").arg("Tokyo"), "").success().contains("東京 🗼"));
    let search = "$found = MediaWiki\\MediaWikiServices::getInstance()->newSearchEngine()->searchText('lighthouses'); \
                  echo $found->extractTitles()[0];";
    assert!(run(&mut script("eval"), search).success().contains("Tokyo"));
    assert_nothing_was_refused(&front);
}

#[test]
fn django_migrates_both_ways_and_keeps_its_transactions() {
    let (front, project) = (Front::start(), Scratch::create());
    let [host, port, user, password, database] = front.create_tenant("site", &[]).parts();
    let django = |arguments: &[&str]| {
        let mut python = Command::new("/usr/bin/python3");
        run(python.args(arguments).current_dir(project.path()), "").success()
    };
    django(&["-m", "django", "startproject", "shop", "."]);
    let settings = std::fs::read_to_string(project.join("shop/settings.py")).unwrap();
    let connection = format!(
        "DATABASES = {{'default': {{'ENGINE': 'django.db.backends.mysql', 'HOST': '{host}', 'PORT': {port}, \
         'USER': '{user}', 'PASSWORD': '{password}', 'NAME': '{database}'}}}}"
    );
    project.write("shop/settings.py", format!("{settings}\n{connection}\n"));
    for step in [&["migrate"][..], &["migrate", "auth", "zero"], &["migrate"]] {
        assert!(django(&[&["manage.py"], step].concat()).contains("OK"));
    }
    let work = "
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
with transaction.atomic():
    first = User.objects.create(username='first')
    try:
        with transaction.atomic():
            User.objects.create(username='undone')
            User.objects.create(username='first')
    except IntegrityError:
        pass
print(first.id, list(User.objects.values_list('username', flat=True)))";
    assert_eq!(django(&["manage.py", "shell", "-c", work]), "1 ['first']\n");
    assert_nothing_was_refused(&front);
}

#[test]
fn phpmyadmin_logs_in_browses_runs_sql_and_exports() {
    let (front, site) = (Front::start(), Scratch::create());
    let [host, port, user, password, _] = front.create_tenant("shop", &[]).parts();
    front.server.create_small_table("shop");
    let server = format!("['host' => '{host}', 'port' => {port}, 'auth_type' => 'http']");
    let settings = site.write("config.inc.php", format!("<?php $cfg['Servers'][1] = {server};"));
    // Debian's copy reads its settings from /etc, unless told otherwise before it starts.
    let router = site.write(
        "router.php",
        format!(
            "<?php define('CONFIG_FILE', '{}'); chdir('/usr/share/phpmyadmin'); require 'index.php';",
            settings.display()
        ),
    );
    let address = free_address();
    let mut php = program("php");
    php.arg("-d").arg(format!("session.save_path={}", site.path().display()));
    php.args(["-d", "error_reporting=0", "-S", &address.to_string(), "-t", "/usr/share/phpmyadmin"])
        .arg(router);
    let _web_server = Process::spawn(&mut php, site.join("php.log"), Duration::ZERO);
    eventually("the web server listens", || std::net::TcpStream::connect(address).is_ok());
    let page = |route: &str, form: &[&str]| {
        let mut curl = program("curl");
        curl.args([
            "--silent",
            "--fail-with-body",
            "--noproxy",
            "*",
            "--user",
            &format!("{user}:{password}"),
        ]);
        curl.arg("--cookie").arg(site.join("cookies")).arg("--cookie-jar").arg(site.join("cookies"));
        curl.args(form.iter().flat_map(|field| ["--data-urlencode", field]));
        run(curl.arg(format!("http://{address}/index.php?route={route}")), "").success()
    };

    let structure = page("/database/structure&db=shop", &[]);
    assert!(structure.contains("table=t"), "{structure}");
    let token =
        structure.split("name=\"token\" value=\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap();
    let token = format!("token={token}");
    let inserted = page("/import", &[&token, "db=shop", "sql_query=INSERT INTO t (v) VALUES (4711)"]);
    assert!(inserted.contains("1 row inserted") && inserted.contains("Inserted row id: 4"), "{inserted}");
    let rows = page("/sql&db=shop&table=t&pos=0", &[]);
    assert!(rows.contains("4 total") && rows.contains("4711"), "{rows}");
    assert!(page("/server/status/processes", &[]).contains("SHOW PROCESSLIST"));
    let options =
        ["export_type=table", "single_table=1", "what=csv", "csv_structure_or_data=data", "csv_separator=,"];
    let more = [
        "csv_terminated=AUTO",
        "csv_enclosed=",
        "csv_escaped=",
        "csv_null=NULL",
        "output_format=sendit",
        "allrows=1",
    ];
    let export = page(
        "/export",
        &[&[&token, "db=shop", "table=t", "filename_template=t"][..], &options, &more].concat(),
    );
    assert!(export.contains("4,4711"), "{export}");
    assert_nothing_was_refused(&front);
}
