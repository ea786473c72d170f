//! Draws histograms as bcc's tools do.

use std::io::{self, Write};

use profiler_records::{counts::BUCKETS, text::terminal::inert};

use super::report::{By, Entry, Report, Subject};

const BAR_WIDTH: usize = 40;

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    for (index, entry) in report.histograms.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_title(entry, out)?;
        if entry.calls > 0 {
            write_bars(report.by, entry, out)?;
        }
    }
    Ok(())
}

fn write_title(entry: &Entry, out: &mut impl Write) -> io::Result<()> {
    match &entry.subject {
        Subject::Op { mount, op } => {
            let (path, fstype) = (inert(&mount.path), inert(&mount.fstype));
            write!(out, "mount = {path}, fstype = {fstype}, op = {}", op.name())?;
        }
        Subject::Probe { probe } => write!(out, "probe = {}", inert(&**probe))?,
    }
    write!(out, ", calls = {}", entry.calls)?;
    if let Some(age) = entry.pending {
        write!(out, ", oldest pending = {age:.3} s")?;
    }
    writeln!(out)
}

/// One line for each bucket from the first to the last that holds a call.
fn write_bars(by: By, Entry { buckets, .. }: &Entry, out: &mut impl Write) -> io::Result<()> {
    let first = buckets.iter().position(|&calls| calls > 0).unwrap_or(0);
    let last = buckets.iter().rposition(|&calls| calls > 0).unwrap_or(0);
    let most = buckets.iter().copied().fold(1, u64::max);
    let width = most.to_string().len().max(8);
    let unit = match by {
        By::Latency => "usecs",
        By::Throughput => "bytes/s",
        By::Size => "bytes",
    };
    writeln!(out, "{unit:^24} : {:<width$}  distribution", "count")?;
    for (bucket, &calls) in buckets.iter().enumerate().take(last + 1).skip(first) {
        let (low, high) = range(by, bucket);
        let bar = "*".repeat((u128::from(calls) * BAR_WIDTH as u128 / u128::from(most)) as usize);
        writeln!(out, "{low:>10} -> {high:<10} : {calls:<width$} |{bar:<BAR_WIDTH$}|")?;
    }
    Ok(())
}

/// The ends of a bucket, as text.
fn range(by: By, bucket: usize) -> (String, String) {
    let power = 1_u64 << bucket;
    let (low, high) = match by {
        By::Latency => (power.to_string(), (2 * power - 1).to_string()),
        By::Size => ((power / 2 + 1).to_string(), power.to_string()),
        By::Throughput => (rate(power), rate(2 * power)),
    };
    (
        if bucket == 0 { "0".into() } else { low },
        if bucket == BUCKETS - 1 { "inf".into() } else { high },
    )
}

/// `steps` 1024ths of a byte per microsecond, in bytes per second to three digits.
fn rate(steps: u64) -> String {
    let mut value = steps as f64 / 1024.0 * 1e6;
    let mut prefix = "";
    for larger in ["k", "M", "G", "T"] {
        if value >= 1000.0 {
            (value, prefix) = (value / 1000.0, larger);
        }
    }
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}{prefix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_those_of_the_buckets() {
        for (by, bucket, low, high) in [
            (By::Latency, 0, "0", "1"),
            (By::Latency, 12, "4096", "8191"),
            (By::Latency, 31, "2147483648", "inf"),
            (By::Size, 0, "0", "1"),
            (By::Size, 1, "2", "2"),
            (By::Size, 12, "2049", "4096"),
            (By::Throughput, 0, "0", "1.95k"),
            (By::Throughput, 10, "1.00M", "2.00M"),
            (By::Throughput, 19, "512M", "1.02G"),
        ] {
            assert_eq!(range(by, bucket), (low.into(), high.into()));
        }
    }
}
