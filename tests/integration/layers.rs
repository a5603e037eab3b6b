//! The import direction of src/, and what its pure folders must not touch.

use std::path::Path;

use regex::Regex;

/// A folder imports only from those before it.
const PURE: &[&str] = &[
    "text", "model", "policy", "fleet", "attest", "ledger", "decision", "join", "kubelet", "audit",
];
const IMPURE: &[&str] = &[
    "cluster",
    "sources",
    "evidence",
    "controller",
    "enroll",
    "cli",
];

const IO_CRATES: &[&str] = &[
    "kube",
    "k8s_openapi",
    "tokio",
    "tokio_util",
    "reqwest",
    "hickory_resolver",
    "axum",
    "aws_config",
];
const IO_MODULES: &[&str] = &["fs", "os", "env", "process", "*"];
const IO_TYPES: &[&str] = &[
    "TcpStream",
    "TcpListener",
    "UdpSocket",
    "ToSocketAddrs",
    "Instant",
    "SystemTime",
];

/// Words and punctuation, with no comments and no literals.
fn tokens(code: &str) -> Vec<&str> {
    static TOKEN: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        let skipped = r###"//[^\n]*|/\*.*?\*/|b?r##".*?"##|b?r#".*?"#|b?r"[^"]*"|"(\\.|[^"\\])*"|'(\\.|[^'\\])'"###;
        Regex::new(&format!(r"(?s){skipped}|(?<token>\w+|::|\S)")).unwrap()
    });
    TOKEN
        .captures_iter(code)
        .filter_map(|found| Some(found.name("token")?.as_str()))
        .collect()
}

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Takes a path off `rest`, and gives one for each member of its `{a, b}` groups.
fn take_paths<'a>(mut path: Vec<&'a str>, rest: &mut &[&'a str]) -> Vec<Vec<&'a str>> {
    loop {
        match *rest.split_off_first().unwrap() {
            "{" => break,
            segment => path.push(segment),
        }
        match *rest {
            ["::", next, ..] if *next != "<" => *rest = &rest[1..],
            _ => return vec![path],
        }
    }
    let mut paths = Vec::new();
    loop {
        match *rest {
            ["}", after @ ..] => {
                *rest = after;
                return paths;
            }
            [",", after @ ..] | ["as", _, after @ ..] => *rest = after,
            _ => paths.extend(take_paths(path.clone(), rest)),
        }
    }
}

/// Takes one item, field or statement off `rest`.
fn skip_item(rest: &mut &[&str]) {
    let mut depth = 0;
    while let Some(&token) = rest.first().filter(|token| depth > 0 || **token != "}") {
        *rest = &rest[1..];
        depth += i32::from("([{".contains(token)) - i32::from(")]}".contains(token));
        if depth == 0 && ";,}".contains(token) {
            return;
        }
    }
}

/// `path` from the crate's root, if it starts in this crate.
fn resolve<'a>(module: &[&'a str], path: &[&'a str]) -> Option<Vec<&'a str>> {
    match path {
        ["crate" | "csr_warden", rest @ ..] => Some(rest.to_vec()),
        ["self" | "super", ..] => Some(path.iter().fold(module.to_vec(), |mut at, segment| {
            match *segment {
                "self" => {}
                "super" => _ = at.pop(),
                segment => at.push(segment),
            }
            at
        })),
        _ => None,
    }
}

fn is_allowed(file: &str, module: &[&str], path: &[&str]) -> bool {
    let rank = |folder: &&str| PURE.iter().chain(IMPURE).position(|layer| layer == folder);
    let own = rank(&module[0])
        .unwrap_or_else(|| panic!("give src/{} a place among the layers", module[0]));
    match resolve(module, path).as_deref() {
        Some(["compat", "policy", ..]) if ["policy/mod.rs", "policy/file.rs"].contains(&file) => {
            true
        }
        // Any other name at the root is one of compat's.
        Some(target) => {
            module[0] == "compat"
                || target
                    .first()
                    .and_then(rank)
                    .is_some_and(|rank| rank <= own)
        }
        None if own >= PURE.len() => true,
        None => match path {
            ["std", module, ..] if IO_MODULES.contains(module) => false,
            [.., "now"] => false,
            _ => !IO_CRATES.contains(&path[0]) && !path.iter().any(|name| IO_TYPES.contains(name)),
        },
    }
}

/// The paths that `file` must not name, and the modules that it declares for tests alone.
fn check(file: &str, code: &str) -> (Vec<String>, Vec<String>) {
    let mut module: Vec<_> = file
        .trim_end_matches(".rs")
        .trim_end_matches("/mod")
        .split('/')
        .collect();
    let (mut faults, mut test_modules, mut braces) = (Vec::new(), Vec::new(), Vec::new());
    let tokens = tokens(code);
    let mut rest = &tokens[..];
    loop {
        match rest {
            [] => return (faults, test_modules),
            ["#", "[", "cfg", "(", "test", ")", "]", after @ ..] => {
                if let ["mod", name, ";", ..] = after {
                    test_modules.push(format!("{}/{name}", module.join("/")));
                }
                rest = after;
                skip_item(&mut rest);
            }
            [
                "pub",
                "use",
                "crate",
                "::",
                "compat",
                "::",
                name,
                "::",
                "*",
                ";",
                after @ ..,
            ] if file == format!("{name}/mod.rs") => rest = after,
            ["mod", name, "{", after @ ..] => {
                module.push(name);
                braces.push(true);
                rest = after;
            }
            ["use", "{", ..] | ["use", _, "as" | ";", ..] | [_, "::", ..] if is_word(rest[0]) => {
                rest = rest.strip_prefix(&["use"]).unwrap_or(rest);
                rest = rest.strip_prefix(&["::"]).unwrap_or(rest);
                let paths = take_paths(Vec::new(), &mut rest).into_iter();
                faults.extend(
                    paths
                        .filter(|path| !is_allowed(file, &module, path))
                        .map(|path| path.join("::")),
                );
            }
            [token, after @ ..] => {
                match *token {
                    "{" => braces.push(false),
                    "}" if braces.pop().unwrap() => _ = module.pop(),
                    _ => {}
                }
                rest = after;
            }
        }
    }
}

/// The Rust files under `folder`, relative to `root`.
fn files(root: &Path, folder: &Path) -> Vec<String> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let each = |path: std::path::PathBuf| match path.is_dir() {
        true => files(root, &path),
        false => vec![path.strip_prefix(root).unwrap().display().to_string()],
    };
    paths
        .flat_map(each)
        .filter(|file| file.ends_with(".rs"))
        .collect()
}

#[test]
fn imports_point_down_and_the_pure_folders_do_no_input_or_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut faults, mut test_modules) = (Vec::new(), Vec::new());
    for file in files(&root, &root)
        .into_iter()
        .filter(|file| file != "lib.rs" && file != "main.rs")
    {
        let (paths, declared) = check(&file, &std::fs::read_to_string(root.join(&file)).unwrap());
        faults.extend(paths.into_iter().map(|path| format!("{file} names {path}")));
        test_modules.extend(
            declared
                .iter()
                .flat_map(|name| [format!("{name}.rs"), format!("{name}/")]),
        );
    }
    faults.retain(|fault| !test_modules.iter().any(|name| fault.starts_with(name)));
    assert!(faults.is_empty(), "{faults:#?}");

    let lib = std::fs::read_to_string(root.join("lib.rs")).unwrap();
    let declared: Vec<_> = tokens(&lib)
        .windows(2)
        .filter(|pair| pair[0] == "mod")
        .map(|pair| pair[1])
        .collect();
    assert_eq!(declared, [PURE, IMPURE].concat());
}

#[test]
fn each_way_around_the_layers_is_seen() {
    for (file, code, wanted) in [
        (
            "fleet/a.rs",
            "use crate::{model::{A, B as C}, join::{self, D}};",
            "crate::join::self crate::join::D",
        ),
        (
            "fleet/a.rs",
            "use super::{b, super::{text, cli}};",
            "super::super::cli",
        ),
        (
            "fleet/mod.rs",
            "mod a { use super::b; } fn f() { super::cli::main() }",
            "super::cli::main",
        ),
        (
            "cli/a.rs",
            "use crate::names::A; use crate::*; use crate as b;",
            "crate::names::A crate::* crate",
        ),
        (
            "join/mod.rs",
            "pub use crate::compat::join::*; use crate::compat::join::A;",
            "crate::compat::join::A",
        ),
        (
            "join/mod.rs",
            "pub use crate::compat::audit::*;",
            "crate::compat::audit::*",
        ),
        (
            "join/a.rs",
            "pub use crate::compat::join::*;",
            "crate::compat::join::*",
        ),
        (
            "policy/file.rs",
            "use crate::compat::{policy::A, dns};",
            "crate::compat::dns",
        ),
        (
            "audit/a.rs",
            "use std::{fs, net::{IpAddr, UdpSocket}};",
            "std::fs std::net::UdpSocket",
        ),
        (
            "audit/a.rs",
            "use ::kube::A; use tokio as b; use {reqwest};",
            "kube::A tokio reqwest",
        ),
        (
            "text/a.rs",
            "fn f(now: A) { ('\"', Timestamp::now(), \"kube::A\") } // tokio::A",
            "Timestamp::now",
        ),
        (
            "text/a.rs",
            "#[cfg(test)] mod tests { use crate::cli; } use crate::model;",
            "crate::model",
        ),
        (
            "cluster/a.rs",
            "use tokio::A; fn f() { Instant::now() }",
            "",
        ),
    ] {
        assert_eq!(check(file, code).0.join(" "), wanted, "{file}: {code}");
    }
}
