//! After any fault, every sound request is approved, no unsound one is, and none is denied for the fault.

mod blocked_log;
mod floods;
mod identity;
mod outages;
mod ports;
mod races;
mod stale;

use std::sync::LazyLock;

use lab::{Cluster, Csr, Warden, WardenBuilder, json};

use crate::controller::policy;

const FLEET: usize = 40;

/// A cluster in which machine `joined` already has a Node.
fn cluster() -> Cluster {
    let cluster = Cluster::start();
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "joined"}}));
    cluster
}

/// With no grace, mistaking a fault for missing evidence shows at once as a denial.
fn warden(cluster: &Cluster) -> WardenBuilder {
    let machines: String = (0..FLEET).map(|n| format!("m{n},192.0.2.{n}\n")).collect();
    Warden::new(crate::BINARY, cluster)
        .policy(&policy("grace: 0s").replace("machines.yaml", "machines.csv"))
        .file(
            "machines.csv",
            &format!("name,addresses\njoined,\n{machines}"),
        )
}

fn sound(n: usize) -> Csr {
    Csr::serving(&format!("m{n}")).ip(&format!("192.0.2.{n}"))
}

/// A machine asks with the same key each time, so that one burst is not held for the one before it.
fn bootstrap(n: usize) -> Csr {
    static REQUESTS: LazyLock<Vec<String>> = LazyLock::new(|| {
        (0..FLEET)
            .map(|n| Csr::bootstrap(&format!("m{n}")).pem())
            .collect()
    });
    Csr::bootstrap(&format!("m{n}")).with_pem(&REQUESTS[n])
}

fn impostor(n: usize) -> Csr {
    sound(n).ip(&format!("192.0.2.{}", (n + 1) % FLEET))
}

/// Requests of each kind, by the verdict that they must end with.
struct Burst {
    sound: Vec<String>,
    impostors: Vec<String>,
    /// Would pass if the controller overlooked the Node.
    rejoin: String,
}

impl Burst {
    fn submit(cluster: &Cluster, machines: usize) -> Self {
        let rejoin = cluster.submit(&Csr::bootstrap("joined"));
        let mut burst = Self {
            sound: Vec::new(),
            impostors: Vec::new(),
            rejoin,
        };
        for n in 0..machines {
            burst.sound.push(cluster.submit(&bootstrap(n)));
            burst.sound.push(cluster.submit(&sound(n)));
            burst.impostors.push(cluster.submit(&impostor(n)));
        }
        burst
    }

    #[track_caller]
    fn expect_right_verdicts(&self, cluster: &Cluster) {
        for name in &self.sound {
            cluster.expect_approved(name);
        }
        for name in &self.impostors {
            cluster.expect_denied(name, "AddressNotAllowed");
        }
        assert_eq!(cluster.verdict(&self.rejoin), None);
    }
}
