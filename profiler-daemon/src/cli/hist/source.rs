//! Fetches the counts to draw: each mount's totals, or the series of some jobs and containers.

use serde::Deserialize;

use crate::{
    cli::client::Client,
    http::api,
    snapshot::{Mount, Workload},
};

#[derive(Default, clap::Args)]
pub struct Selection {
    /// Only this job (repeatable)
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    job: Vec<String>,

    /// Only this container, by its name, image or id (repeatable)
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    container: Vec<String>,
}

/// Either of the API's two documents.
#[derive(Deserialize)]
pub struct Rows {
    #[serde(flatten)]
    pub sample: api::Sample,
    #[serde(rename = "mounts", alias = "series")]
    pub rows: Vec<Row>,
}

/// A mount's totals have no id and no workload.
#[derive(Deserialize)]
pub struct Row {
    pub id: Option<u64>,
    workload: Option<Workload>,
    pub mount: Mount,
    pub ops: api::Ops,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.job.is_empty() && self.container.is_empty()
    }

    pub fn get(&self, client: &Client) -> anyhow::Result<Rows> {
        let mut all: Rows =
            client.get(if self.is_everything() { api::MOUNTS } else { api::SERIES })?;
        all.rows.retain(|row| row.workload.as_ref().is_none_or(|it| self.holds(it)));
        Ok(all)
    }

    fn holds(&self, workload: &Workload) -> bool {
        let Workload { job_id, container, image, container_id: id, .. } = workload;
        let names: [&str; 4] = [container, image, id, id.get(..12).unwrap_or(id)];
        // A container's monitor bears its id, but is not the container.
        let is_named = |name: &String| !container.is_empty() && names.contains(&name.as_str());
        (self.job.is_empty() || self.job.contains(job_id))
            && (self.container.is_empty() || self.container.iter().any(is_named))
    }
}
