//! What a process runs, and which rank of its job it is.

use std::sync::Arc;

use profiler_common::events::{RANK_VARIABLES, WORLD_SIZE};
use profiler_records::names::Workload;

use super::{programs, schedulers::slurm, submission::Variables};
use crate::sighting::CgroupPath;

/// A process, by what it runs.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Actor {
    /// Empty if it is not known.
    pub program: String,
    pub rank: Option<Rank>,
    pub variables: Variables,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rank {
    pub number: u32,
    /// The place in `RANK_VARIABLES` of the launcher that gave it.
    pub tier: u8,
    /// The least tier whose processes can be ranks in its step. A launcher's helpers are the ranks of the
    /// launcher before it, as `orted` is of `srun`, and that shows where the two give a process different numbers.
    pub floor: u8,
}

/// That of a scheduler's own tasks.
const LOWEST_TIER: u8 = 0;

impl Actor {
    /// What a process becomes by executing a program. It stays a rank even if it has cleared its environment.
    pub fn after(&self, arguments: &[u8], variables: &[u8]) -> Self {
        Self {
            program: programs::name(arguments, &self.program),
            rank: rank_in(variables).or(self.rank),
            variables: Variables(variables.into()),
        }
    }

    /// Whether it is the scheduler's, which sits in a job's cgroup but is none of its work.
    pub fn is_overhead(&self) -> bool {
        self.program == "slurmstepd"
    }

    /// The same, with what its workload and the `task` of its cgroup say of its rank.
    pub fn placed(self: &Arc<Self>, workload: &Workload, task: Option<u32>) -> Arc<Self> {
        let rank = match self.rank {
            Some(rank) if rank.tier != LOWEST_TIER => Some(rank),
            _ if !slurm::has_ranks(&workload.step) => None,
            rank => {
                rank.or(task.map(|number| Rank { number, tier: LOWEST_TIER, floor: LOWEST_TIER }))
            }
        };
        if rank == self.rank {
            self.clone()
        } else {
            Self { program: self.program.clone(), rank, variables: self.variables.clone() }.into()
        }
    }
}

fn rank_in(variables: &[u8]) -> Option<Rank> {
    let number = |name: &str| -> Option<u32> {
        let mut all = variables.split(|&byte| byte == 0);
        str::from_utf8(all.find_map(|it| it.strip_prefix(name.as_bytes()))?).ok()?.parse().ok()
    };
    let last = RANK_VARIABLES.len() - 1;
    let believed = (0..=last).rev().filter(|&at| at != last || number(WORLD_SIZE).is_some());
    let mut given = believed.filter_map(|at| Some((at as u8, number(RANK_VARIABLES[at])?)));
    let (tier, number) = given.next()?;
    let floor = given.find(|it| it.1 != number).map_or(LOWEST_TIER, |(other, _)| other + 1);
    Some(Rank { number, tier, floor })
}

/// The number of the scheduler's task that has one of these cgroups.
pub fn task_of(cgroups: &[CgroupPath]) -> Option<u32> {
    cgroups.iter().find_map(|cgroup| {
        slurm::task(cgroup.directories.iter().filter_map(|it| str::from_utf8(&it.name).ok()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(variables: &str, step: &str, task: Option<u32>) -> Option<u32> {
        let actor =
            Arc::new(Actor::default().after(b"a\0", variables.replace(' ', "\0").as_bytes()));
        let workload = Workload { step: step.into(), ..Workload::default() };
        actor.placed(&workload, task).rank.map(|rank| rank.number)
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        for (variables, step, task, expected) in [
            ("SLURM_PROCID=7", "0", Some(1), Some(7)),
            ("", "0", Some(1), Some(1)),
            ("SLURM_PROCID=0", "batch", Some(0), None),
            ("SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=3", "batch", Some(0), Some(3)),
            ("PMI_RANK=12 SLURM_PROCID=1", "0", Some(1), Some(12)),
            ("PMIX_RANK=1 RANK=9 WORLD_SIZE=16", "0", None, Some(9)),
            ("RANK=9", "", None, None),
            ("PMI_RANK=-1 PMIX_RANK= OMPI_COMM_WORLD_SIZE=4", "", None, None),
        ] {
            assert_eq!(rank(variables, step, task), expected, "{variables}");
        }
    }

    #[test]
    fn only_a_launcher_that_gives_another_number_is_overruled() {
        let floor = |variables: &[u8]| rank_in(variables).unwrap().floor;
        assert_eq!(floor(b"SLURM_PROCID=3\0RANK=3\0WORLD_SIZE=4\0"), 0);
        assert_eq!(floor(b"SLURM_PROCID=0\0PMIX_RANK=3\0OMPI_COMM_WORLD_RANK=3\0"), 1);
    }

    #[test]
    fn a_child_that_clears_its_environment_keeps_its_rank() {
        let parent = Actor::default().after(b"a\0", b"PMI_RANK=2\0");
        assert_eq!(parent.after(b"b\0", b"").rank.map(|rank| rank.number), Some(2));
    }
}
