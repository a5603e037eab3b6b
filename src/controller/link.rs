//! How the ports, which are on the process's thread, reach a cluster on its own.

use std::rc::Rc;

use tokio::sync::{mpsc, oneshot};

use super::Context;

type Errand = Box<dyn FnOnce(&Context) + Send>;

#[derive(Clone)]
pub(super) struct Link(mpsc::Sender<Errand>);

/// The cluster's end of a [`Link`].
pub(super) struct Errands(mpsc::Receiver<Errand>);

#[derive(Debug, thiserror::Error)]
#[error("the controller is stopping")]
pub(super) struct Stopped;

pub(super) fn pair() -> (Link, Errands) {
    // An errand may hold a large body. One that waits for room goes when its caller does.
    let (sender, receiver) = mpsc::channel(1);
    (Link(sender), Errands(receiver))
}

impl Link {
    /// Runs `question` on the cluster's thread. It waits for as long as that thread hangs.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Context) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let (reply, answer) = oneshot::channel();
        let errand: Errand = Box::new(move |context| _ = reply.send(question(context)));
        self.0.send(errand).await.map_err(|_| Stopped)?;
        answer.await.map_err(|_| Stopped)
    }
}

impl Errands {
    pub(super) async fn run(mut self, context: Rc<Context>) {
        while let Some(errand) = self.0.recv().await {
            errand(&context);
        }
        // A cluster that no port asks runs on.
        std::future::pending().await
    }
}
