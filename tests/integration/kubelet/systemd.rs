//! The two passes, against what systemd 252 does.

use csr_warden::kubelet::systemd::{Line, parse_environment_file, split_words};

/// The arguments from `$A`.
fn arguments(file: &str) -> Vec<String> {
    let last = parse_environment_file(file)
        .into_iter()
        .rev()
        .find_map(|line| match line {
            Line::Assignment(assignment) if assignment.name == "A" => Some(assignment),
            _ => None,
        });
    last.iter()
        .flat_map(|assignment| split_words(&assignment.value))
        .map(|word| word.text)
        .collect()
}

#[test]
fn quotes_are_parsed_twice() {
    let table: [(&str, &[&str]); 8] = [
        (r#"A="--x --l="a,b" --q""#, &["--x", "--l=a,b --q"]),
        (r#"A="--x --l="a,b"""#, &["--x", "--l=a,b"]),
        (r#"A=--x --l="a,b" --q"#, &["--x", "--l=a,b", "--q"]),
        (r#"A="--l=\"a b\" --q""#, &["--l=a b", "--q"]),
        (r#"A="--x" --y"#, &["--x--y"]),
        ("A=--x=it's --y", &["--x=its --y"]),
        ("A=--x # note", &["--x", "#", "note"]),
        ("A=--h=$(hostname)", &["--h=$(hostname)"]),
    ];
    for (line, expected) in table {
        assert_eq!(arguments(line), expected, "{line}");
        assert_eq!(
            super::lint(&format!("{line}\n")).kubelets[0].arguments,
            expected,
            "{line}"
        );
    }
}

#[test]
fn lines_comments_and_backslashes_follow_systemd() {
    let table: [(&str, &[&str]); 15] = [
        ("A=1\nA=2", &["2"]),
        ("export A=1", &[]),
        ("\u{feff}A=1", &[]),
        ("  A  =  1  \r\n", &["1"]),
        ("# A=1\n; A=2", &[]),
        ("# note \\\nA=1", &[]),
        ("A=1 \\\n 2", &["1", "2"]),
        ("A=1 \\\r\n 2", &["1"]),
        ("A=\"1\n2\"", &["1", "2"]),
        ("A=\"1\\\n2\"", &["12"]),
        (r"A='a\ b'", &["a b"]),
        (r"A=a\ b", &["a", "b"]),
        (r#"A="a\tb \$c""#, &["atb", "$c"]),
        (r#"A=a "" b"#, &["a", "", "b"]),
        (r#"A="a"'b' "c""#, &["abc"]),
    ];
    for (file, expected) in table {
        assert_eq!(arguments(file), expected, "{file:?}");
    }
}
