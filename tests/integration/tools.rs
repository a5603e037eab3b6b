//! The lab itself: how it gets its programs, and that it leaves nothing behind.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use lab::release::{Release, sha256};
use lab::{Process, Scratch};

const PROGRAM: &[u8] = b"#!/bin/sh\necho released\n";

/// Serves `/SUMS` and one download. With `cut`, the download ends halfway.
fn publish(file: &str, download: Vec<u8>, sums: String, cut: bool) -> Release {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(2) {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|l| !l.is_empty())
                .collect();
            let body = if head[0].contains("/SUMS") {
                sums.as_bytes()
            } else {
                &download
            };
            let sent = if cut && body == download {
                body.len() / 2
            } else {
                body.len()
            };
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body[..sent]).unwrap();
        }
    });
    Release {
        url: format!("{base}/{file}"),
        sums_url: format!("{base}/SUMS"),
        member: None,
    }
}

fn files(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn a_release_with_a_bare_sum_is_installed_as_a_program() {
    let bin = Scratch::new();
    publish("kubectl", PROGRAM.into(), sha256(PROGRAM), false)
        .install(&bin.join("kubectl"))
        .unwrap();
    assert_eq!(files(bin.path()), ["kubectl"]);
    assert_eq!(fs::read(bin.join("kubectl")).unwrap(), PROGRAM);
    lab::run(Command::new("test").arg("-x").arg(bin.join("kubectl")), "");
}

#[test]
fn an_archive_is_checked_against_its_own_line_of_the_sums_and_unpacked() {
    let (source, bin) = (Scratch::new(), Scratch::new());
    source.write("etcd-v3/etcd", PROGRAM);
    lab::run(
        Command::new("tar")
            .current_dir(source.path())
            .args(["-czf", "etcd.tar.gz", "etcd-v3"]),
        "",
    );
    let archive = fs::read(source.join("etcd.tar.gz")).unwrap();
    let sums = format!(
        "{}  other-etcd.tar.gz\n{}  etcd.tar.gz\n",
        sha256(b"other"),
        sha256(&archive)
    );
    let release = Release {
        member: Some("etcd-v3/etcd".into()),
        ..publish("etcd.tar.gz", archive, sums, false)
    };
    release.install(&bin.join("etcd")).unwrap();
    assert_eq!(files(bin.path()), ["etcd"]);
    assert_eq!(fs::read(bin.join("etcd")).unwrap(), PROGRAM);
}

#[test]
fn a_download_that_is_altered_unlisted_or_cut_off_installs_nothing() {
    let cases = [
        (sha256(b"another program"), false, "is published"),
        (
            format!("{}  kubeadm\n", sha256(PROGRAM)),
            false,
            "lists no kubectl",
        ),
        (String::new(), false, "lists no kubectl"),
        (sha256(PROGRAM), true, "body"),
    ];
    for (sums, cut, wanted) in cases {
        let bin = Scratch::new();
        let error = publish("kubectl", PROGRAM.into(), sums, cut)
            .install(&bin.join("kubectl"))
            .unwrap_err();
        assert!(error.contains(wanted), "{error}");
        assert_eq!(files(bin.path()), [""; 0]);
    }
}

#[test]
#[should_panic(expected = "no-such-program is missing: install it on PATH")]
fn a_program_that_cannot_be_had_fails_the_test_and_says_what_to_install() {
    lab::tool("no-such-program");
}

#[test]
fn servers_and_folders_go_when_their_owner_is_killed() {
    const OWNER: &str = "CSR_WARDEN_TEST_OWNER";
    if std::env::var_os(OWNER).is_some() {
        let dns = lab::Dns::start(&[]);
        println!("serving at {}", dns.address());
        return std::thread::sleep(lab::PATIENCE);
    }
    lab::tool("coredns");
    let temporary = Scratch::new();
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args([
        std::thread::current().name().unwrap(),
        "--exact",
        "--nocapture",
    ]);
    let owner = Process::spawn(
        "owner",
        again.env(OWNER, "1").env("TMPDIR", temporary.path()),
    );
    let line = owner.wait_log("serving at ");
    let address = line.split_whitespace().last().unwrap();
    assert!(TcpStream::connect(address).is_ok());
    assert!(!files(temporary.path()).is_empty());

    owner.kill();
    lab::until("the server to go", || TcpStream::connect(address).is_err());
    lab::until("the folders to go", || files(temporary.path()).is_empty());
}
