use std::io::{BufRead, BufReader, Read, Write, copy};
use std::net::{TcpListener, TcpStream};
use std::thread::spawn;

use lab::json;

use super::*;

/// `ann:p@ss:`
const CREDENTIALS: &str = "proxy-authorization: Basic YW5uOnBAc3M6";

/// RFC 1928 without authentication.
fn greet_socks(mut client: &TcpStream) -> bool {
    let take = |mut client: &TcpStream, count: usize| {
        let mut bytes = vec![0; count];
        client.read_exact(&mut bytes).map(|()| bytes).unwrap()
    };
    take(client, take(client, 2)[1].into());
    client.write_all(&[5, 0]).unwrap();
    take(client, usize::from(take(client, 5)[4]) + 2);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).is_ok()
}

/// CONNECT, for one user.
fn greet_http(mut client: &TcpStream) -> bool {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let is_known = head.iter().any(|l| l.eq_ignore_ascii_case(CREDENTIALS));
    let status = if is_known { "200 OK" } else { "407 Who" };
    _ = client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes());
    is_known
}

/// A proxy that leads every host name to one port on loopback. Gives its address.
fn proxy(greet: fn(&TcpStream) -> bool, port: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let relay = move |mut client: TcpStream| {
        if !greet(&client) {
            return;
        }
        let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        spawn(move || copy(&mut from, &mut to));
        _ = copy(&mut client, &mut server);
    };
    spawn(move || {
        for client in listener.incoming().flatten() {
            spawn(move || relay(client));
        }
    });
    address
}

#[test]
fn a_proxy_leads_to_a_cluster_that_is_out_of_reach() {
    let cluster = Cluster::start();
    cluster.submit(&sound());
    let closed = lab::Port::claim();
    let socks = proxy(greet_socks, cluster.port());
    let http = proxy(greet_http, cluster.port());
    for (url, code, words) in [
        (format!("socks5://{socks}"), 0, "Approve"),
        (format!("http://ann:p%40ss%3A@{http}"), 0, "Approve"),
        (
            format!("http://ann:other@{http}"),
            2,
            "proxy authorization required",
        ),
        (format!("ftp://{http}"), 2, "must start with http://"),
    ] {
        let mut config = read(cluster.kubeconfig());
        config["clusters"][0]["cluster"]["server"] = json!(format!("https://localhost:{closed}"));
        config["clusters"][0]["cluster"]["proxy-url"] = json!(url);
        desk(&config.to_string()).run(CHECK).expect(code, &[words]);
    }
}
