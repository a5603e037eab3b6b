//! Real Kubernetes parts on loopback, for tests, the demo and benchmarks.
