//! The import direction of src/, what its pure folders must not touch, and circles of imports.

use std::collections::{BTreeMap, BTreeSet};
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

/// No file in these imports itself by way of others.
const WITHOUT_CIRCLES: &[&str] = &["join", "kubelet", "audit", "cluster"];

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
        .filter_map(|captures| Some(captures.name("token")?.as_str()))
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

fn is_allowed(module: &[&str], path: &[&str]) -> bool {
    let rank = |folder: &&str| PURE.iter().chain(IMPURE).position(|layer| layer == folder);
    let own = rank(&module[0])
        .unwrap_or_else(|| panic!("give src/{} a place among the layers", module[0]));
    match resolve(module, path) {
        Some(target) => target
            .first()
            .and_then(rank)
            .is_some_and(|rank| rank <= own),
        None if own >= PURE.len() => true,
        None => match path {
            ["std", module, ..] if IO_MODULES.contains(module) => false,
            [.., "now"] => false,
            _ => !IO_CRATES.contains(&path[0]) && !path.iter().any(|name| IO_TYPES.contains(name)),
        },
    }
}

/// A path, and the module in which it is written.
struct Mention<'a> {
    module: Vec<&'a str>,
    path: Vec<&'a str>,
    is_import: bool,
}

/// What a file holds outside its tests.
#[derive(Default)]
struct Scan<'a> {
    mentions: Vec<Mention<'a>>,
    /// The modules that it declares for tests alone, such as `audit/init/tests`.
    test_modules: Vec<String>,
}

fn module_of(file: &str) -> Vec<&str> {
    let name = file.trim_end_matches(".rs").trim_end_matches("/mod");
    name.split('/').collect()
}

fn scan<'a>(file: &'a str, code: &'a str) -> Scan<'a> {
    let mut module = module_of(file);
    let mut scan = Scan::default();
    // For each open brace, whether it opened a module.
    let mut braces = Vec::new();
    let mut is_import = false;
    let tokens = tokens(code);
    let mut rest = &tokens[..];
    loop {
        match rest {
            [] => return scan,
            ["#", "[", "cfg", "(", "test", ")", "]", after @ ..] => {
                if let ["mod", name, ";", ..] = after {
                    scan.test_modules
                        .push(format!("{}/{name}", module.join("/")));
                }
                rest = after;
                skip_item(&mut rest);
            }
            ["mod", name, "{", after @ ..] => {
                module.push(name);
                braces.push(true);
                rest = after;
            }
            ["use", "{", ..] | ["use", _, "as" | ";", ..] | [_, "::", ..] if is_word(rest[0]) => {
                is_import |= rest[0] == "use";
                rest = rest.strip_prefix(&["use"]).unwrap_or(rest);
                rest = rest.strip_prefix(&["::"]).unwrap_or(rest);
                for path in take_paths(Vec::new(), &mut rest) {
                    scan.mentions.push(Mention {
                        module: module.clone(),
                        path,
                        is_import,
                    });
                }
            }
            [token, after @ ..] => {
                match *token {
                    "use" => is_import = true,
                    ";" => is_import = false,
                    "{" => braces.push(false),
                    "}" if braces.pop().unwrap() => _ = module.pop(),
                    _ => {}
                }
                rest = after;
            }
        }
    }
}

/// The paths that `file` must not name.
fn forbidden(file: &str, code: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for Mention { module, path, .. } in scan(file, code).mentions {
        if !is_allowed(&module, &path) {
            paths.push(path.join("::"));
        }
    }
    paths
}

/// The code of some files, by their paths under src/.
type Files = BTreeMap<String, String>;

fn read_folder(root: &Path, folder: &Path, files: &mut Files) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_folder(root, &path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            files.insert(name, std::fs::read_to_string(path).unwrap());
        }
    }
}

/// All of src/ but the crate's roots and the modules that are for tests alone.
fn product_files() -> Files {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Files::new();
    read_folder(&root, &root, &mut files);
    files.remove("lib.rs");
    files.remove("main.rs");
    let mut test_modules = Vec::new();
    for (file, code) in &files {
        test_modules.extend(scan(file, code).test_modules);
    }
    for name in test_modules {
        files.remove(&format!("{name}.rs"));
        files.retain(|file, _| !file.starts_with(&format!("{name}/")));
    }
    files
}

/// The files that import themselves by way of others. An import between a module and one inside it
/// does not count.
fn in_circles(files: &Files) -> Vec<&str> {
    let modules: BTreeSet<_> = files.keys().map(|file| module_of(file)).collect();
    // Paths from the crate's root: those that each file names, and what each import stands for.
    let mut named = Vec::new();
    let mut imported = BTreeMap::new();
    for (file, code) in files {
        for Mention {
            module,
            path,
            is_import,
        } in scan(file, code).mentions
        {
            let target = match resolve(&module, &path) {
                Some(target) => target,
                None if modules.contains(&[&module[..], &path[..1]].concat()) => {
                    [module.clone(), path].concat()
                }
                None => continue,
            };
            if is_import && let Some(name) = target.last() {
                imported.insert([module, vec![*name]].concat(), target.clone());
            }
            named.push((module_of(file), target));
        }
    }

    let mut imports = BTreeSet::new();
    for (from, target) in named {
        let to = home(target, &modules, &imported);
        if !from.starts_with(&to) && !to.starts_with(&from) {
            imports.insert((from, to));
        }
    }
    let files = files.keys().map(String::as_str);
    files
        .filter(|file| leads_back(&module_of(file), &imports))
        .collect()
}

/// The module of the file that defines `target`, behind any re-exports.
fn home<'a>(
    target: Vec<&'a str>,
    modules: &BTreeSet<Vec<&'a str>>,
    imported: &BTreeMap<Vec<&'a str>, Vec<&'a str>>,
) -> Vec<&'a str> {
    let length = (1..=target.len()).rfind(|length| modules.contains(&target[..*length]));
    let length = length.unwrap_or(0);
    match target.get(..=length).and_then(|item| imported.get(item)) {
        Some(origin) => home([origin, &target[length + 1..]].concat(), modules, imported),
        None => target[..length].to_vec(),
    }
}

fn leads_back(start: &[&str], imports: &BTreeSet<(Vec<&str>, Vec<&str>)>) -> bool {
    let mut reached = BTreeSet::new();
    let mut to_visit = vec![start];
    while let Some(module) = to_visit.pop() {
        for (from, to) in imports {
            if from == module && reached.insert(&to[..]) {
                to_visit.push(to);
            }
        }
    }
    reached.contains(start)
}

#[test]
fn no_file_imports_itself_by_way_of_others() {
    let mut files = product_files();
    files.retain(|file, _| WITHOUT_CIRCLES.contains(&module_of(file)[0]));
    let circular = in_circles(&files);
    assert!(circular.is_empty(), "{circular:#?}");
}

#[test]
fn a_circle_is_seen_through_a_re_export_and_a_parent_makes_none() {
    let circular = |code_of_c: &str| {
        let files = [
            ("join/mod.rs", "pub use a::A; pub struct Parent;"),
            ("join/a.rs", "use super::b::B;"),
            ("join/b.rs", "fn f() { crate::join::c::f() }"),
            ("join/c.rs", code_of_c),
        ];
        let files = Files::from(files.map(|(file, code)| (file.into(), code.into())));
        in_circles(&files).join(" ")
    };
    assert_eq!(circular("use super::A;"), "join/a.rs join/b.rs join/c.rs");
    assert_eq!(circular("use super::{Parent, b};"), "join/b.rs join/c.rs");
    assert_eq!(circular("use super::Parent;"), "");
    assert_eq!(
        circular("#[cfg(test)] mod tests { use crate::join::A; }"),
        ""
    );
}

#[test]
fn imports_point_down_and_the_pure_folders_do_no_input_or_output() {
    let mut faults = Vec::new();
    for (file, code) in product_files() {
        for path in forbidden(&file, &code) {
            faults.push(format!("{file} names {path}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");

    let lib = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lib.rs");
    let lib = std::fs::read_to_string(lib).unwrap();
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
        assert_eq!(forbidden(file, code).join(" "), wanted, "{file}: {code}");
    }
}
