//! What nodes and clients exchange with the server. Fields may be added, never changed.

use std::io::{self, BufWriter, Read, Write};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use profiler_net::client::escaped;
use profiler_records::{
    profile::{
        Profile,
        listing::{Job, Listing},
    },
    record::{Header, Kind, Micros, Record},
};
use serde::{Deserialize, Serialize};

/// A node asks here for a [`Hello`], and posts its records.
pub const INTAKE: &str = "/api/v1/intake";
pub const SITE: &str = "/api/v1/site";
pub const LIST: &str = "/api/v1/list";
pub const JOBS: &str = "/api/v1/jobs";
pub const RECORDS: &str = "/api/v1/records";
pub const BLAME: &str = "/api/v1/blame";
pub const STATS: &str = "/api/v1/stats";
pub const LOGINS: &str = "/api/v1/logins";

/// Of a record as it is sent, and as JSON; and the values in that, which take the memory. A node
/// makes none as large.
pub const MOST_PACKED_BYTES: usize = 16 << 20;
const MOST_JSON_BYTES: usize = 48 << 20;
const MOST_VALUES: usize = 5_000_000;
/// In one question to [`RECORDS`].
pub const MOST_IDS: usize = 128;

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    /// It is another after a backup has been restored.
    pub server: String,
    pub time_us: Micros,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// False if the server had this copy, or a fuller one.
    pub stored: bool,
}

/// The answer at [`SITE`].
#[derive(Debug, Serialize, Deserialize)]
pub struct About {
    pub user: String,
    pub operator: bool,
    pub public_url: Option<String>,
}

/// The answer at [`LOGINS`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Login {
    pub route: String,
    pub seconds: u64,
}

/// The answer at [`LIST`], with the latest first. `next` is for the parameter `after`.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobPage {
    pub jobs: Vec<Job>,
    pub next: Option<String>,
}

/// The answer at [`JOBS`]: the records of whole jobs.
#[derive(Debug, Serialize, Deserialize)]
pub struct RecordPage {
    pub time_us: Micros,
    #[serde(flatten)]
    pub listing: Listing,
    pub next: Option<String>,
}

/// [`RECORDS`] gives one for each of the first few ids.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fetched {
    Record(Box<Record>),
    Error(String),
}

/// A record as it is sent and stored. None if it is too large.
pub fn pack(record: &Record) -> Result<Option<Vec<u8>>> {
    let gzip = GzEncoder::new(Vec::new(), Compression::new(3));
    let mut out = BufWriter::with_capacity(32 << 10, Measured { out: gzip, bytes: 0, values: 0 });
    serde_json::to_writer(&mut out, record)?;
    let Measured { out, bytes, values } = out.into_inner().map_err(io::Error::from)?;
    let fits = bytes <= MOST_JSON_BYTES && values <= MOST_VALUES;
    Ok(Some(out.finish()?).filter(|it| fits && it.len() <= MOST_PACKED_BYTES))
}

pub fn unpack(packed: &[u8]) -> Result<Record> {
    let mut json = Vec::new();
    let mut gzip = GzDecoder::new(packed).take(MOST_JSON_BYTES as u64 + 1);
    gzip.read_to_end(&mut json).context("it is not gzip")?;
    ensure!(
        json.len() <= MOST_JSON_BYTES && values(&json) <= MOST_VALUES,
        "it has over {} MiB or {MOST_VALUES} values of JSON",
        MOST_JSON_BYTES >> 20
    );
    // Checking all of the text at once is faster than each of its strings.
    let json = str::from_utf8(&json).context("it is not a record")?;
    let record: Record = serde_json::from_str(json).context("it is not a record")?;
    record.check()?;
    Ok(record)
}

fn values(json: &[u8]) -> usize {
    json.iter().filter(|byte| matches!(byte, b',' | b'[')).count()
}

struct Measured<W> {
    out: W,
    bytes: usize,
    values: usize,
}

impl<W: Write> Write for Measured<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.bytes, self.values) = (self.bytes + bytes.len(), self.values + values(bytes));
        self.out.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Where the portal shows a job, without the first slash. The record tells it from others with its id.
pub fn page_of(job_id: &str, one: &Header) -> String {
    page_of_record(one.kind, job_id, &one.id)
}

pub(crate) fn page_of_record(kind: Kind, job_id: &str, id: &str) -> String {
    match kind {
        Kind::Job => format!("jobs/{}?record={}", escaped(job_id), escaped(id)),
        _ => format!("jobs/{}", escaped(id)),
    }
}

/// Where it shows a filesystem.
pub fn page_of_filesystem(name: &str) -> String {
    format!("filesystem?name={}", escaped(name))
}

/// Where it shows what has been found, which may be a family or a step.
pub fn page_of_profile(profile: &Profile) -> Option<String> {
    let job = profile.jobs().into_iter().next()?.header;
    let family = profile.family().and_then(|it| it.submission.family());
    let id = family.map_or(job.job_id(), |id| format!("{id}.{}", job.submission.step));
    Some(page_of(id.trim_end_matches('.'), &job))
}

#[cfg(test)]
mod tests {
    use profiler_records::counts::Op;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn record() -> Record {
        let mut record = Record::of_job("1", "a");
        record.use_file("/scratch/out", ("sh", Some(0)), &[(Op::Write, 2, 3, 4)]);
        record
    }

    fn gzip(json: &[u8]) -> Vec<u8> {
        let mut out = GzEncoder::new(Vec::new(), Compression::fast());
        out.write_all(json).unwrap();
        out.finish().unwrap()
    }

    #[test]
    fn what_would_take_much_memory_is_refused_before_it_is_parsed() {
        let error = unpack(&gzip(&b"0,".repeat(MOST_VALUES + 1))).unwrap_err();
        assert!(error.to_string().contains("5000000 values"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_record_is_refused_or_holds_together(at in any::<prop::sample::Index>(), byte in 32..127_u8) {
            let mut json = serde_json::to_vec(&record()).unwrap();
            *at.get_mut(&mut json) = byte;
            if let Ok(record) = unpack(&gzip(&json)) {
                let again = unpack(&pack(&record).unwrap().unwrap()).unwrap();
                prop_assert_eq!(again.summary(), record.summary());
                profiler_records::analysis::Report::of(&record);
            }
        }
    }
}
