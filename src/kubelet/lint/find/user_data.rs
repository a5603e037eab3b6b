//! A machine's user data: MIME parts, a script, a cloud-config or a NodeConfig.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::host::Host;
use super::variables::names_kubelet;
use super::{Done, Search, Settings, Syntax, nodeadm};
use crate::kubelet::lint::Unsupported;
use crate::kubelet::lint::syntax::mime::{self, Multipart, Part};
use crate::kubelet::lint::syntax::traced::{self, Text};
use crate::kubelet::lint::syntax::tree::Node;
use crate::kubelet::lint::syntax::yaml;
use crate::kubelet::{Code, TextPlace};
use crate::text::Diagnostic;

const NODE_CONFIG: &str = "application/node.eks.aws";

impl Search {
    /// Karpenter takes YAML that is not in MIME for a NodeConfig, and anything else for a script.
    pub(super) fn user_data(&mut self, text: &Text, is_karpenters: bool) -> Done {
        let Multipart {
            parts,
            unclosed,
            unopened,
        } = match Syntax::of(text) {
            Syntax::Mime => mime::parse(text)?,
            syntax => {
                let is_node_config =
                    is_karpenters && syntax == Syntax::Yaml && !is_cloud_config(text);
                let media_type = if is_node_config {
                    NODE_CONFIG.into()
                } else {
                    String::new()
                };
                Multipart {
                    parts: vec![Part {
                        media_type,
                        body: text.into(),
                    }],
                    ..Multipart::default()
                }
            }
        };
        if let Some((place, opening)) = unopened.filter(|_| names_kubelet(&traced::string(text))) {
            let message =
                "this part is skipped, because the header's boundary does not come before it";
            self.findings.error(
                Code::IgnoredText,
                place,
                message,
                format!("start it with the line {opening}"),
            );
            self.kubelets.push(Settings::new("nodeadm", "", Vec::new()));
        }
        let (for_nodeadm, others): (Vec<_>, Vec<_>) = parts
            .iter()
            .partition(|part| part.media_type == NODE_CONFIG);
        let mut files = for_nodeadm
            .iter()
            .map(|part| self.node_configs(&part.body))
            .collect::<Result<Vec<_>, _>>()?;
        files.retain(|documents| !documents.is_empty());
        let mut host = Host::default();
        let mut has_node_config = !files.is_empty();
        let mut scripts = Vec::new();
        let mut cloud_configs = Vec::new();
        for Part { body, .. } in others {
            let whole = traced::string(body);
            if is_cloud_config(body) {
                cloud_configs.push(body);
            } else if Syntax::of(body) != Syntax::Script
                && whole.lines().any(|line| line.trim() == "kind: NodeConfig")
            {
                let message = "nodeadm skips this NodeConfig, because of its part's Content-Type";
                let fix = format!("write Content-Type: {NODE_CONFIG}, then an empty line");
                self.findings.error(
                    Code::IgnoredText,
                    TextPlace::of_line(traced::place(body).line),
                    message,
                    fix,
                );
                has_node_config = true;
            } else {
                scripts.push(body);
            }
        }
        if has_node_config {
            self.kubelets
                .push(nodeadm::read(&files, &mut self.findings));
        }
        // cloud-init does without the last boundary.
        if let Some((place, closing)) = unclosed.filter(|_| has_node_config || is_karpenters) {
            let message =
                "the last boundary is missing, so nodeadm and Karpenter cannot read the user data";
            self.findings.error(
                Code::WrongShape,
                place,
                message,
                format!("end it with the line {closing}"),
            );
        }
        let start = self.kubelets.len();
        for text in cloud_configs {
            let config = yaml::parse(text, &mut self.copied)?;
            self.cloud_config(&config, &mut host)?;
        }
        for script in scripts {
            self.recognise(script);
            self.script(script, None, &mut host)?;
        }
        self.settle(host, start)
    }

    pub(super) fn cloud_config(&mut self, config: &Node, host: &mut Host) -> Done {
        self.provision(
            config.get("write_files"),
            &[config.get("bootcmd"), config.get("runcmd")],
            host,
        )
    }

    /// nodeadm decodes a part that is base64, whatever its headers say.
    fn node_configs(&mut self, body: &Text) -> Result<Vec<Node>, Diagnostic> {
        let start = TextPlace::of_line(traced::place(body).line);
        let text = match STANDARD
            .decode(traced::string(body).replace('\n', ""))
            .map(String::from_utf8)
        {
            Err(_) => body.into(),
            Ok(Ok(text)) => traced::tidied(&traced::at(&text, start)),
            Ok(Err(_)) => {
                self.unsupported.push((Unsupported::Encoded, start));
                Vec::new()
            }
        };
        let documents = yaml::documents(&text)
            .into_iter()
            .map(|text| yaml::parse(&text, &mut self.copied));
        documents
            .filter(|document| !document.as_ref().is_ok_and(Node::is_open))
            .collect()
    }
}

fn is_cloud_config(text: &Text) -> bool {
    let whole = traced::string(text);
    whole
        .trim_start()
        .lines()
        .take(2)
        .any(|line| line.trim_end() == "#cloud-config")
        || (Syntax::of(text) == Syntax::Yaml
            && whole
                .lines()
                .any(|line| ["write_files:", "runcmd:", "bootcmd:"].contains(&line.trim_end())))
}
