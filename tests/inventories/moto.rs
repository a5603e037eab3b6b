//! The `ec2` source against moto's server.

use lab::{Csr, Port, Process, inventory_tool};
use regex::Regex;

use crate::offline::Check;
use crate::{policy, serving};

#[test]
fn instances_are_listed_across_pages_by_their_tags_and_states() {
    let port = Port::claim();
    let moto = Process::spawn(
        "moto",
        inventory_tool("moto_server").args(["-H", "127.0.0.1", "-p", &port.number().to_string()]),
    );
    moto.wait_log("Running on");
    let url = format!("http://{}", port.address());
    let call = |form: String| {
        let signed = "AWS4-HMAC-SHA256 Credential=a/20260101/eu-west-1/ec2/aws4_request, SignedHeaders=host, Signature=0";
        let request = lab::http()
            .post(&url)
            .header("authorization", signed)
            .body(form + "&Version=2016-11-15");
        request
            .header("content-type", "application/x-www-form-urlencoded")
            .send()
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .unwrap()
    };
    let launch = |cluster: &str| {
        let tag = "TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Key=cluster&TagSpecification.1.Tag.1.Value";
        let reply = call(format!(
            "Action=RunInstances&ImageId=ami-12c6146b&MinCount=1&MaxCount=1&{tag}={cluster}"
        ));
        ["instanceId", "privateIpAddress"].map(|name| {
            Regex::new(&format!("<{name}>([^<]+)"))
                .unwrap()
                .captures(&reply)
                .unwrap()[1]
                .to_owned()
        })
    };
    // moto pages by reservations.
    let ([stranger, ..], dogs) = (
        launch("cat"),
        Vec::from_iter((0..252).map(|_| launch("dog"))),
    );
    call(format!(
        "Action=TerminateInstances&InstanceId.1={}",
        dogs[1][0]
    ));

    let source = format!(
        "sources: {{aws: {{ec2: {{url: '{url}', region: eu-west-1, filters: {{'tag:cluster': [dog]}}}}}}}}"
    );
    let rules = "rules: [{name: all, client: {joinWindow: 1h}}]";
    let ([first, first_ip], [_, last_ip]) = (&dogs[0], &dogs[251]);
    let [first_name, last_name] = &[first_ip, last_ip]
        .map(|ip| format!("ip-{}.eu-west-1.compute.internal", ip.replace('.', "-")));
    let credentials = [("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")];
    Check::new(&policy(&format!("{source}\n{rules}")))
        .env(&credentials)
        .expect(&[
            (serving(first_name, first_ip).dns(first), "MachineVerified"),
            (serving(last_name, last_ip), "MachineVerified"),
            (Csr::bootstrap(last_name), "MachineVerified"),
            (serving(last_name, first_ip), "AddressNotAllowed"),
            (Csr::bootstrap(&dogs[1][0]), "UnknownMachine"),
            (Csr::bootstrap(&stranger), "UnknownMachine"),
        ]);
}
