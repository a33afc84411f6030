//! WordPress takes failing queries for missing tables, and then offers its installer to any visitor.

use std::ffi::OsStr;

use fairgate_tests::{Front, Gateway, Login, Scratch, Stack, run};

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
