//! Software that is loaded file by file from cold or slow storage.

use crate::{
    analysis::{
        findings::{
            case::{holder, prevailing},
            claim::Claim,
            clues::Clues,
            content,
            finding::{Finding, Kind},
            place::Place,
            scene::{Bar, LOCAL_DISKS, Scene},
        },
        wall::on_cpu_seconds,
    },
    counts::Activity,
    text::format::{count, duration},
};

const LEAST_FILES: u64 = 50;
const IMAGES: &[&str] = &["squashfs", "erofs", "fuse.squashfuse", "fuse.squashfuse_ll"];
/// Any local disk is cold once. It is slow if a file takes this long, or loading this share of the time.
const SLOW_DISK: (f64, f64) = (2e-3, 1.0 / 3.0);
const FOR_PYTHON: &str = "Put the environment into one image (Apptainer, SquashFS) or unpack it on a local disk, \
    so that imports do not go to the filesystem for each module.";
const ADVICE: &str =
    "Put the software into one image (Apptainer, SquashFS), or copy it to a local disk.";

pub fn find(scene: &mut Scene, _: &Clues) {
    // What the calls would take from a cache remains.
    let claim = |place: &Place| {
        let cached = on_cpu_seconds(place.work.calls(), place.work.bytes(), 0);
        let waited = 1.0 - cached * 1e9 / place.work.ns().max(1) as f64;
        place.is_software.then(|| Claim::default().time(place, &Activity::ALL, waited))
    };
    for mut case in scene.cases(|_| (), claim).into_iter().filter(|it| it.files >= LEAST_FILES) {
        let is_on = |fstypes| scene.is_on(case.mount.as_deref(), fstypes);
        let is_slow = case.work.ns() as f64 / 1e9 >= SLOW_DISK.0 * case.files as f64
            || case.seconds >= SLOW_DISK.1 * scene.facts.wall.seconds();
        if is_on(IMAGES) || is_on(LOCAL_DISKS) && !is_slow {
            continue;
        }
        let places = || case.claims.iter().map(|it| &scene.places[it.0]);
        let is_python = places().any(|it| {
            [".py", "__pycache__", "-packages"].iter().any(|mark| it.path.contains(mark))
        });
        // One large package can have most of the cost, but it is the environment that must move.
        let weights = || places().map(|it| (&*it.path, it.work.ns() as f64));
        let packages = prevailing(weights().map(|(path, ns)| (content::environment_of(path), ns)));
        let common =
            holder(weights(), 0.98).filter(|&it| it != case.top.path || !case.top.is_file());
        (case.folder, case.path) =
            (packages.or(common).map(String::from).or(case.folder.take()), None);
        let evidence = format!(
            "{} loaded {} files of software from {}, with {} calls of {} each.",
            case.subject(),
            count(case.files as f64),
            case.name(),
            count(case.work.calls() as f64),
            duration(case.work.ns() as f64 / 1e9 / case.work.calls().max(1) as f64),
        );
        let (title, advice) = if is_python {
            ("Slow Python imports", FOR_PYTHON)
        } else {
            ("Slow imports of software", ADVICE)
        };
        scene.tell(case, Bar::High, Finding::new(Kind::Imports, evidence, advice).titled(title));
    }
}
