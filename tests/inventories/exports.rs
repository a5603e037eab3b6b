//! The recipes for Ansible and Terraform, with their commands as the manual has them.

use lab::{Csr, Scratch, inventory_tool, run};

use crate::offline::Check;
use crate::{block, policy, serving};

const RECIPES: &str = include_str!("../../docs/sources/recipes.md");

/// Runs the recipe's command in `folder`, with `program` as its first word, and reads its output by the recipe's policy.
fn follow(folder: &Scratch, program: &str, first_word: &str, holding: &str) -> Check {
    let (command, file) = block(RECIPES, &format!("sh\n{first_word} "))
        .trim()
        .split_once(" > ")
        .unwrap();
    let (command, filter) = command.split_once(" | jq ").unwrap_or((command, "."));
    let mut tool = inventory_tool(program);
    let output = run(
        tool.env("HOME", folder.path())
            .args(command.split(' ').skip(1))
            .current_dir(folder.path()),
        "",
    );
    let output = run(inventory_tool("jq").arg(filter.trim_matches('\'')), &output);
    assert!(!output.contains("hunter2"), "{output}");
    Check::new(&policy(block(RECIPES, holding))).file(file, &output)
}

#[test]
fn an_ansible_group_is_an_inventory() {
    let folder = Scratch::new();
    folder.write(
        "hosts.ini",
        "[k8s]\nant ansible_host=192.0.2.1 rack=r1 ansible_password=hunter2\n[other]\nbee ansible_host=192.0.2.2\n",
    );
    follow(
        &folder,
        "ansible-inventory",
        "ansible-inventory",
        "path: ansible.json",
    )
    .expect(&[
        (serving("ant", "192.0.2.1"), "MachineVerified"),
        (Csr::bootstrap("bee"), "UnknownMachine"),
    ]);
}

#[test]
fn a_terraform_output_is_an_inventory() {
    let folder = Scratch::new();
    let servers = "locals {\n  servers = {ant = {ipv4_address = \"192.0.2.1\", id = 1}}\n}\n";
    folder.write(
        "main.tf",
        servers.to_owned()
            + &block(RECIPES, "output \"nodes\"").replace("hcloud_server.node", "local.servers"),
    );
    run(
        inventory_tool("tofu")
            .args(["apply", "-auto-approve"])
            .env("HOME", folder.path())
            .current_dir(folder.path()),
        "",
    );
    follow(&folder, "tofu", "terraform", "path: nodes.json").expect(&[
        (serving("ant", "192.0.2.1"), "MachineVerified"),
        (serving("ant", "192.0.2.2"), "AddressNotAllowed"),
    ]);
}
