//! The parts of MIME multipart user data.

use super::traced::{self, Text, Traced};
use crate::kubelet::TextPlace;
use crate::text::Diagnostic;

#[derive(Debug, Default)]
pub(crate) struct Multipart {
    pub parts: Vec<Part>,
    /// The last line, and the boundary that should follow it, if the last part never ends.
    pub unclosed: Option<(TextPlace, String)>,
    /// A part's header that no boundary comes before, and the boundary that should.
    pub unopened: Option<(TextPlace, String)>,
}

#[derive(Debug)]
pub(crate) struct Part {
    /// In lower case, without parameters.
    pub media_type: String,
    pub body: Traced,
}

type Line<'t> = (String, &'t Text);

fn lines(text: &Text) -> Vec<Line<'_>> {
    let lines = traced::lines(text).map(|line| (traced::string(line).trim_end().to_owned(), line));
    lines.skip_while(|(line, _)| line.is_empty()).collect()
}

pub(crate) fn is_multipart(text: &Text) -> bool {
    let lines = lines(text);
    let starts_with_header = lines.first().is_some_and(|(line, _)| {
        ["mime-version:", "content-", "from"]
            .iter()
            .any(|name| line.to_ascii_lowercase().starts_with(name))
    });
    starts_with_header && media_type(&split_headers(&lines).0).starts_with("multipart/")
}

pub(crate) fn parse(text: &Text) -> Result<Multipart, Diagnostic> {
    let lines = lines(text);
    let (content_type, body) = split_headers(&lines);
    let boundary = content_type
        .split(';')
        .filter_map(|parameter| parameter.split_once('='))
        .find_map(|(name, value)| {
            name.trim()
                .eq_ignore_ascii_case("boundary")
                .then(|| value.trim().trim_matches('"'))
        });
    let boundary = boundary.ok_or_else(|| {
        let fix = "write Content-Type: multipart/mixed; boundary=\"//\"";
        traced::place(text).diagnostic("the multipart header names no boundary", fix)
    })?;
    let opening = format!("--{boundary}");
    let closing = format!("--{boundary}--");
    let end = body.iter().position(|(line, _)| *line == closing);
    // Go takes an opening boundary with nothing after it for the end.
    let ends_open = body
        .iter()
        .rfind(|(line, _)| !line.is_empty())
        .is_some_and(|(line, _)| *line == opening);
    let last = lines.last().map_or(0, |(_, line)| traced::place(line).line);
    let (body, _) = body.split_at(end.unwrap_or(body.len()));
    let parts = body
        .split(|(line, _)| *line == opening)
        .skip(1)
        .map(|part| {
            let (content_type, body) = split_headers(part);
            let body = body.iter().flat_map(|(_, line)| *line).copied().collect();
            Part {
                media_type: media_type(&content_type),
                body,
            }
        });
    let unclosed = (end.is_none() && !ends_open).then(|| (TextPlace::of_line(last), closing));
    let mut preamble = body.iter().take_while(|(line, _)| *line != opening);
    let header = preamble.find(|(line, _)| line.to_ascii_lowercase().starts_with("content-type:"));
    let unopened = header.map(|(_, line)| (traced::place(line), opening.clone()));
    Ok(Multipart {
        parts: parts.collect(),
        unclosed,
        unopened,
    })
}

/// The unfolded `Content-Type`, and what follows the headers. They end at an empty line, or where
/// one is missing.
fn split_headers<'l, 't>(lines: &'l [Line<'t>]) -> (String, &'l [Line<'t>]) {
    let is_header = |line: &str| {
        line.starts_with([' ', '\t']) || (line.contains(':') && !line.starts_with('#'))
    };
    let (headers, body) =
        lines.split_at(lines.iter().take_while(|(line, _)| is_header(line)).count());
    let content_type = headers
        .chunk_by(|_, (next, _)| next.starts_with([' ', '\t']))
        .find_map(|folded| {
            let header: String = folded.iter().map(|(line, _)| line.as_str()).collect();
            let (name, value) = header.split_once(':')?;
            name.eq_ignore_ascii_case("content-type")
                .then(|| value.to_owned())
        });
    let gap = usize::from(body.first().is_some_and(|(line, _)| line.is_empty()));
    (
        content_type.unwrap_or_default(),
        body.get(gap..).unwrap_or_default(),
    )
}

fn media_type(content_type: &str) -> String {
    content_type
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}
