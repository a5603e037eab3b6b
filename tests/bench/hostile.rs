//! What one client can do to the others: each load alone and then all at once, before and after a restart.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use lab::{Cluster, Csr, Port, Warden, json};

use crate::measure::Target::AtMost;
use crate::measure::{median, report, usage};
use crate::observer::Observer;
use crate::workload;

const MACHINES: usize = 5000;
const POLICY: &str = "version: 1\nsigners: [serving, client]\ngrace: 1h\nsources: {rack: {file: {path: machines.yaml}}}";
/// Sound requests are timed for at least this long, before the restart and after it.
const AT_LEAST: Duration = Duration::from_secs(5);

type Load = (&'static str, fn(&Site));

const LOADS: [Load; 6] = [
    ("10 names of 50 KB, each at the end of a page", long_names),
    (
        "2,000 waiting CSRs of 2,048 SANs, and a Node that keeps changing",
        wide,
    ),
    ("1,000 CSRs of 1.4 MiB", large),
    ("5,000 CSRs of 125 KiB that the policy ignores", ignored),
    ("8,000 quiet connections", quiet),
    (
        "49,000 refused bootstraps on the fleet's token",
        shared_token,
    ),
];

struct Site {
    cluster: Cluster,
    webhook: Port,
    metrics: Mutex<String>,
    held: Mutex<Vec<TcpStream>>,
    sent: AtomicUsize,
}

impl Site {
    fn start_controller(&self) -> Warden {
        let warden = workload::warden(&self.cluster, POLICY, MACHINES)
            .args(&[
                "--leader-elect",
                "--lease-namespace",
                "default",
                "--webhook-listen",
                &self.webhook.address(),
            ])
            .env(
                "CSR_WARDEN_WEBHOOK_CERT",
                self.cluster.scratch().join("api.crt"),
            )
            .env(
                "CSR_WARDEN_WEBHOOK_KEY",
                self.cluster.scratch().join("api.key"),
            )
            .start();
        *self.metrics.lock().unwrap() = warden.address();
        warden
    }

    fn send(&self, count: usize, threads: usize, csr: &Csr) {
        let csr = csr.clone().with_pem(&csr.pem());
        workload::in_parallel(&vec![(); count], threads, |()| {
            _ = self.cluster.submit(&csr)
        });
    }

    /// Milliseconds from a sound request's creation to its approval. Each is another machine's.
    fn time(&self, is_join: bool) -> f64 {
        let n = 10 + self.sent.fetch_add(1, Ordering::Relaxed);
        let csr = if is_join {
            Csr::bootstrap(&workload::name(n))
        } else {
            workload::serving(n, n)
        };
        let name = format!("sound-{n}");
        let observer = Observer::new(&self.cluster, Some(&name));
        self.cluster.submit(&csr.name(&name));
        let created = Instant::now();
        observer
            .next_approval()
            .saturating_duration_since(created)
            .as_secs_f64()
            * 1000.0
    }

    /// Times sound requests until `is_over`, while worker-0 changes its labels and its address.
    fn time_until(&self, is_over: impl Fn() -> bool, with_joins: impl Fn() -> bool) -> Vec<f64> {
        let (began, mut times) = (Instant::now(), Vec::new());
        while !is_over() || began.elapsed() < AT_LEAST {
            let n = times.len();
            let address =
                json!({"type": "InternalIP", "address": format!("192.0.2.{}", n / 4 % 2)});
            let change = json!({"metadata": {"labels": {"n": n.to_string()}}, "status": {"addresses": [address]}});
            self.cluster.patch("/api/v1/nodes/worker-0/status", &change);
            times.push(self.time(n % 2 == 1 && with_joins()));
            sleep(Duration::from_millis(200));
        }
        times
    }
}

fn padded(csr: Csr, kib: usize) -> Csr {
    csr.clone()
        .with_pem(&format!("{}{}", csr.pem(), "x".repeat(kib << 10)))
}

fn long_names(site: &Site) {
    let csr = workload::prepared([Csr::bootstrap("nobody")].into_iter()).remove(0);
    let name = |n: usize| {
        format!(
            "a-{n:04}{}",
            "x".repeat(if n % 100 == 99 { 50_000 } else { 0 })
        )
    };
    (0..1000).for_each(|n| _ = site.cluster.submit(&csr.clone().name(&name(n))));
}

fn wide(site: &Site) {
    site.send(
        2000,
        4,
        &(0..2048).fold(Csr::serving("worker-0"), |csr, n| {
            csr.dns(&format!("x{n}.example"))
        }),
    );
}

fn large(site: &Site) {
    site.send(1000, 1, &padded(workload::serving(1, 1), 1400));
}

fn ignored(site: &Site) {
    site.send(
        5000,
        2,
        &padded(workload::serving(2, 2).by("stranger", &[]), 125),
    );
}

fn quiet(site: &Site) {
    let header = format!("GET /metrics HTTP/1.1\r\nX: {}", "a".repeat(15 << 10));
    let doors = [
        (site.metrics.lock().unwrap().clone(), header),
        (site.webhook.address(), "\x16\x03\x01\x40\x00".into()),
    ];
    for (address, text) in doors.iter().cycle().take(8000) {
        let mut stream = TcpStream::connect(address).unwrap();
        _ = stream.write_all(text.as_bytes());
        site.held.lock().unwrap().push(stream);
    }
}

/// Half of them are denied at once, and half wait for a machine that will not come.
fn shared_token(site: &Site) {
    site.send(24_500, 8, &Csr::bootstrap("nobody"));
    site.send(24_500, 8, &Csr::bootstrap("nobody").dns("nobody"));
}

fn endure(title: &str, loads: &[Load]) {
    let (cluster, webhook) = (Cluster::start(), Port::claim());
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "worker-0"}}));
    let (metrics, held, sent) = Default::default();
    let site = Site {
        cluster,
        webhook,
        metrics,
        held,
        sent,
    };
    let first = site.start_controller();
    // These also give their requesters the right to ask.
    let _ = [true, false].map(|is_join| site.time(is_join));
    let before = scope(|scope| {
        let sending = Vec::from_iter(loads.iter().map(|(_, load)| scope.spawn(|| load(&site))));
        site.time_until(
            || sending.iter().all(|thread| thread.is_finished()),
            || true,
        )
    });
    let (used, log) = (usage(&first), first.log());
    first.terminate();
    site.held.lock().unwrap().clear();

    let (restarted, second) = (Instant::now(), site.start_controller());
    let has_listed = || {
        second.metric(
            "csr_warden_watch_up",
            &[("resource", "certificatesigningrequests")],
        ) == Some(1.0)
    };
    let (after, listed) = scope(|scope| {
        let listed = scope.spawn(|| {
            while !has_listed() {
                sleep(Duration::from_millis(200));
            }
            restarted.elapsed()
        });
        loads
            .iter()
            .filter(|(title, _)| title.contains("quiet"))
            .for_each(|(_, load)| _ = scope.spawn(|| load(&site)));
        let mut times = site.time_until(|| listed.is_finished(), || false);
        times.extend(site.time_until(|| true, || true));
        (times, listed.join().unwrap())
    });

    let times = [before, after].concat();
    println!("  {title}; {} sound requests", times.len());
    report(
        "  created to approved: median",
        median(times.clone()),
        "ms",
        Some(AtMost(100.0)),
    );
    report(
        "  created to approved: slowest",
        times.into_iter().fold(0.0, f64::max),
        "ms",
        Some(AtMost(1000.0)),
    );
    report(
        "  peak memory",
        used.peak_mib.max(usage(&second).peak_mib),
        "MiB",
        Some(AtMost(64.0)),
    );
    let lost = (log + &second.log()).matches("no longer leading").count();
    report(
        "  times that the Lease was lost",
        lost as f64,
        "",
        Some(AtMost(0.0)),
    );
    report(
        "  the list after the restart, which a join waits for",
        listed.as_secs_f64(),
        "s",
        None,
    );
}

pub(crate) fn each() {
    LOADS.iter().for_each(|load| endure(load.0, &[*load]));
}

pub(crate) fn together() {
    endure("all at once", &LOADS);
}
