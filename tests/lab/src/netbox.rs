//! A real NetBox on loopback, with its PostgreSQL and Redis.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::process::local;
use crate::tools::inventory_folder;
use crate::{Port, Process, Scratch, inventory_tool, run};

const ADMIN_TOKEN: &str = "0123456789abcdef0123456789abcdef01234567";

pub struct NetBox {
    pub url: String,
    _servers: [Process; 3],
    _ports: [Port; 3],
    _scratch: Scratch,
}

impl NetBox {
    /// It is empty, and gives at most `page_size` records at a time.
    pub fn start(page_size: usize) -> Self {
        let (scratch, ports) = (Scratch::new(), [(); 3].map(|()| Port::claim()));
        let [web, database, cache] = &ports;
        let redis = format!(
            "{{'HOST': '127.0.0.1', 'PORT': {}, 'DATABASE': 0}}",
            cache.number()
        );
        let configuration = format!(
            "ALLOWED_HOSTS = ['*']
DATABASES = {{'default': {{'NAME': 'postgres', 'USER': 'netbox', 'HOST': '127.0.0.1', 'PORT': {}}}}}
REDIS = {{'tasks': {redis}, 'caching': {redis}}}
SECRET_KEY = 'k' * 50
API_TOKEN_PEPPERS = {{1: 'p' * 50}}
ISOLATED_DEPLOYMENT = True
CENSUS_REPORTING_ENABLED = False
MAX_PAGE_SIZE = {page_size}
",
            database.number()
        );
        scratch.write("conf/configuration.py", configuration);
        let tool = |name: &str| {
            let mut command = inventory_tool(name);
            command
                .env("NETBOX_ROOT", scratch.path())
                .current_dir(scratch.path());
            command
        };
        let redis = Process::spawn(
            "redis",
            tool("redis-server").args([
                "--bind",
                "127.0.0.1",
                "--port",
                &cache.number().to_string(),
            ]),
        );

        // The migrations take minutes, so their result is kept.
        let (migrated, data) = (inventory_folder().join("migrated"), scratch.join("data"));
        if !migrated.exists() {
            run(
                unprivileged("initdb")
                    .args(["--auth=trust", "--username=netbox", "--encoding=UTF8"])
                    .arg(&data),
                "",
            );
            let postgres = postgres(&data, database);
            run(tool("netbox").args(["migrate", "--no-input"]), "");
            let admin = format!(
                "from users.models import Token, User
Token(user=User.objects.create_superuser('admin'), version=1, token='{ADMIN_TOKEN}').save()"
            );
            run(tool("netbox").args(["shell", "--command", &admin]), "");
            postgres.terminate();
            let partial = migrated.with_extension("partial");
            let _ = fs::remove_dir_all(&partial);
            run(Command::new("mv").args([&data, &partial]), "");
            fs::rename(partial, &migrated).unwrap();
        }
        run(Command::new("cp").arg("-a").args([&migrated, &data]), "");
        let postgres = postgres(&data, database);
        let server = Process::spawn(
            "netbox",
            tool("gunicorn").args(["--timeout=120", "--bind", &web.address(), "netbox.wsgi"]),
        );
        let url = format!("http://{}", web.address());
        server.wait_while_running("the API", || {
            crate::http().get(format!("{url}/api/")).send().ok()
        });
        Self {
            url,
            _servers: [server, postgres, redis],
            _ports: ports,
            _scratch: scratch,
        }
    }

    /// Calls `/api/PATH` as the administrator.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let request =
            crate::http().request(method.parse().unwrap(), format!("{}/api/{path}", self.url));
        let reply = request
            .header("authorization", format!("Token {ADMIN_TOKEN}"))
            .json(&body)
            .send()
            .unwrap();
        let (status, text) = (reply.status(), reply.text().unwrap());
        assert!(status.is_success(), "{method} {path}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// Gives the new object's ID.
    #[track_caller]
    pub fn create(&self, path: &str, body: Value) -> u64 {
        self.call("POST", &format!("{path}/"), body)["id"]
            .as_u64()
            .unwrap()
    }
}

fn postgres(data: &Path, port: &Port) -> Process {
    let settings = [
        "-F",
        "-h",
        "127.0.0.1",
        "-k",
        "",
        "-p",
        &port.number().to_string(),
        "-D",
    ];
    let postgres = Process::spawn(
        "postgres",
        unprivileged("postgres").args(settings).arg(data),
    );
    postgres.wait_log("ready to accept connections");
    postgres
}

/// PostgreSQL does not run as root, so root's runs as an ordinary user of a namespace of its own.
fn unprivileged(name: &str) -> Command {
    let tool = inventory_tool(name);
    if fs::metadata("/proc/self").unwrap().uid() != 0 {
        return tool;
    }
    let mut command = local("unshare");
    command
        .args(["--map-user=65534", "--map-group=65534"])
        .arg(tool.get_program())
        .env("LC_ALL", "C.UTF-8");
    command
}
