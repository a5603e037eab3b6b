//! Whole machines on one network, each with systemd, containerd, a CNI and a stock kubelet unit. Needs root.

mod cgroups;
mod images;
mod kubeadm;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use self::cgroups::Cgroups;
pub use self::kubeadm::KubeadmCluster;
use crate::node::{KUBELET_SYSCTLS, Sealed};
use crate::process::{Process, Scratch, local, run};
use crate::tools::tool;

const BOOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/machine/boot.sh");

fn shell(script: &str) -> String {
    run(Command::new("sh").args(["-ec", script]), "")
}

/// The bridge 192.0.2.0/24 and 2001:db8::/64, with no way out. The test is its host 1, and routes between the pods.
pub struct Network {
    /// Every machine sees it as `/srv`.
    shared: Scratch,
}

impl Network {
    pub fn start(_: &Sealed) -> Self {
        for program in ["systemctl", "nft", "ssh-keygen"] {
            tool(program);
        }
        assert!(
            Path::new("/usr/lib/cni/bridge").exists(),
            "the CNI plugins are missing: install containernetworking-plugins"
        );
        shell(
            "mount -t tmpfs tmpfs /run
             ip link add lab type bridge
             ip address add 192.0.2.1/24 dev lab
             ip link set lab up
             cd /proc/sys/net
             echo 1 >ipv4/ip_forward
             echo 0 | tee ipv4/conf/all/send_redirects ipv4/conf/lab/send_redirects
             [ ! -d bridge ] || echo 0 >bridge/bridge-nf-call-iptables",
        );
        let shared = Scratch::new();
        fs::create_dir(shared.join("bin")).unwrap();
        for program in ["kubeadm", "kubectl", "kubelet"] {
            fs::copy(tool(program), shared.join("bin").join(program)).unwrap();
        }
        images::write_kubernetes(&shared);
        Self { shared }
    }

    /// Makes an image of csr-warden by the project's own recipe. Machines that boot later have it.
    pub fn add_image(&self, name: &str, binary: &Path) {
        let recipe = format!("{}/manifests/image/archive.sh", crate::PROJECT);
        let archive = self
            .shared
            .join(&format!("node/{}.tar", name.replace('/', "_")));
        run(Command::new(recipe).arg(binary).arg(name).arg(archive), "");
    }

    /// A new machine at 192.0.2.`number` and 2001:db8::`number`, whose pods are in 10.244.`number`.0/24.
    pub fn boot(&self, name: &str, number: u8) -> Machine {
        shell(&format!(
            "ip netns add m{number}
             ip link add m{number} type veth peer name eth0 address 02:00:00:00:00:{number:02x} netns m{number}
             ip link set m{number} master lab up
             ip route replace 10.244.{number}.0/24 via 192.0.2.{number}
             ip -n m{number} link set lo up
             ip -n m{number} link set eth0 up
             ip -n m{number} address add 192.0.2.{number}/24 dev eth0
             ip -n m{number} address add 2001:db8::{number}/64 dev eth0 nodad
             ip -n m{number} route add default via 192.0.2.1"
        ));
        let files = own_files(name, number);
        let cgroups = Cgroups::new(&files.path().file_name().unwrap().to_string_lossy());
        let mut boot = cgroups.command("nsenter");
        boot.arg(format!("--net=/run/netns/m{number}"))
            .args(["unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup"])
            .args(["--fork", "--kill-child", BOOT, name])
            .args([files.path(), self.shared.path()]);
        let process = Process::spawn(name, &mut boot);

        let children = format!("/proc/{0}/task/{0}/children", process.pid());
        let systemd = process.wait_while_running("containerd", || {
            let pid: u32 = fs::read_to_string(&children).ok()?.trim().parse().ok()?;
            let socket = format!("/proc/{pid}/root/run/containerd/containerd.sock");
            Path::new(&socket).exists().then_some(pid)
        });
        let machine = Machine {
            name: name.into(),
            number,
            systemd,
            _process: process,
            _cgroups: cgroups,
        };
        machine.import_images("node");
        machine
    }
}

/// The files that differ between machines.
fn own_files(name: &str, number: u8) -> Scratch {
    let files = Scratch::new();
    files.write(
        "etc/hosts",
        format!("127.0.0.1 localhost\n192.0.2.{number} {name}\n"),
    );
    let cni = json!({
        "cniVersion": "0.4.0",
        "name": "pods",
        "plugins": [{
            "type": "bridge",
            "isDefaultGateway": true,
            "ipam": {"type": "host-local", "subnet": format!("10.244.{number}.0/24")},
        }],
    });
    files.write("etc/cni/net.d/pods.conflist", cni.to_string());
    for (setting, value) in KUBELET_SYSCTLS {
        files.write(&format!("sysctls/{setting}"), format!("{value}\n"));
    }
    files
}

/// Dropping it pulls the plug, and its disk is gone.
pub struct Machine {
    name: String,
    number: u8,
    systemd: u32,
    _process: Process,
    _cgroups: Cgroups,
}

impl Machine {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn address(&self) -> String {
        format!("192.0.2.{}", self.number)
    }

    /// A shell on the machine, as root, that runs `script`.
    pub fn command(&self, script: &str) -> Command {
        let mut command = local(tool("nsenter"));
        command
            .args(["--target", &self.systemd.to_string()])
            .args(["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"])
            .args(["env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root"])
            .args(["bash", "-ec", script]);
        command
    }

    /// Gives what the script printed. Panics unless it succeeds.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        run(&mut self.command(script), "")
    }

    /// Where the test finds a file of the machine.
    pub fn path(&self, file: &str) -> PathBuf {
        format!("/proc/{}/root{file}", self.systemd).into()
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// What the kubelet's unit has printed.
    pub fn journal(&self) -> String {
        self.run("journalctl --unit kubelet --output cat")
    }

    fn import_images(&self, folder: &str) {
        self.run(&format!(
            "for archive in /srv/{folder}/*.tar; do ctr --namespace k8s.io images import $archive; done"
        ));
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- end of the journal of {} ----", self.name);
            let logs = "journalctl --lines 25 --output cat | cut -c -400; tail -n 30 /var/log/pods/csr-warden*/*/*.log";
            _ = self.command(logs).status();
        }
        let unplug = format!("ip link delete m{0}; ip netns delete m{0}", self.number);
        _ = Command::new("sh").args(["-c", &unplug]).status();
    }
}
