use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::cli::output::{self, BAD, DOUBTFUL, FAINT, Format, GOOD, STRONG};
use crate::cli::{Exit, Failure};
use crate::kubelet::{
    self, Examination, Kubelet, NotExamined, Severity, TextPlace, Unsupported, Version,
};
use crate::sources::read_stream;
use crate::text::{Diagnostic, FileError, count, limits, printable};

/// Show the arguments that a kubelet would really get from a file, and explain each fault
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    csr-warden kubelet lint ec2nodeclass.yaml\n  \
    csr-warden kubelet lint --kubelet-version 1.34 clusters/*.yaml\n  \
    cat /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet | csr-warden kubelet lint -")]
pub(crate) struct Args {
    /// How to print the report
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Judge flags and fields for this version, such as 1.34, and not for every supported one
    #[arg(long, value_name = "VERSION")]
    kubelet_version: Option<Version>,
    /// Manifests, configs, user data, scripts, environment files or drop-ins (- is standard input)
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// What came of one file.
enum FileResult {
    /// With the file's text, in which secrets are hidden.
    Examined(Examination, String),
    NoSettings(FileError),
    Refused(FileError),
}

pub(super) fn run(args: &Args) -> Result<Exit, Failure> {
    let [path] = args.files.as_slice() else {
        return run_several(args);
    };
    match examine(path, args.kubelet_version) {
        FileResult::NoSettings(error) | FileResult::Refused(error) => Err(error.into()),
        FileResult::Examined(examination, text) => {
            match args.output {
                Format::Text => output::print(&show(&examination, path, &text))?,
                Format::Json => output::json(&to_json(&examination, path))?,
            }
            Ok(Exit::fine_if(examination.report.errors == 0))
        }
    }
}

/// Files with no kubelet settings are passed over, so that it can be given all of a repository's.
fn run_several(args: &Args) -> Result<Exit, Failure> {
    let mut files = Vec::new();
    let mut passed_over = Vec::new();
    let mut refused = Vec::new();
    let mut errors = 0;
    let mut warnings = 0;
    for path in &args.files {
        match examine(path, args.kubelet_version) {
            FileResult::NoSettings(_) => passed_over.push(path.to_string_lossy()),
            FileResult::Refused(error) => {
                output::error(&error.to_string());
                let Diagnostic {
                    line,
                    column,
                    message,
                    hint,
                } = *error.diagnostic;
                let file = path.to_string_lossy();
                refused.push(
                    json!({"file": file, "line": line, "column": column, "message": message, "fix": hint}),
                );
            }
            FileResult::Examined(examination, text) => {
                errors += examination.report.errors;
                warnings += examination.report.warnings;
                files.push(to_json(&examination, path));
                if args.output == Format::Text {
                    let name = printable(&path.to_string_lossy());
                    output::print(&format!(
                        "{STRONG}== {name}{STRONG:#}\n{}\n",
                        show(&examination, path, &text)
                    ))?;
                }
            }
        }
    }
    match args.output {
        Format::Text => output::print(&format!(
            "{}, {} in {}; {} with no kubelet settings passed over\n",
            count(errors, "error"),
            count(warnings, "warning"),
            count(files.len(), "file"),
            passed_over.len()
        ))?,
        Format::Json => output::json(&json!({
            "files": files, "passedOver": passed_over, "refused": refused, "errors": errors, "warnings": warnings,
        }))?,
    }
    match (refused.len(), files.len()) {
        (0, 0) => Err(String::from("none of the files has kubelet settings").into()),
        (0, _) => Ok(Exit::fine_if(errors == 0)),
        (refused, _) => Err(format!("{} could not be examined", count(refused, "file")).into()),
    }
}

fn examine(path: &Path, version: Option<Version>) -> FileResult {
    let text = match read(path) {
        Ok(text) => text,
        Err(error) => return FileResult::Refused(error),
    };
    // A KubeadmConfig's files and commands may hold any secret, which no mask would know.
    let shown = || {
        if text.contains("KubeadmConfig") || text.contains("kubeadmConfigSpec") {
            String::new()
        } else {
            kubelet::without_secrets(&text)
        }
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match kubelet::examine_named(&name, &text, version) {
        Ok(examination) => FileResult::Examined(examination, shown()),
        Err(NotExamined::Unreadable(fault)) => FileResult::Refused(fault.in_file(path, &shown())),
        Err(refusal @ NotExamined::Unsupported(..)) => {
            FileResult::Refused(Diagnostic::from(refusal).in_file(path, ""))
        }
        Err(refusal @ NotExamined::NoSettings) => {
            FileResult::NoSettings(Diagnostic::from(refusal).in_file(path, ""))
        }
    }
}

/// Looks for gzip on the way, since a pipe cannot be read a second time.
fn read(path: &Path) -> Result<String, FileError> {
    let input: io::Result<Box<dyn Read>> = if path == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    let mut magic = Vec::new();
    let rest = input.and_then(|mut input| {
        input
            .by_ref()
            .take(2)
            .read_to_end(&mut magic)
            .map(|_| input)
    });
    if magic == [0x1f, 0x8b] {
        let refusal = NotExamined::Unsupported(Unsupported::Encoded, TextPlace::default());
        return Err(Diagnostic::from(refusal).in_file(path, ""));
    }
    read_stream(
        rest.map(|rest| magic.as_slice().chain(rest)),
        path,
        limits::KUBELET_FILE_BYTES,
    )
}

fn show(Examination { report, notes }: &Examination, path: &Path, text: &str) -> String {
    let mut blocks: Vec<String> = report.kubelets.iter().map(show_kubelet).collect();
    blocks.extend(notes.iter().map(|note| {
        format!(
            "{STRONG}note:{STRONG:#} line {}: {}",
            note.line,
            printable(&note.message)
        )
    }));
    blocks.extend(report.findings.iter().map(|finding| {
        let (style, word) = if finding.severity == Severity::Error {
            (BAD, "error")
        } else {
            (DOUBTFUL, "warning")
        };
        format!(
            "{style}{word}[{:?}]:{style:#} {}",
            finding.code,
            finding.diagnostic.clone().in_file(path, text)
        )
    }));
    let total = format!(
        "{}, {}",
        count(report.errors, "error"),
        count(report.warnings, "warning")
    );
    blocks.push(match report.errors + report.warnings {
        0 => format!("{GOOD}no faults{GOOD:#}"),
        all if all > report.findings.len() => {
            format!("{total}; {} are shown", report.findings.len())
        }
        _ => total,
    });
    blocks.join("\n\n") + "\n"
}

fn show_kubelet(
    Kubelet {
        source,
        arguments,
        node,
    }: &Kubelet,
) -> String {
    let from = if source.is_empty() {
        "this file".into()
    } else {
        printable(source)
    };
    let mut lines = vec![format!(
        "{STRONG}From {from} the kubelet gets {}{STRONG:#}",
        count(arguments.len(), "argument")
    )];
    // Quotes show where an argument with spaces ends.
    lines.extend(arguments.iter().map(|argument| {
        if argument.is_empty() || argument.contains(' ') {
            format!("  '{}'", printable(argument))
        } else {
            format!("  {}", printable(argument))
        }
    }));
    let labels: Vec<String> = node
        .labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let taints: Vec<String> = node.taints.iter().map(ToString::to_string).collect();
    let facts = [
        ("name", node.name.clone().unwrap_or_default()),
        ("labels", labels.join(", ")),
        ("taints", taints.join(", ")),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    lines.extend(facts.map(|(what, value)| format!("{FAINT}Node {what}:{FAINT:#} {value}")));
    lines.join("\n")
}

fn to_json(Examination { report, notes }: &Examination, path: &Path) -> Value {
    let kubelets = report.kubelets.iter().map(|Kubelet { source, arguments, node }| {
        let labels: Map<_, _> = node.labels.iter().map(|(key, value)| (key.to_string(), value.as_str().into())).collect();
        let taints: Vec<String> = node.taints.iter().map(ToString::to_string).collect();
        json!({"source": source, "arguments": arguments, "nodeName": node.name, "labels": labels, "taints": taints})
    });
    let findings = report.findings.iter().map(|finding| {
        let fault = &finding.diagnostic;
        json!({
            "severity": finding.severity, "code": finding.code, "line": fault.line, "column": fault.column,
            "message": fault.message, "fix": fault.hint,
        })
    });
    let notes = notes
        .iter()
        .map(|note| json!({"line": note.line, "column": note.column, "message": note.message}));
    json!({
        "file": path.to_string_lossy(), "notes": Value::from_iter(notes),
        "format": report.format, "kubelets": Value::from_iter(kubelets), "findings": Value::from_iter(findings),
        "errors": report.errors, "warnings": report.warnings,
    })
}
