//! The examples at the end of `--help`.

pub const ALL: &str = "\
Examples:
  iolens run -- python train.py           # profile a command into run.iolens
  iolens report run.iolens                # where its time went, and what to fix
  iolens jobs -S yesterday                # your jobs on this node
  iolens report 4711 -o report.html       # one of them, as a page
  iolens report --brief                   # in a job's script: the job so far, in ten lines
  iolens compare old.iolens new.iolens    # what a change did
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
