//! The page of metrics: the process's, and those of each cluster that runs.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use prometheus::proto::MetricFamily;
use prometheus::{Registry, Result, TextEncoder};

use super::Metrics;

#[derive(Clone, Default)]
pub(in crate::controller) struct Page {
    pub process: Registry,
    clusters: Arc<Mutex<Vec<Weak<Metrics>>>>,
}

impl Page {
    /// A cluster's series are shown for as long as what this gives is kept.
    pub(in crate::controller) fn show(&self, metrics: &Metrics) -> Arc<Metrics> {
        let shown = Arc::new(metrics.clone());
        let mut clusters = self.clusters();
        clusters.retain(|cluster| cluster.strong_count() > 0);
        clusters.push(Arc::downgrade(&shown));
        shown
    }

    /// It takes one cluster at a time, since a series is ten times as large as its text.
    pub(super) fn text(&self) -> Result<String> {
        let mut by_name = BTreeMap::new();
        add_text(&mut by_name, self.process.gather())?;
        let clusters = self.clusters().clone();
        for cluster in clusters.iter().filter_map(Weak::upgrade) {
            add_text(&mut by_name, cluster.families()?)?;
        }
        Ok(by_name.into_values().collect())
    }

    fn clusters(&self) -> MutexGuard<'_, Vec<Weak<Metrics>>> {
        self.clusters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A metric's series must stand together, under one HELP and one TYPE.
fn add_text(by_name: &mut BTreeMap<String, String>, families: Vec<MetricFamily>) -> Result<()> {
    for family in families {
        let text = TextEncoder::new().encode_to_string(std::slice::from_ref(&family))?;
        match by_name.entry(family.name().into()) {
            Entry::Vacant(first) => _ = first.insert(text),
            Entry::Occupied(mut earlier) => {
                let series = text
                    .split_inclusive('\n')
                    .filter(|line| !line.starts_with('#'));
                earlier.get_mut().extend(series);
            }
        }
    }
    Ok(())
}
