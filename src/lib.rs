//! Decides which machines become Kubernetes nodes.
