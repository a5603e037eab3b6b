//! A row is taken as it was meant, or refused by its line.

use std::sync::Arc;

use csr_warden::model::Machine;

use super::load;
use crate::dice::Dice;

const FIELDS: &str = "fields: {name: Host, hostnames: FQDN, addresses: IP, 'label:rack': Rack}";
const PLAIN: &str = "fields: {name: Host, addresses: IP}";

/// Each machine as `name=addresses+hostnames`.
fn brief(machines: &[Arc<Machine>]) -> String {
    let each = machines.iter().map(|machine| {
        let addresses = machine.addresses.iter().map(|ip| format!("={ip}"));
        let hostnames = machine.hostnames.iter().map(|name| format!("+{name}"));
        machine.name.clone() + &addresses.chain(hostnames).collect::<String>()
    });
    Vec::from_iter(each).join(" ")
}

#[test]
fn comments_fillers_notes_and_other_devices_give_no_machine_and_no_value() {
    for (text, settings) in [
        (
            "MAC,Host,IP\n0a,ant,10.0.0.1\n#0b,bee,10.0.0.2\n # 0c,cat,x\n",
            PLAIN,
        ),
        (
            "#0b,bee,10.0.0.2\n#MAC,IP,Host\nMAC,Host,IP\n0a,ant,10.0.0.1\n",
            PLAIN,
        ),
        ("#,Host,IP,Role\n1,ant,10.0.0.1,host\n", PLAIN),
        (
            "MAC,Host,IP\n0a,ant,10.0.0.1\n\u{feff}#0b,bee,10.0.0.2\n",
            PLAIN,
        ),
        (
            "Host,Model,IP,,\nant,R650,10.0.0.1,,to be replaced\n",
            PLAIN,
        ),
        ("Host,IP,CPUs\nant,10.0.0.1,4\nTotal,,4\n", PLAIN),
        (
            "Site,Host,IP\n\"Amsterdam, NL, 10.0.0.0/24\",,\n,ant,10.0.0.1\n",
            PLAIN,
        ),
        (
            "Host,Type,Link,IP\nLobby phone,Link,IP,\nant,,,10.0.0.1\n",
            PLAIN,
        ),
        ("Ticket,Note,Host,IP\n,#12,ant,10.0.0.1\n", PLAIN),
        ("addresses,name\n10.0.0.1,ant\n#10.0.0.2,bee\n", ""),
        (
            "Host,FQDN,IP,Rack\nant,None,\"10.0.0.1, N/A\",\nTBD,tbd,-,\n",
            FIELDS,
        ),
        ("Host,FQDN,IP,Rack\nant,10.0.0.1,not assigned,\n", FIELDS),
        (
            "name,hostnames,addresses,networks,createdAt,sshHostKeys\nant,NULL,10.0.0.1,unknown,-,n/a\n",
            "",
        ),
        (
            "Host,IP\nLobby phone,dhcp\n,10.0.0.9\nant,10.0.0.1\n",
            PLAIN,
        ),
        (
            "Host,IP,Note\nant,10.0.0.1,\"Repaired.\nfan, disk, cable\"\n",
            PLAIN,
        ),
        ("Note,Host,IP\n\"a\nb\",ant,10.0.0.1\n", PLAIN),
        (
            "Host,IP,Note\nant,10.0.0.1,19\" rack,\nHOST,ip,note\n",
            PLAIN,
        ),
    ] {
        let machines = load("m.csv", text, settings).map(|loaded| brief(&loaded.0));
        assert_eq!(machines.as_deref(), Ok("ant=10.0.0.1"), "{text}");
    }
    let (_, warnings) = load("m.csv", "Host,IP\nant,\nLobby phone,\n", PLAIN).unwrap();
    let skipped = "skipped line 3: \"Lobby phone\" is not a host name";
    assert_eq!(warnings, [skipped]);
}

#[test]
fn a_total_or_a_heading_is_skipped_with_a_warning() {
    for (header, settings) in [("Host,IP,CPUs", PLAIN), ("name,addresses,label:cpus", "")] {
        for row in [
            "Total,,",
            "total,,",
            "sum,,4",
            "Grand Total,,4",
            "Summe,,4",
            "WORKERS,,",
            "2,,",
            "Count,1,",
        ] {
            let text = format!("{header}\n{row}\nANT-1,10.0.0.1,4\n#Bee,10.0.0.2,4\n");
            let (machines, warnings) = load("m.csv", text, settings).unwrap();
            assert_eq!(brief(&machines), "ANT-1=10.0.0.1", "{row}");
            let name = row.split(',').next().unwrap();
            let skipped = format!("skipped line 2: \"{name}\" looks like a total or a heading");
            assert!(warnings[0].starts_with(&skipped), "{warnings:?}");
        }
    }
}

#[test]
fn a_machine_without_an_address_is_no_heading_if_it_is_named_like_the_others() {
    for (text, wanted) in [
        ("name\nant\nBee\nsum\nTotal\n", "ant Bee sum"),
        ("name,addresses\ntotal,10.0.0.1\n", "total=10.0.0.1"),
        (
            "name,addresses\nant,10.0.0.1\nbee,\nCat-1,\n",
            "ant=10.0.0.1 bee Cat-1",
        ),
        (
            "name,addresses\nBee,\nAnt,10.0.0.1\nTotal,\n",
            "Bee Ant=10.0.0.1",
        ),
        ("name,addresses\n101,10.0.0.1\n102,\n", "101=10.0.0.1 102"),
        (
            "name,addresses,hostnames\nant,10.0.0.1,\nBee,,b\n",
            "ant=10.0.0.1 Bee+b",
        ),
    ] {
        assert_eq!(brief(&load("m.csv", text, "").unwrap().0), wanted);
    }
}

#[test]
fn a_row_that_was_pasted_twice_is_one_machine() {
    let text = "name,addresses\nant,10.0.0.1\nbee,\nant,10.0.0.2\nbee,\nant,10.0.0.1\n";
    let (machines, warnings) = load("m.csv", text, "").unwrap();
    assert_eq!(brief(&machines), "ant=10.0.0.1 bee ant=10.0.0.2 bee");
    assert_eq!(warnings, ["\"ant\" is listed twice; delete one"]);
}

#[test]
fn a_filler_neither_merges_two_machines_nor_lifts_a_restriction() {
    let text = "name,providerID,bootstrapUser\nant,n/a,TBD\nbee,n/a,\n";
    let (machines, warnings) = load("m.csv", text, "").unwrap();
    assert!(machines.iter().all(|machine| machine.provider_id.is_none()));
    assert_eq!(machines[0].bootstrap_user.as_deref(), Some("TBD"));
    assert!(warnings[0].starts_with("nobody may bootstrap \"ant\""));
    let (machines, _) = load("m.csv", "name,bootstrapToken\nant,n/a\n", "").unwrap();
    assert!(machines[0].token_gap.is_some());
}

#[test]
fn a_row_with_two_readings_is_refused_by_its_line() {
    for (text, words) in [
        (
            "Host,Model,BMC,IP,Note\nant,R650, 1U,10.9.0.1,10.0.0.1,\n",
            "line 2: the row has 6 cells and the header 5",
        ),
        (
            "Host,Model,BMC,IP\nant,R650, 1U,10.9.0.1,\n",
            "line 2: the row has 5 cells",
        ),
        (
            "Host,Model,BMC,IP,,,\nant,R650, 1U,10.9.0.1,10.0.0.1\n",
            "line 2: the row has 5 cells",
        ),
        (
            "Host,IP,Note\nant,10.0.0.1,\"\nbee,10.0.0.2,\"\n",
            "line 2: a cell spans lines",
        ),
        (
            "Host,IP,Note\rant,10.0.0.1,\rbee,10.0.0.2,\"\rcat,10.0.0,\"\r",
            "line 3: a cell spans lines",
        ),
        (
            "Site,Host,IP\nx,ant,10.0.0.1\n\",bee,10.0.0.2\n\",cat,10.0.0.3\n",
            "line 3: a cell spans lines",
        ),
        (
            "Host,IP,Note\nant,10.0.0.1,\n#bee,,\"old\ncat,10.0.0.3,\n",
            "line 3: a cell spans lines",
        ),
        (
            "Host,Note,IP\nant,\",10.0.0.1\n#bee,\",10.0.0.2\n",
            "line 2: a cell spans lines",
        ),
        (
            "Host,IP\nant,\"10.0.0.12",
            "line 2: a quotation mark is never closed",
        ),
        (
            "Host,IP\nant,10.0.0.1\nbee,\"\"\"\"\n",
            "line 3: the cell for addresses holds a ditto mark",
        ),
        (
            "Host,IP\nant,10.0.0.1\nditto,10.0.0.2\n",
            "line 3: the cell for name holds a ditto mark",
        ),
        (
            "Host,IP,BMC\nant,10.0.0.1,\nHost,BMC,IP\nbee,10.9.0.2,\n",
            "line 3: a second header",
        ),
        (
            "Asset,Host,IP\n#N/A,ant,10.0.0.1\n",
            "line 2: the row's first cell starts with #",
        ),
        (
            "Asset,Host,IP\n#ERROR!,ant,10.0.0.1\n",
            "line 2: the row's first cell starts with #",
        ),
        (
            "Asset,Host,IP\n\"#1002\",ant,10.0.0.1\n",
            "line 2: the row's first cell starts with #",
        ),
        (
            "Note,Host,IP\n#\"retired\nin May\",ant,10.0.0.1\n",
            "line 2: the comment opens",
        ),
        (
            "#,Host,IP,BMC\n1,ant,,\n#,Host,BMC,IP\n1,bee,10.9.0.2,\n",
            "line 3: a second header",
        ),
        (
            "Host,IP,BMC\nant,,\n\u{feff}Host,BMC,IP\nbee,10.9.0.2,\n",
            "line 3: a second header",
        ),
        (
            "Host,IP,BMC\nant,,\nHost name,BMC,Address\nbee,10.9.0.2,\n",
            "line 3: a second header",
        ),
        (
            "Host,Note,BMC,IP,\nant,ok,,\nbee,rack 1, top,10.9.0.2,\n",
            "line 3: the row has 5 cells",
        ),
        (
            "Host,Note,BMC,IP,\nbee,rack 1, top,10.9.0.2,10.0.0.2\n",
            "line 2: the row has 5 cells",
        ),
        (
            "Rack,Host,IP\nr1,ant,\nr2;bee;10.0.0.2\n",
            "line 3: the row has another separator",
        ),
        (
            "Rack,Host,IP\nr1,ant,\n\"r2,bee,10.0.0.2\"\n",
            "line 3: the row has another separator",
        ),
        (
            "A,B,C,Host,IP\na, b, c,,,ant,10.0.0.1\n",
            "line 2: \"ant\" stands under no column",
        ),
        (
            "Host,IP,BMC\nant,,\nServer name,iDRAC,IP\nbee,10.9.0.2,\n",
            "line 3: a second header",
        ),
        (
            "Host,IP\nant,\nHost name,BMC IP\nbee,10.9.0.2\n",
            "line 3: a second header",
        ),
        ("Host,IP\nLobby phone,\n", "no record has a host name"),
    ] {
        let fault = load("m.csv", text, PLAIN).unwrap_err();
        assert!(fault.contains(words), "wanted {words:?} in {fault}");
    }
}

#[test]
fn a_file_that_is_not_utf8_is_refused_only_for_what_is_read() {
    let table = b"Host,IP,Site\nant,10.0.0.1,Z\xfcrich\n";
    let tree = b"- {h: ant, ip: 10.0.0.1, site: Z\xfcrich}\n";
    let paths = "fields: {name: .h, addresses: .ip}";
    for loaded in [load("m.csv", table, PLAIN), load("m.yaml", tree, paths)] {
        assert_eq!(brief(&loaded.unwrap().0), "ant=10.0.0.1");
    }
    for (loaded, words) in [
        (
            load("m.csv", table, "fields: {name: Host, 'label:site': Site}"),
            "line 2: ",
        ),
        (
            load(
                "m.csv",
                b"Host,R\xe9seau\nant,\n",
                "fields: {name: Host, addresses: Réseau}",
            ),
            "line 1: ",
        ),
        (
            load(
                "m.yaml",
                tree,
                &format!("records: '$[?(@.site!=\"Zürich\")]', {paths}"),
            ),
            "a filter",
        ),
    ] {
        let fault = loaded.unwrap_err();
        assert!(
            fault.contains(words) && fault.contains("save it as UTF-8"),
            "{fault}"
        );
    }
}

const NOTES: [&str; 12] = [
    "",
    "spare",
    "R650, 1U",
    "a;b",
    "19\" rack",
    "\"",
    "\"old",
    "Zürich",
    "Repaired in May.\nNew disk, fan, and cable",
    "see #12",
    "n/a",
    "10.9.9.9",
];
const FILLERS: [&str; 6] = ["", "n/a", "-", "None", "TBD", "NULL"];

/// A table with the columns in [`FIELDS`] among others, and its machines in brief.
fn deal_table(dice: &mut Dice) -> (Vec<Vec<String>>, String) {
    let titles = dice.shuffled(["Host", "FQDN", "IP", "Rack", "BMC", "Model", "Note"]);
    let mut rows = vec![titles.map(String::from).to_vec()];
    let mut machines = Vec::new();
    for number in 1..=1 + dice.below(4) {
        let has_address = !dice.one_in(4);
        let has_hostname = dice.one_in(2);
        let mut row = Vec::new();
        for title in titles {
            row.push(match title {
                "Host" => format!("w-{number}"),
                "FQDN" if has_hostname => format!("w-{number}.example"),
                "IP" if has_address => format!("10.0.0.{number}"),
                "FQDN" | "IP" => dice.pick(&FILLERS).unwrap().into(),
                "Rack" => format!("r{number}"),
                "BMC" => format!("10.9.0.{number}"),
                _ => dice.pick(&NOTES).unwrap().into(),
            });
        }
        if number > 1 && dice.one_in(5) {
            row[0].insert(0, '#');
        } else {
            let address = format!("=10.0.0.{number}").repeat(has_address.into());
            let hostname = format!("+w-{number}.example").repeat(has_hostname.into());
            machines.push(format!("w-{number}{address}{hostname}"));
        }
        rows.push(row);
    }
    (rows, machines.join(" "))
}

/// One who types a table by hand quotes nothing. The flag says whether it has only one reading.
fn save(dice: &mut Dice, rows: &[Vec<String>]) -> (Vec<u8>, bool) {
    let separator = dice.pick(&[",", ",", ";", "\t", "|"]).unwrap();
    let line_end = dice.pick(&["\n", "\r\n", "\r"]).unwrap();
    let is_by_hand = dice.one_in(2);
    let quotes_all = !is_by_hand && dice.one_in(3);
    let padding = separator.repeat(dice.below(3));
    let pads_header = !is_by_hand || dice.one_in(2);
    let mut has_quoted_comment = false;
    let mut lines = Vec::from_iter(dice.one_in(3).then(|| "Servers in hall 2".to_owned()));
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().map(|cell| {
            let needs_quotes = cell.contains(separator) || cell.contains(['"', '\n']);
            if quotes_all || (needs_quotes && (!is_by_hand || cell.contains('\n'))) {
                format!("\"{}\"", cell.replace('"', "\"\""))
            } else {
                cell.clone()
            }
        });
        let mut line = Vec::from_iter(cells).join(separator);
        has_quoted_comment |= line.starts_with("\"#");
        if index > 0 || pads_header {
            line += &padding;
        }
        lines.push(if index == 0 && dice.one_in(3) {
            line.to_uppercase()
        } else {
            line
        });
        lines.extend(dice.one_in(6).then(|| separator.repeat(dice.below(8))));
    }
    let text = lines.join(line_end) + &line_end.repeat(dice.below(3));
    let with_mark = format!("\u{feff}{text}");
    let bytes = match dice.below(4) {
        0 => text.into_bytes(),
        1 => with_mark.into_bytes(),
        2 => with_mark
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        _ => text.chars().map(|latin1| latin1 as u8).collect(),
    };
    (bytes, !is_by_hand && !has_quoted_comment)
}

#[test]
fn a_table_however_it_is_saved_gives_the_same_machines_or_an_error_and_never_others() {
    let mut read_by_hand = 0;
    let mut refused = 0;
    let seeds = std::env::var("PROPTEST_CASES").map_or(3000, |cases| cases.parse().unwrap());
    for seed in 0..seeds {
        let mut dice = Dice(seed);
        let (rows, expected) = deal_table(&mut dice);
        let (bytes, is_proper) = save(&mut dice, &rows);
        let shown = format!(
            "seed {seed}: {:?}",
            String::from_utf8_lossy(&bytes).replace('\0', "")
        );
        match load("m.csv", &bytes, FIELDS) {
            Ok((machines, _)) => {
                assert_eq!(brief(&machines), expected, "{shown}");
                for machine in machines {
                    let rack = machine.name.replace("w-", "r");
                    assert_eq!(machine.labels.get("rack"), Some(rack.as_str()), "{shown}");
                }
                read_by_hand += usize::from(!is_proper);
            }
            Err(fault) => {
                assert!(!is_proper && fault.contains(", line "), "{shown}: {fault}");
                refused += 1;
            }
        }
    }
    assert!(
        read_by_hand > 300 && refused > 300,
        "{read_by_hand}, {refused}"
    );
}
