//! Reads a list an object at a time, page after page.

use std::io;
use std::pin::Pin;

use futures::stream::{self, BoxStream};
use futures::{AsyncBufRead, StreamExt, TryStreamExt};
use kube::Client;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::collection::{Collection, get};
use super::json_stream::JsonStream;
use super::{CallError, Query, ReadError, bounded};
use crate::model::{HostName, Node, Object};

/// The API server holds a page whole, and each of its objects may be 1.5 MiB.
const PAGE_SIZE: usize = 100;
/// The token of the next page holds the last object's name, which for a CSR may be too long for any
/// URL.
const LONGEST_TOKEN: usize = 2048;

type Reply = Pin<Box<dyn AsyncBufRead + Send>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
}

struct Page<R> {
    json: JsonStream<R>,
    /// It comes before the items of a built-in kind, and after those of a custom one.
    meta: Option<PageMeta>,
    in_items: bool,
    count: usize,
}

impl<R: AsyncBufRead + Unpin> Page<R> {
    async fn open(reply: R) -> io::Result<Self> {
        let mut json = JsonStream::new(reply);
        json.takes(b'{').await?;
        Ok(Self {
            json,
            meta: None,
            in_items: false,
            count: 0,
        })
    }

    async fn next<K: DeserializeOwned>(&mut self) -> io::Result<Option<K>> {
        loop {
            self.json.takes(b',').await?;
            if self.in_items {
                self.in_items = !self.json.takes(b']').await?;
                if self.in_items {
                    self.count += 1;
                    return self.json.value().await.map(Some);
                }
            } else if self.json.takes(b'}').await? {
                return self.json.finish().await.map(|()| None);
            } else {
                let key: String = self.json.value().await?;
                self.json.takes(b':').await?;
                match key.as_str() {
                    "metadata" => self.meta = self.json.value().await?,
                    "items" if self.json.takes(b'[').await? => self.in_items = true,
                    _ => _ = self.json.value::<IgnoredAny>().await?,
                }
            }
        }
    }
}

/// How far a list has come.
#[derive(Default)]
pub(super) struct List {
    /// Known once a page has been read.
    pub version: String,
    token: String,
    /// The objects of this page that were given before it was asked for again, with more of them.
    given: usize,
    page: Option<Page<Reply>>,
}

impl List {
    pub(super) async fn next<K: Object>(
        &mut self,
        collection: &Collection,
    ) -> Result<Option<K>, ReadError> {
        let broken = |error| collection.explain(&kube::Error::ReadEvents(error));
        loop {
            let page = match &mut self.page {
                Some(page) => page,
                None => {
                    let page = Page::open(self.ask(collection).await?)
                        .await
                        .map_err(broken)?;
                    self.page.insert(page)
                }
            };
            match page.next().await.map_err(broken)? {
                Some(object) if page.count > self.given => return Ok(Some(object)),
                Some(_) => continue,
                None => {}
            }
            let meta = page
                .meta
                .take()
                .ok_or_else(|| broken(io::Error::other("the reply is no list")))?;
            self.version = meta.resource_version;
            match meta.next.len() {
                0 => return Ok(None),
                1..=LONGEST_TOKEN => {
                    self.token = meta.next;
                    self.given = 0;
                }
                _ => self.given = page.count,
            }
            self.page = None;
        }
    }

    /// A token fixes the version that a page is of. For the first page, that has to be said.
    async fn ask(&mut self, collection: &Collection) -> Result<Reply, ReadError> {
        let limit = PAGE_SIZE.max(2 * self.given).to_string();
        let mut options = vec![("limit", limit.as_str()), ("continue", &self.token)];
        if self.token.is_empty() && !self.version.is_empty() {
            options.extend([
                ("resourceVersion", self.version.as_str()),
                ("resourceVersionMatch", "Exact"),
            ]);
        }
        Ok(Box::pin(collection.stream(&options).await?))
    }
}

/// Every object that fits. It ends after the first failure.
pub(crate) fn list<K: Object>(
    client: Client,
    query: Query,
) -> BoxStream<'static, Result<K, ReadError>> {
    let objects = |collection| {
        stream::try_unfold(
            (collection, List::default()),
            |(collection, mut list)| async {
                Ok(list
                    .next(&collection)
                    .await?
                    .map(|object| (object, (collection, list))))
            },
        )
    };
    stream::once(Collection::locate(client, query, "list"))
        .map_ok(objects)
        .try_flatten()
        .boxed()
}

/// The version that a list would have now.
pub(super) async fn version(collection: &Collection) -> Result<String, ReadError> {
    #[derive(Deserialize)]
    struct Head {
        metadata: PageMeta,
    }

    Ok(collection
        .get::<Head>(&[("limit", "1")])
        .await?
        .metadata
        .resource_version)
}

/// The Node of this name as the API server has it now. A list needs no other right than a watch
/// does.
pub(crate) async fn node(client: &Client, name: &HostName) -> Result<Option<Node>, CallError> {
    #[derive(Deserialize)]
    struct Nodes {
        #[serde(rename = "metadata")]
        _of_a_list: PageMeta,
        items: Option<Vec<Node>>,
    }

    let uri = format!("/api/v1/nodes?fieldSelector=metadata.name%3D{name}");
    Ok(bounded(get::<Nodes>(client, &uri))
        .await?
        .items
        .into_iter()
        .flatten()
        .next())
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::io::BufReader;
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &[u8], chunk: usize) -> io::Result<(Vec<Value>, Option<String>)> {
        let read = async {
            let mut page = Page::open(BufReader::with_capacity(chunk, text)).await?;
            let mut items = Vec::new();
            while let Some(item) = page.next().await? {
                items.push(item);
            }
            Ok((items, page.meta.map(|meta| meta.resource_version)))
        };
        read.now_or_never().unwrap()
    }

    #[test]
    fn a_page_reads_the_same_however_it_is_cut_and_is_no_page_when_cut_short() {
        let items = vec![
            json!({"name": "]},\"é\\", "items": [1.5e3, null]}),
            json!({}),
            json!({"a": true}),
        ];
        let list = json!(items);
        let meta = r#""metadata":{"resourceVersion":"7"}"#;
        for (text, items) in [
            (
                format!(r#"{{"kind":"L",{meta},"items":{list}}}"#),
                items.clone(),
            ),
            (format!("{{\n \"items\" : {list:#} ,\n {meta} }}"), items),
            (format!(r#"{{"items":null,{meta}}}"#), Vec::new()),
            (format!(r#"{{{meta},"items":[]}}"#), Vec::new()),
        ] {
            for at in 1..text.len() {
                assert_eq!(
                    read(text.as_bytes(), at).unwrap(),
                    (items.clone(), Some("7".into())),
                    "{text}"
                );
                assert!(
                    read(&text.as_bytes()[..at], 3).is_err(),
                    "{text} cut at {at}"
                );
            }
        }
    }
}
