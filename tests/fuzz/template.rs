//! Templates: whatever a machine's values, they give only host names, and no more than were counted.

#![no_main]

use csr_warden::model::HostName;
use csr_warden::model::Machine;
use csr_warden::policy::{Template, count_all, expand_all};
use csr_warden::text::limits::EXPANSIONS;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.split('\n');
    let Some(Ok(template)) = lines.next().map(str::parse::<Template>) else {
        return;
    };
    let mut machine = Machine::named("ant.zoo").unwrap();
    for value in ["192.0.2.1", "hill.example"].into_iter().chain(lines) {
        _ = (
            machine.add_hostname(value),
            machine.add_address(value),
            machine.add_network(value),
        );
        machine.labels = [("a", value)].into_iter().collect();
        (machine.provider_id, machine.infra_name) = (Some(value.into()), Some(value.into()));
    }

    let templates = [template];
    let Ok(names) = expand_all(&templates, &machine) else {
        return;
    };
    assert!(names.len() <= count_all(&templates, &machine).unwrap().min(EXPANSIONS));
    assert!(!templates[0].is_constant() || names.len() == 1);
    for (name, _) in names {
        assert_eq!(HostName::parse(name.as_str()), Some(name));
    }
});
