//! Why a run may be short because it did less, or less of it was seen, and not because it was quick.

use super::run::Run;

/// `all` includes it.
pub fn of(run: &Run, all: &[Run]) -> Vec<String> {
    let [nodes, missing] = run.nodes;
    let mut longer = all.iter().filter(|other| other.total.seconds > run.total.seconds);
    let lack = match missing {
        0 if run.complete => None,
        0 => Some("is incomplete".into()),
        _ => Some(format!("lacks {missing} of its {} nodes", nodes + missing)),
    };
    // A node's own history does not know of the job's other nodes.
    let fewer_nodes =
        (longer.clone().find(|other| missing == 0 && other.nodes[0] > nodes)).map(|other| {
            format!("has {nodes} of the {} nodes that {} has", other.nodes[0], other.label)
        });
    let unreached = (run.exit_status.is_none() && !run.running)
        .then(|| longer.find_map(|other| unreached_phase(run, other)))
        .flatten();
    let doubts = [
        run.running.then(|| "is still running".into()),
        run.exit_status.filter(|&it| it != 0).map(|status| format!("ended with status {status}")),
        lack,
        fewer_nodes,
        unreached.map(|phase| format!("ended before the phase {phase}")),
    ];
    doubts.into_iter().flatten().collect()
}

/// A job has no status, but one that died has only the first of another's phases.
fn unreached_phase<'a>(run: &'a Run, other: &'a Run) -> Option<&'a str> {
    let named = |run: &'a Run| run.phases.iter().map(|it| &*it.name).filter(|it| !it.is_empty());
    let mut theirs = named(other);
    let is_a_beginning = named(run).all(|own| theirs.next() == Some(own));
    theirs.next().filter(|_| is_a_beginning && named(run).next().is_some())
}
