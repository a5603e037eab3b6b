//! An error says which API server it means.

use lab::json;

use super::*;

fn server(kubeconfig: &Value) -> &str {
    let url = kubeconfig["clusters"][0]["cluster"]["server"].as_str();
    url.unwrap().split_once("://").unwrap().1
}

#[test]
fn refused_credentials_name_the_server() {
    let cluster = Cluster::start();
    let expired = kubeconfig(&cluster, json!({"token": "expired"}));
    let message = format!("at {} does not accept", server(&lab::yaml(&expired)));
    desk(&expired).run(CHECK).expect(2, &[&message, "(401)"]);
}
