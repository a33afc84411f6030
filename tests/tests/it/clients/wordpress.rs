//! WordPress takes failing queries for missing tables, and then offers its installer to any visitor.

use std::ffi::OsStr;
use std::io::Read;
use std::process::Stdio;

use fairgate_tests::{Front, Gateway, Login, Scratch, Server, Signal, Stack, run, sized};

const PAGE: &str = "10 of 12, from Day 12 ☀️\n";

fn request(login: &Login, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    let content = Scratch::create();
    run(login.php(include_str!("wordpress.php")).args(arguments).current_dir(content.path()), "").success()
}

fn install(login: &Login) {
    assert!(request(login, ["visit"]).contains("install.php"), "an empty site offers its installer");
    assert_eq!(request(login, ["install"]), "installed\n");
    assert_eq!(request(login, ["visit"]), PAGE);
}

#[track_caller]
fn assert_database_error(page: &str) {
    assert!(page.contains("Error establishing a database connection"), "{page}");
    assert!(!page.contains("install.php"), "{page}");
}

#[test]
fn wordpress_installs_and_serves_with_nothing_refused() {
    let front = Front::start();
    let login = front.create_tenant("blog", &[]);
    install(&login);
    // The first visit writes default options; later ones only read.
    assert_eq!(request(&login, ["visit"]), PAGE);
}

#[test]
fn a_banned_wordpress_shows_its_database_error_and_never_its_installer() {
    let Stack { gateway, server: _server } = &Stack::start();
    let login = gateway.create_tenant("blog");
    install(&login);
    let (binary, data) = (Gateway::command().get_program().to_owned(), gateway.data());
    let ban =
        [&*binary, "tenant".as_ref(), "ban".as_ref(), "blog".as_ref(), "--data".as_ref(), data.as_ref()];

    // The first query is the one from which WordPress decides whether it is installed.
    for query in ["1", "2"] {
        assert_database_error(&request(&login, ["visit", query].map(OsStr::new).into_iter().chain(ban)));
        assert_database_error(&request(&login, ["visit"]));
        gateway.cli(&["tenant", "unban", "blog"]).success();
        assert_eq!(request(&login, ["visit"]), PAGE);
    }
}

#[test]
fn many_visitors_at_once_share_few_backend_connections_at_scale() {
    let (visitors, connections) = sized((16, 8), (200, 20));
    let stack = Stack::with(&[], &format!("[backend]\nmax_connections = {connections}"));
    let login = stack.gateway.create_tenant("blog");
    install(&login);
    let content = Scratch::create();
    let mut visits: Vec<_> = (0..visitors)
        .map(|_| {
            let mut php = login.php(include_str!("wordpress.php"));
            php.arg("gather").current_dir(content.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
            php.spawn().unwrap()
        })
        .collect();
    for visit in &mut visits {
        let mut line = [0; "connected\n".len()];
        visit.stdout.as_mut().unwrap().read_exact(&mut line).unwrap();
        assert_eq!(&line, b"connected\n");
    }
    assert_eq!(stack.gateway.usage("blog")["client_connections"], visitors);
    visits.iter_mut().for_each(|visit| drop(visit.stdin.take()));
    for visit in visits {
        assert_eq!(String::from_utf8(visit.wait_with_output().unwrap().stdout).unwrap(), PAGE);
    }
    // One more is the connection that asks.
    assert!(stack.server.status("Max_used_connections") <= connections + 1);
}

#[test]
fn a_wordpress_on_localhost_moves_behind_the_gateway_and_back_with_no_edit() {
    let (server, folder) = (Server::start(), Scratch::create());
    server.root().run_all(&[
        "CREATE DATABASE blog",
        "CREATE USER blog@localhost IDENTIFIED BY 'blog-secret'",
        "GRANT ALL ON blog.* TO blog@localhost",
    ]);
    let usual_socket = folder.join("mysqld.sock");
    let site = |action: &str| {
        let mut php = Login::of(server.address(), "blog").php(include_str!("wordpress.php"));
        run(php.arg(action).env("DB_SOCKET", &usual_socket).current_dir(folder.path()), "").success()
    };
    let give_socket_to_server = || std::os::unix::fs::symlink(server.socket(), &usual_socket).unwrap();
    give_socket_to_server();
    assert_eq!([site("install"), site("visit")], ["installed\n", PAGE]);

    let mut gateway = Gateway::setup().backend(&server.socket_url()).start();
    gateway.cli(&["tenant", "adopt", "--all"]).success();
    std::fs::remove_file(&usual_socket).unwrap();
    gateway.write_config(&format!("mysql.socket = '{}'", usual_socket.display()));
    gateway.restart();
    assert_eq!(site("visit"), PAGE);
    gateway.cli(&["tenant", "ban", "blog"]).success();
    assert_database_error(&site("visit"));

    gateway.stop(Signal::TERM);
    _ = std::fs::remove_file(&usual_socket);
    give_socket_to_server();
    assert_eq!(site("visit"), PAGE);
}
