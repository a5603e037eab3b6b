//! Which proxy the environment asks for. The rules are client-go's, since `enroll` inherits the
//! kubelet's variables and the other commands kubectl's.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

/// The proxy's URL, or `None` to go straight to `server`.
pub(super) fn from_environment(server: &Uri) -> Option<String> {
    choose(server, |name| std::env::var(name).ok())
}

fn choose(server: &Uri, environment: impl Fn(&str) -> Option<String>) -> Option<String> {
    let variable = |name: &str| {
        let values = [environment(name), environment(&name.to_lowercase())];
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let (proxy, usual_port) = match server.scheme_str() {
        Some("http") => (variable("HTTP_PROXY")?, HTTP_PORT),
        _ => (variable("HTTPS_PROXY")?, HTTPS_PORT),
    };
    let host = server.host()?.trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(usual_port);
    let is_local = host == "localhost" || address(&host).is_some_and(|ip| ip.is_loopback());
    let exemptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let mut exemptions = exemptions.split(',').map(str::trim);
    if is_local || exemptions.any(|entry| exempts(entry, &host, port)) {
        return None;
    }
    if proxy.contains("://") {
        Some(proxy)
    } else {
        Some(format!("http://{proxy}"))
    }
}

/// Whether one entry of `NO_PROXY` covers the server.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|ip| network.contains(&ip));
    }
    let named = match entry.rsplit_once(':') {
        Some((named, only_port)) if address(entry).is_none() => {
            if only_port != port.to_string() {
                return false;
            }
            named.trim_matches(['[', ']'])
        }
        _ => entry,
    };
    if address(host).is_some() {
        return address(named) == address(host);
    }
    match named.strip_prefix("*.").or(named.strip_prefix('.')) {
        Some(domain) => is_under(host, domain),
        None => host == named || is_under(host, named),
    }
}

fn is_under(host: &str, domain: &str) -> bool {
    !domain.is_empty() && host.ends_with(&format!(".{domain}"))
}

fn address(text: &str) -> Option<IpAddr> {
    Some(text.parse::<IpAddr>().ok()?.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_taken_where_client_go_takes_it() {
        for (server, no_proxy, is_proxied) in [
            ("api.corp.example", "", true),
            ("api.corp.example", ",other,, ", true),
            ("api.corp.example", "other, *", false),
            ("api.corp.example", "CORP.example", false),
            ("api.corp.example", "orp.example", true),
            ("api.corp.example", "*.corp.example:443", false),
            ("corp.example", ".corp.example", true),
            ("192.0.2.1:6443", "192.0.2.1:6443", false),
            ("192.0.2.1:6443", "192.0.2.1:443,2.1", true),
            ("192.0.2.1:6443", "192.0.2.0/24,", false),
            ("[2001:db8::1]:6443", "2001:db8::1", false),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", false),
            ("127.0.0.2:6443", "", false),
            ("localhost:6443", "", false),
        ] {
            let environment = |name: &str| match name {
                "HTTPS_PROXY" => Some(String::new()),
                "https_proxy" => Some("proxy:3128".into()),
                "NO_PROXY" => Some(no_proxy.into()),
                _ => None,
            };
            let proxy = choose(&format!("https://{server}").parse().unwrap(), environment);
            let wanted = is_proxied.then_some("http://proxy:3128");
            assert_eq!(proxy.as_deref(), wanted, "{server} with {no_proxy:?}");
        }
    }
}
