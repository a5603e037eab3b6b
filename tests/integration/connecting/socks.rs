use std::io::{Read, Write, copy};
use std::net::{TcpListener, TcpStream};
use std::thread::spawn;

use lab::json;

use super::*;

/// Speaks RFC 1928 without authentication, and leads every host name to one port on loopback.
fn relay(mut client: TcpStream, port: u16) {
    let take = |mut client: &TcpStream, count: usize| {
        let mut bytes = vec![0; count];
        client.read_exact(&mut bytes).map(|()| bytes).unwrap()
    };
    take(&client, take(&client, 2)[1].into());
    client.write_all(&[5, 0]).unwrap();
    take(&client, usize::from(take(&client, 5)[4]) + 2);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    spawn(move || copy(&mut from, &mut to));
    _ = copy(&mut client, &mut server);
}

#[test]
fn a_socks_proxy_leads_to_a_cluster_that_is_out_of_reach() {
    let (cluster, proxy, closed) = (
        Cluster::start(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
        lab::Port::claim(),
    );
    let (mut config, port) = (read(cluster.kubeconfig()), cluster.port());
    config["clusters"][0]["cluster"]["server"] = json!(format!("https://localhost:{closed}"));
    config["clusters"][0]["cluster"]["proxy-url"] =
        json!(format!("socks5://{}", proxy.local_addr().unwrap()));
    spawn(move || {
        proxy
            .incoming()
            .flatten()
            .for_each(|client| _ = spawn(move || relay(client, port)))
    });
    cluster.submit(&sound());
    desk(&config.to_string()).run(CHECK).expect(0, &["Approve"]);
}
