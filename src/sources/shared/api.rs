//! One API's list, for every cluster that has that source.

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::sources::News;
use crate::sources::api::{ApiSource, Nudges};

pub(crate) struct SharedApi {
    pub nudges: Nudges,
    /// All that the last list had to tell.
    last_list: watch::Receiver<Vec<News>>,
    _task: AbortOnDropHandle<()>,
}

impl SharedApi {
    pub(super) fn start(source: ApiSource, runtime: &Handle) -> Self {
        let nudges = Nudges::default();
        let (sender, last_list) = watch::channel(Vec::new());
        let publish = move |news: News| {
            sender.send_if_modified(|told| {
                if matches!(news, News::Answer(_)) {
                    told.clear();
                }
                let is_last = matches!(news, News::Current { .. });
                told.push(news);
                is_last
            });
        };
        let task = runtime.spawn(source.follow(nudges.clone(), publish));
        Self {
            nudges,
            last_list,
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub(crate) async fn follow(&self, publish: impl Fn(News)) {
        let mut last_list = self.last_list.clone();
        while last_list.changed().await.is_ok() {
            let told = last_list.borrow_and_update().clone();
            told.into_iter().for_each(&publish);
        }
    }
}
