//! `DescribeInstances`, with its signature checked as Signature Version 4 prescribes.

use aws_lc_rs::{digest, hmac};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use lab::{Value, json};

use super::{Account, Request, StandIn, TOKEN};

pub(crate) const KEY_ID: &str = "AKIDSTANDIN";
pub(crate) const SECRET: &str = "stand-in-secret-key";
pub(crate) const ENVIRONMENT: [(&str, &str); 4] = [
    ("AWS_ACCESS_KEY_ID", KEY_ID),
    ("AWS_SECRET_ACCESS_KEY", SECRET),
    ("AWS_SESSION_TOKEN", TOKEN),
    ("AWS_REGION", "eu-west-1"),
];

/// EC2 may return fewer than `MaxResults`.
const PAGE: usize = 2;

pub(crate) fn start(instances: impl Into<Vec<Value>>) -> StandIn {
    StandIn::start(answer, "", instances.into())
}

/// An instance in `eu-west-1a`, tagged `kubernetes.io/cluster/CLUSTER`.
pub(crate) fn instance(id: &str, ip: &str, state: &str, cluster: &str) -> Value {
    json!({"id": id, "ip": ip, "state": state, "cluster": cluster})
}

/// The private DNS name that goes with an address.
pub(crate) fn dns_name(ip: &str) -> String {
    format!("ip-{}.eu-west-1.compute.internal", ip.replace('.', "-"))
}

pub(crate) fn error(code: &str, message: &str) -> String {
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Response><Errors><Error><Code>{code}</Code>\
         <Message>{message}</Message></Error></Errors><RequestID>1</RequestID></Response>"
    )
}

pub(crate) fn page(instances: &[&Value], next: Option<&str>) -> String {
    let reservations: String = instances
        .iter()
        .map(|instance| reservation(instance))
        .collect();
    let next = next
        .map(|token| format!("<nextToken>{token}</nextToken>"))
        .unwrap_or_default();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>
         <DescribeInstancesResponse xmlns=\"http://ec2.amazonaws.com/doc/2016-11-15/\">
           <requestId>1</requestId><reservationSet>{reservations}</reservationSet>{next}
         </DescribeInstancesResponse>"
    )
}

fn reservation(instance: &Value) -> String {
    let [id, ip, state, cluster] =
        ["id", "ip", "state", "cluster"].map(|key| instance[key].as_str().unwrap());
    let (name, now) = (dns_name(ip), jiff::Timestamp::now());
    format!(
        "<item><reservationId>r-{id}</reservationId><groupSet/><instancesSet><item>
           <instanceId>{id}</instanceId><instanceState><name>{state}</name></instanceState>
           <privateDnsName>{name}</privateDnsName><dnsName/><launchTime>{now:.3}</launchTime>
           <placement><availabilityZone>eu-west-1a</availabilityZone><groupName/></placement>
           <privateIpAddress>{ip}</privateIpAddress>
           <groupSet><item><groupId>sg-1</groupId></item></groupSet>
           <tagSet><item><key>kubernetes.io/cluster/{cluster}</key><value>owned</value></item></tagSet>
           <networkInterfaceSet><item><status>in-use</status><privateIpAddress>{ip}</privateIpAddress>
             <privateIpAddressesSet><item><privateIpAddress>{ip}</privateIpAddress></item></privateIpAddressesSet>
             <ipv6AddressesSet/>
           </item></networkInterfaceSet>
         </item></instancesSet></item>"
    )
}

fn answer(request: &Request, account: &Account) -> Response {
    if request.header("x-amz-security-token") != account.token || !is_signed(request) {
        let refusal = error(
            "AuthFailure",
            "AWS was not able to validate the provided access credentials",
        );
        return (StatusCode::UNAUTHORIZED, refusal).into_response();
    }
    let asked = ["Action", "Version", "Filter.1.Name"].map(|name| request.field(name));
    if asked != ["DescribeInstances", "2016-11-15", "tag-key"] {
        return (
            StatusCode::BAD_REQUEST,
            error("InvalidParameterValue", "The filter is invalid"),
        )
            .into_response();
    }
    let wanted = |instance: &&Value| {
        let tag = format!(
            "kubernetes.io/cluster/{}",
            instance["cluster"].as_str().unwrap()
        );
        request
            .fields
            .iter()
            .any(|(key, value)| key.starts_with("Filter.1.Value.") && *value == tag)
    };
    let is_shown = |instance: &&Value| {
        instance["managed"].is_null() || request.field("IncludeManagedResources") == "true"
    };
    let instances: Vec<_> = account
        .records
        .iter()
        .filter(wanted)
        .filter(is_shown)
        .collect();
    // Real tokens are Base64, whose signs must survive the form's encoding.
    let number = request
        .fields
        .get("NextToken")
        .map_or(0, |token| token.replace("+/=", "").parse().unwrap());
    let next = ((number + 1) * PAGE < instances.len()).then(|| format!("{}+/=", number + 1));
    page(
        instances.chunks(PAGE).nth(number).unwrap_or_default(),
        next.as_deref(),
    )
    .into_response()
}

fn is_signed(request: &Request) -> bool {
    let hex = |bytes: &[u8]| {
        bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    };
    let hash = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref());
    let mac = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())
            .as_ref()
            .to_vec()
    };
    let names = ["content-type", "host", "x-amz-date", "x-amz-security-token"];
    let headers = names
        .map(|name| format!("{name}:{}\n", request.header(name)))
        .concat();
    let (names, time) = (names.join(";"), request.header("x-amz-date"));
    let canonical = format!(
        "{}\n{}\n\n{headers}\n{names}\n{}",
        request.method,
        request.path,
        hash(&request.body)
    );
    let scope = format!(
        "{}/eu-west-1/ec2/aws4_request",
        time.get(..8).unwrap_or_default()
    );
    let key = scope
        .split('/')
        .fold(format!("AWS4{SECRET}").into_bytes(), mac);
    let signature = hex(&mac(
        key,
        &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(&canonical)),
    ));
    request.header("authorization")
        == format!(
            "AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope}, SignedHeaders={names}, Signature={signature}"
        )
}
