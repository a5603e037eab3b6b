//! Makes one source of the watch on Machines and the watch on KubeadmConfigs. The second counts
//! only while some Machine refers to one.

use tokio::time::Instant;

use super::kubeadm_config::{Configs, KubeadmConfig, bind_tokens};
use crate::cluster::{Seen, Update};
use crate::model::Snapshot;
use crate::sources::News;
use crate::text::mask_tokens;

#[derive(Default)]
pub(in crate::sources) struct Binder {
    /// Each is `None` until its watch has answered or failed.
    machines: Option<Result<Snapshot, String>>,
    configs: Option<Result<Configs, String>>,
    machines_as_of: Option<Instant>,
    configs_as_of: Option<Instant>,
}

impl Binder {
    pub(in crate::sources) fn take_machines(&mut self, news: News, publish: &impl Fn(News)) {
        match news {
            News::Answer(answer) => {
                self.machines = Some(answer);
                self.publish_answer(publish);
            }
            News::Current { as_of, .. } => self.machines_as_of = Some(as_of),
            News::Affordable(_) => {}
        }
        self.publish_time(publish);
    }

    pub(in crate::sources) fn take_configs(
        &mut self,
        batch: Vec<Seen<Update<KubeadmConfig>>>,
        publish: &impl Fn(News),
    ) {
        let mut has_changed = false;
        for seen in batch {
            match seen {
                Seen::Change(update) => has_changed |= self.apply(update),
                Seen::Current(as_of) => self.configs_as_of = self.configs_as_of.max(Some(as_of)),
            }
        }
        if !self.needs_configs() {
            return;
        }
        if has_changed {
            self.publish_answer(publish);
        }
        self.publish_time(publish);
    }

    /// Says whether that changed anything.
    fn apply(&mut self, update: Update<KubeadmConfig>) -> bool {
        match (update, &mut self.configs) {
            (Update::Listed(listed), configs) => *configs = Some(Ok(listed)),
            (Update::Failed(error), configs) => *configs = Some(Err(error)),
            (Update::Changed(key, config), Some(Ok(configs))) => {
                if configs.get(&key) == config.as_ref() {
                    return false;
                }
                match config {
                    Some(config) => configs.insert(key, config),
                    None => configs.remove(&key),
                };
            }
            (Update::Changed(..), _) => return false,
        }
        true
    }

    fn needs_configs(&self) -> bool {
        matches!(&self.machines, Some(Ok(snapshot)) if !snapshot.config_refs.is_empty())
    }

    fn publish_answer(&self, publish: &impl Fn(News)) {
        let Some(machines) = self.machines.clone() else {
            return;
        };
        let answer = match &self.configs {
            _ if !self.needs_configs() => machines,
            Some(Ok(configs)) => machines.map(|machines| bind_tokens(machines, configs)),
            Some(Err(error)) => Err(tokens_unread(error)),
            None => return,
        };
        publish(News::Answer(answer));
    }

    fn publish_time(&self, publish: &impl Fn(News)) {
        let as_of = if self.needs_configs() {
            self.machines_as_of.min(self.configs_as_of)
        } else {
            self.machines_as_of
        };
        if let Some(as_of) = as_of {
            publish(News::Current { as_of, due: as_of });
        }
    }
}

/// The API server may pass on what a conversion webhook said of an object.
pub(in crate::sources) fn tokens_unread(error: &str) -> String {
    format!(
        "cannot read the Machines' tokens, which `tokens: false` goes without: {}",
        mask_tokens(error)
    )
}
