//! The tasks of an array or the components of a heterogeneous job, their spread and their outliers.

use super::or_dash;
use crate::analysis::{
    document::{Entry, Row, Section},
    family::{Family, MEASURES, Outlier, Task, TaskSpread},
};

pub fn sections(Family { tasks, task_spread, outliers }: &Family) -> [Section; 3] {
    let measure = |field| MEASURES.iter().find(|it| it.field == field).unwrap_or(&MEASURES[0]);
    let outlier = |Outlier { job_id, figure, value, median }: &Outlier| {
        let it = measure(*figure);
        vec![job_id.into(), it.label.into(), (it.show)(*value).into(), (it.show)(*median).into()]
    };
    let spread = |&TaskSpread { figure, min, median, max }: &TaskSpread| {
        let it = measure(figure);
        [it.label.into()]
            .into_iter()
            .chain([min, median, max].map(it.show))
            .map(Entry::from)
            .collect()
    };
    let task = |it: &Task| {
        let state = if it.running { " (running)" } else { "" };
        let figures = MEASURES.iter().map(|measure| or_dash((measure.of)(it), measure.show));
        let cells = [format!("{}{state}", it.job_id), it.nodes.clone()].into_iter().chain(figures);
        let cells = cells.chain([it.finding.clone().unwrap_or_default()]);
        let stands_out = outliers.iter().any(|own| own.job_id == it.job_id);
        let cost = if stands_out { f64::MAX } else { it.seconds };
        Row { cost, ..Row::new(cells.map(Entry::from).collect()) }
    };
    let headings = ["<Job", "<Nodes"].into_iter().chain(MEASURES.iter().map(|it| it.label));
    let headings = Vec::from_iter(headings.chain(["<First finding"]));
    let title = if task_spread.is_empty() { "Parts" } else { "Tasks" };
    [
        Section::table(
            "Outliers",
            "",
            &["<Task", "<Figure", "Its own", "Median"],
            outliers.iter().map(outlier).collect(),
        )
        .with(|grid| grid.keep(20, 1000)),
        Section::table(
            "Spread over tasks",
            "Of those that have finished.",
            &["<Figure", "Least", "Median", "Most"],
            task_spread.iter().map(spread).collect(),
        ),
        Section::of_rows(title, "", &headings, tasks.iter().map(task).collect())
            .with(|grid| grid.keep(20, 5000)),
    ]
}
