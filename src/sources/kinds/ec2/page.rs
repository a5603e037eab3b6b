//! The envelope of a `DescribeInstances` reply.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use serde::Deserialize;

use crate::sources::api::error::ListError;

const ROOT: &str = "DescribeInstancesResponse";
/// The elements around an instance's `item`.
const PATH: [&str; 4] = [ROOT, "reservationSet", "item", "instancesSet"];
/// How many elements of [`PATH`] are open in each of these places.
const IN_ROOT: usize = 1;
const IN_RESERVATIONS: usize = 2;
const IN_INSTANCES: usize = PATH.len();

/// Gives each instance's XML to `instance`, and returns the next page's token.
pub(super) fn read(
    body: &str,
    mut instance: impl FnMut(&str) -> Result<(), ListError>,
) -> Result<Option<String>, ListError> {
    // The reader's positions do not count a byte order mark.
    let body = body.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(body);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0;
    let mut has_list = false;
    let mut next = None;
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event().map_err(foreign)? {
            Event::Start(tag) if PATH.get(depth) == Some(&tag.local_name().as_ref()) => {
                depth += 1;
                has_list |= depth == IN_RESERVATIONS;
            }
            Event::Start(tag) if depth >= IN_ROOT => {
                let text = reader.read_text(tag.name()).map_err(foreign)?;
                match (depth, tag.local_name().as_ref()) {
                    (IN_ROOT, "nextToken") => {
                        next = Some(unescape(text.trim()).map_err(foreign)?.into_owned())
                    }
                    (IN_INSTANCES, "item") => instance(
                        body.get(start..reader.buffer_position() as usize)
                            .unwrap_or_default(),
                    )?,
                    _ => {}
                }
            }
            Event::End(_) if depth > IN_ROOT => depth -= 1,
            Event::End(_) if has_list => return Ok(next.filter(|token| !token.is_empty())),
            Event::Start(_) | Event::End(_) | Event::Eof => {
                return Err(foreign(format!(
                    "it is not a whole {ROOT} with a reservationSet"
                )));
            }
            _ => {}
        }
    }
}

fn foreign(why: impl ToString) -> ListError {
    ListError::not_a_list("EC2 instances", why)
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorReply {
    errors: Errors,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Errors {
    error: Vec<ApiError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ApiError {
    code: String,
    message: String,
}

/// The first error in a refusal.
pub(super) fn error(body: &str) -> Option<String> {
    let reply: ErrorReply = quick_xml::de::from_str(body).ok()?;
    reply
        .errors
        .error
        .first()
        .map(|error| format!("{}: {}", error.code, error.message))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "<?xml version=\"1.0\"?>\n<DescribeInstancesResponse xmlns=\"urn:ec2\"><reservationSet>\
        <item><groupSet><item/></groupSet><instancesSet> <item><a><item/></a></item> </instancesSet></item>\
        <item><instancesSet><item>b</item></instancesSet></item>\
        </reservationSet><nextToken>x&amp;y</nextToken></DescribeInstancesResponse>";

    #[test]
    fn instances_come_from_every_reservation() {
        let mut seen = Vec::new();
        let next = read(PAGE, |text| {
            seen.push(text.to_owned());
            Ok(())
        });
        assert_eq!(next.unwrap(), Some("x&y".into()));
        assert_eq!(seen, ["<item><a><item/></a></item>", "<item>b</item>"]);
    }

    #[test]
    fn a_reply_cut_short_anywhere_is_a_failure() {
        for length in 0..PAGE.len() {
            assert!(
                read(&PAGE[..length], |_| Ok(())).is_err(),
                "{}",
                &PAGE[..length]
            );
        }
    }

    #[test]
    fn only_an_empty_reservation_set_is_an_empty_list() {
        assert_eq!(
            read(
                &format!("<{ROOT}><reservationSet/><nextToken/></{ROOT}>"),
                |_| Ok(())
            )
            .unwrap(),
            None
        );
        for body in [
            &format!("<{ROOT}/>"),
            "<html><reservationSet/></html>",
            "{}",
        ] {
            assert!(
                read(body, |_| Ok(()))
                    .unwrap_err()
                    .to_string()
                    .starts_with("the reply is not a list"),
                "{body}"
            );
        }
    }
}
