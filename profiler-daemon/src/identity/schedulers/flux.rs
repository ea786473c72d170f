//! Flux: the unit `[imp-]shell-RANK-ID.service`, under the systemd of Flux's own account.

use super::job::Job;
use crate::identity::text::is_number;

pub fn job(names: &[&str]) -> Option<Job> {
    let unit = names.first()?.strip_suffix(".service")?;
    let (rank, id) =
        unit.strip_prefix("imp-").unwrap_or(unit).strip_prefix("shell-")?.split_once('-')?;
    let digits = id.strip_prefix('f')?;
    let is_id = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_alphanumeric());
    (is_number(rank) && is_id).then(|| Job::new(id, 1))
}
