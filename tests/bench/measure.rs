//! Reads a process's use of the machine, and prints figures beside their targets.

use std::fs::read_to_string;
use std::process::Command;

/// Linux reports CPU time in hundredths of a second.
const MS_PER_TICK: f64 = 10.0;

pub(crate) struct Usage {
    pub cpu_ms: f64,
    pub resident_mib: f64,
    /// The part of that which is not code. The kernel maps and drops code pages as it likes.
    pub heap_mib: f64,
    pub peak_mib: f64,
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(
        text.lines()
            .find_map(|line| line.strip_prefix(name))?
            .split_once(':')?
            .1
            .trim(),
    )
}

pub(crate) fn usage(process: &lab::Process) -> Usage {
    let read = |file| read_to_string(format!("/proc/{}/{file}", process.pid())).unwrap();
    let (stat, status) = (read("stat"), read("status"));
    let user_and_system = stat
        .rsplit(") ")
        .next()
        .unwrap()
        .split(' ')
        .skip(11)
        .take(2);
    let mib = |name| {
        field(&status, name)
            .unwrap()
            .trim_end_matches(" kB")
            .parse::<f64>()
            .unwrap()
            / 1024.0
    };
    Usage {
        cpu_ms: user_and_system
            .map(|ticks| ticks.parse::<f64>().unwrap())
            .sum::<f64>()
            * MS_PER_TICK,
        resident_mib: mib("VmRSS"),
        heap_mib: mib("RssAnon"),
        peak_mib: mib("VmHWM"),
    }
}

/// A program that was just copied or read through lies in the page cache in large pieces, which Linux
/// maps whole. That would add megabytes to its resident size, though to nobody's use of memory.
pub(crate) fn drop_from_page_cache(program: &str) {
    let mut dd = Command::new("dd");
    dd.arg(format!("of={program}"));
    dd.args(["oflag=nocache", "conv=notrunc,fdatasync", "count=0"]);
    lab::run(&mut dd, "");
}

pub(crate) fn hardware() -> String {
    let cpus = read_to_string("/proc/cpuinfo").unwrap();
    let cores = std::thread::available_parallelism().unwrap();
    format!(
        "{cores} cores of {}",
        field(&cpus, "model name").unwrap_or(std::env::consts::ARCH)
    )
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub(crate) fn report(what: &str, value: f64, unit: &str, target: Option<Target>) {
    let outcome = |met: bool| if met { "met" } else { "MISSED" };
    let target = match target {
        Some(Target::AtLeast(bound)) => format!("at least {bound}: {}", outcome(value >= bound)),
        Some(Target::AtMost(bound)) => format!("at most {bound}: {}", outcome(value <= bound)),
        None => String::new(),
    };
    let decimals = if value >= 100.0 || value.fract() == 0.0 {
        0
    } else {
        2
    };
    println!(
        "{}",
        format!("  {what:<62}{value:>9.decimals$} {unit:<6}{target}").trim_end()
    );
}
