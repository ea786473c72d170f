//! `iolens jobs`: finished and running jobs and containers, in the habit of `sacct`.

mod columns;

use std::io::{self, Write};

use profiler_records::{
    analysis::FindingKind,
    profile::listing::{Job, Question},
    record::{Filter, Micros, Outage},
    text::{format::some_of, table::Table, terminal::inert},
};
use serde_json::json;

use self::columns::{Columns, Sorting};
use super::{
    remark::say,
    source::{History, Kinds},
    times,
    typed::List,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,

    /// The columns to show, or with a leading + to add; `all` shows every one
    #[arg(short = 'o', long, value_name = "COLUMN,...", value_parser = Columns::parse, conflicts_with = "json")]
    format: Option<Columns>,

    /// The columns to sort by; a leading - puts the greatest first [default: start]
    #[arg(long, value_name = "COLUMN,...", value_parser = Sorting::parse, allow_hyphen_values = true)]
    sort: Option<Sorting>,

    /// Leave out the headings
    #[arg(short = 'n', long, conflicts_with = "json")]
    noheader: bool,

    /// Separate the columns by |
    #[arg(short = 'P', long, conflicts_with = "json")]
    parsable2: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    history: History,
}

#[derive(clap::Args)]
struct Choice {
    /// Only those of these users, by name or number
    #[arg(short, long, value_name = "USER,...", value_parser = List::parse)]
    user: Vec<List>,

    /// Only these jobs, such as 4711, 4711_2, 4711+1 or 4711.0, or containers by name
    #[arg(short, long, value_name = "ID,...", value_parser = List::of_jobs)]
    jobs: Vec<List>,

    /// Only jobs of these names
    #[arg(long, value_name = "NAME,...", value_parser = List::parse)]
    name: Vec<List>,

    /// Only jobs of these accounts
    #[arg(short = 'A', long, alias = "accounts", value_name = "NAME,...", value_parser = List::parse)]
    account: Vec<List>,

    /// Only jobs in these partitions or queues
    #[arg(short = 'r', long, value_name = "NAME,...", value_parser = List::parse)]
    partition: Vec<List>,

    /// Only those on these clusters
    #[arg(short = 'M', long, alias = "clusters", value_name = "NAME,...", value_parser = List::parse)]
    cluster: Vec<List>,

    /// Only those that ran one of these images, by its whole name or the last part
    #[arg(long, value_name = "IMAGE,...", value_parser = List::parse)]
    image: Vec<List>,

    /// Only those whose first finding is of one of these kinds, such as many_small_files
    #[arg(long, value_name = "KIND,...", value_parser = findings)]
    finding: Vec<Vec<String>>,

    /// Only those that run, or that have finished
    #[arg(short = 's', long, ignore_case = true, value_parser = ["running", "finished"])]
    state: Option<String>,

    #[command(flatten)]
    kinds: Kinds,

    /// Only those that ran at or after this time, such as 2027-03-01, 08:30 or now-2hours
    #[arg(short = 'S', long, value_name = "TIME", value_parser = times::parse)]
    starttime: Option<Micros>,

    /// Only those that ran at or before this time
    #[arg(short = 'E', long, value_name = "TIME", value_parser = times::parse)]
    endtime: Option<Micros>,
}

fn findings(text: &str) -> Result<Vec<String>, String> {
    let kind = |typed: &String| {
        let plain = |it: &str| it.to_lowercase().replace(['-', ' '], "_");
        let found =
            FindingKind::all().find(|it| [it.name(), plain(it.title())].contains(&plain(typed)));
        let kinds = || Vec::from_iter(FindingKind::all().map(FindingKind::name)).join(", ");
        found.map(FindingKind::name).ok_or_else(|| format!("the kinds are {}", kinds()))
    };
    List::all(vec![List::parse(text)?]).iter().map(kind).collect()
}

impl Choice {
    fn question(self) -> Question {
        let [users, names, job_names, accounts, partitions, clusters, images] = [
            self.user,
            self.jobs,
            self.name,
            self.account,
            self.partition,
            self.cluster,
            self.image,
        ]
        .map(List::all);
        let (kinds, since_us, until_us) = (self.kinds.get(), self.starttime, self.endtime);
        Question {
            filter: Filter {
                names,
                job_names,
                kinds,
                users,
                since_us,
                until_us,
                ..Filter::default()
            },
            accounts,
            partitions,
            clusters,
            images,
            findings: self.finding.concat(),
            running: self.state.map(|it| it.eq_ignore_ascii_case("running")),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { choice, format, sort, noheader, parsable2, json, history } = args;
    times::require_order(choice.starttime, choice.endtime)?;
    let (question, columns, sort) =
        (choice.question(), format.unwrap_or_default(), sort.unwrap_or_default());
    let needs_gists = question.needs_gists() || columns.need_gists() || sort.needs_gists();
    let (mut jobs, outages) = history.jobs(&question, needs_gists)?;
    sort.apply(&mut jobs);
    name_what_matches_nothing(&question, &jobs);
    if json {
        return write_json(&jobs, &outages);
    }
    let Columns(columns) = columns;
    let headings = Vec::from_iter(columns.iter().map(|column| column.name.to_uppercase()));
    let mut out = io::BufWriter::new(io::stdout());
    if parsable2 {
        let rows = jobs.iter().map(|job| Vec::from_iter(columns.iter().map(|it| (it.show)(job))));
        for row in [headings].into_iter().skip(noheader.into()).chain(rows) {
            writeln!(
                out,
                "{}",
                Vec::from_iter(row.iter().map(|it| inert(it).replace('|', r"\x7c"))).join("|")
            )?;
        }
    } else {
        let mut table =
            Table::new(headings.iter().zip(&columns).map(|(it, column)| (&**it, column.align)));
        jobs.iter().for_each(|job| table.push(columns.iter().map(|column| column.cell(job))));
        table
            .to_string()
            .lines()
            .skip(noheader.into())
            .try_for_each(|line| writeln!(out, "{line}"))?;
    }
    out.flush()?;
    let incomplete =
        Vec::from_iter(jobs.iter().filter(|it| !it.summary.complete).map(|it| &it.job_id));
    if !incomplete.is_empty() {
        say(inert(format!(
            "incomplete: {}; `iolens report` says what each lacks",
            some_of(incomplete)
        )));
    }
    Ok(())
}

fn name_what_matches_nothing(question: &Question, jobs: &[Job]) {
    let is_listed =
        |id: &&String| jobs.iter().any(|it| it.job_id == **id || it.summary.header.answers_to(id));
    let lacking =
        some_of(question.filter.names.iter().filter(|id| !is_listed(id) && !id.contains('.')));
    if jobs.is_empty() && *question != Question::default() {
        say("no record matches");
    } else if !lacking.is_empty() {
        say(format_args!("no record matches {}", inert(lacking)));
    }
}

fn write_json(jobs: &[Job], outages: &[Outage]) -> anyhow::Result<()> {
    let mut document = json!({ "jobs": jobs });
    if !outages.is_empty() {
        document["outages"] = json!(outages);
    }
    Ok(writeln!(io::stdout(), "{document}")?)
}
