//! `make bench`: the release binary under load, on a real API server. Arguments pick benchmarks by name.

mod callbacks;
mod ceiling;
mod drain;
mod endurance;
mod fleet_size;
mod hostile;
mod hub;
mod large_cluster;
mod latency;
mod ledger;
mod measure;
mod observer;
mod review;
mod workload;

const BINARY: &str = env!("CARGO_BIN_EXE_csr-warden");

const BENCHMARKS: [(&str, fn()); 16] = [
    ("drain", drain::serving),
    ("clients", drain::clients),
    ("latency", latency::run),
    ("callbacks", callbacks::run),
    ("cluster", large_cluster::run),
    ("hub", hub::run),
    ("ledger", ledger::cost),
    ("probe", ledger::probe),
    ("fleet", fleet_size::run),
    ("templates", fleet_size::templates),
    ("review", review::run),
    ("diff", review::growth),
    ("flood", endurance::flood),
    ("hostile", hostile::each),
    ("siege", hostile::together),
    ("soak", endurance::soak),
];

fn main() {
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let names = BENCHMARKS.map(|(name, _)| name);
    assert!(
        wanted.iter().all(|name| names.contains(&name.as_str())),
        "the benchmarks are {names:?}"
    );
    println!(
        "{}, kube-apiserver {}",
        measure::hardware(),
        lab::KUBERNETES
    );
    measure::drop_from_page_cache(BINARY);
    for (name, run) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|each| each == name) {
            println!("\n{name}");
            run();
        }
    }
}
