//! Builds the console, which the binary embeds. It does so in a copy, since a build may not change its sources.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs, io};

const OLDEST_NODE: u32 = 26;
const SOURCES: [&str; 8] = [
    "package.json",
    "package-lock.json",
    "index.html",
    "openapi.json",
    "tsconfig.json",
    "vite.config.ts",
    "public",
    "src",
];

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("console");
    let [lock, installed] =
        ["package-lock.json", "node_modules/installed.json"].map(|name| folder.join(name));
    check_node();
    for name in SOURCES {
        println!("cargo::rerun-if-changed=console/{name}");
        _ = fs::remove_dir_all(folder.join(name));
        copy(&Path::new("console").join(name), &folder.join(name))?;
    }
    if fs::read(&installed).ok() != Some(fs::read(&lock)?) {
        npm(
            &folder,
            &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"],
        );
        fs::copy(lock, installed)?;
    }
    npm(&folder, &["run", "build"]);
    println!("cargo::rustc-env=FAIRGATE_CONSOLE={}", folder.join("dist").display());
    Ok(())
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_file() {
        fs::create_dir_all(to.parent().expect("it is within a folder"))?;
        return fs::copy(from, to).map(drop);
    }
    from.read_dir()?
        .try_for_each(|entry| entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name()))))
}

fn check_node() {
    let version = |program| {
        Command::new(program).arg("--version").output().ok().filter(|output| output.status.success())
    };
    let node = version("node").map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let major =
        node.as_deref().and_then(|text| text.trim_start_matches('v').split('.').next()?.parse::<u32>().ok());
    let lack = match (node, major) {
        (None, _) => "Node is not installed".to_owned(),
        (Some(node), Some(..OLDEST_NODE)) => format!("this Node is {node}"),
        _ if version("npm").is_none() => "npm is not installed".to_owned(),
        _ => return,
    };
    fail(&format!(
        "Building fairgate's console takes Node {OLDEST_NODE} or later, with npm, and {lack}. \
         See https://nodejs.org. Running fairgate takes neither."
    ));
}

fn npm(folder: &Path, arguments: &[&str]) {
    // Cargo reads this script's standard output as instructions.
    let status = Command::new("npm").args(arguments).current_dir(folder).stdout(io::stderr()).status();
    if !status.is_ok_and(|status| status.success()) {
        fail(&format!("`npm {}` failed for the console; its output follows.", arguments.join(" ")));
    }
}

fn fail(message: &str) -> ! {
    println!("cargo::error={message}");
    exit(1)
}
