//! The examples at the end of `--help`.

pub const ALL: &str = "\
Examples:
  iolens run -- python train.py           # profile a command into run.iolens
  iolens report run.iolens                # where its time went, and what to fix
  iolens jobs -S yesterday                # your jobs on this node
  iolens report 4711 -o report.html       # one of them, as a page
  iolens report --brief                   # in a job's script: the job so far, in ten lines
  iolens compare old.iolens new.iolens    # what a change did
  sudo iolens blame                       # for operators: who slowed a filesystem
  sudo iolens check                       # for operators: what this node supports";

pub const RUN: &str = "\
Examples:
  iolens run -- python train.py
  iolens run -o large.iolens --tag size=large -- sh -c 'sort data | uniq >counts'";

pub const REPORT: &str = "\
Examples:
  iolens report run.iolens
  iolens report 4711 -o report.html    # a job on this node, as a page
  iolens report --brief                # in a job's script: the job so far, in ten lines";

pub const JOBS: &str = "\
Examples:
  iolens jobs -S yesterday
  iolens jobs -j 4711 -o +cputime,memory";

pub const MARK: &str = "\
Examples:
  iolens mark load
  iolens mark solve/step    # a part of the phase solve";

pub const COMPARE: &str = "\
Examples:
  iolens compare old.iolens new.iolens
  iolens compare 4711 4712 4713 -o runs.html";

pub const COLLECT: &str = "\
Examples:
  iolens collect -o job.iolens    # in a job's script: from all its nodes
  iolens collect task-0.iolens task-1.iolens -o all.iolens";

pub const EXPORT: &str = "\
Examples:
  iolens export run.iolens -o run.csv
  iolens export 4711 --format perfetto -o trace.json";

pub const STATS: &str = "\
Examples:
  iolens stats --by user -S now-7days
  iolens stats --by program -S 2027-03-01 -E 2027-04-01 -o march.html";

pub const BLAME: &str = "\
Examples:
  iolens blame                                     # the slow spells of the last day
  iolens blame --mount /scratch -S 14:00 -E 14:30";
