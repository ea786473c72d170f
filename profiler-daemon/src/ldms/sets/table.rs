//! A schema of fixed shape, as a list of metrics that each know where in a `T` their value is.

use profiler_records::{
    counts::{BUCKETS, Histogram},
    names::Workload,
};

use super::{settings::Settings, text};
use crate::ldms::image::{Field, Place, Room, Schema, Shape};

pub struct Table<T> {
    pub schema: Schema,
    fills: Vec<Box<Fill<T>>>,
}

impl<T> Table<T> {
    pub fn new(name: &'static str, rows: Vec<Row<T>>) -> Self {
        let (fields, fills) = rows.into_iter().map(|row| (row.field, row.fill)).unzip();
        Self { schema: Schema::new(name, fields), fills }
    }

    pub fn fill(&self, index: usize, room: Room, settings: &Settings, source: &T) {
        (self.fills[index])(room, settings, source);
    }
}

type Fill<T> = dyn Fn(Room, &Settings, &T) + Send + Sync;

/// A metric, and where its value comes from.
pub struct Row<T> {
    field: Field,
    fill: Box<Fill<T>>,
}

impl<T> Row<T> {
    fn new(
        name: &str,
        place: Place,
        shape: Shape,
        fill: impl Fn(Room, &Settings, &T) + Send + Sync + 'static,
    ) -> Self {
        Self { field: Field { name: name.into(), place, shape }, fill: Box::new(fill) }
    }
}

/// The ids and names with which every set of a workload begins.
pub fn workload<T: 'static>(get: fn(&T) -> &Workload) -> Vec<Row<T>> {
    vec![
        Row::new("component_id", Place::Meta, Shape::U64, |room, settings, _| {
            room.numbers(&[settings.component_id]);
        }),
        number("job_id", move |it| numeric(&get(it).job_id)),
        number("app_id", |_| None),
        constant("job_key", 64, move |it| &get(it).job_id),
        constant("step", 32, move |it| &get(it).step),
        constant("cgroup", 512, move |it| &get(it).cgroup),
        constant("container", 128, move |it| &get(it).container),
        constant("image", 256, move |it| &get(it).image),
    ]
}

fn numeric(id: &str) -> Option<u64> {
    id.parse().ok().filter(|_| !id.starts_with('+'))
}

/// Zero where `get` finds nothing.
pub fn number<T>(name: &str, get: impl Fn(&T) -> Option<u64> + Send + Sync + 'static) -> Row<T> {
    Row::new(name, Place::Data, Shape::U64, move |room, _, it| room.numbers(get(it).as_slice()))
}

pub fn histogram<T: 'static>(name: &str, get: fn(&T) -> Option<&Histogram>) -> Row<T> {
    Row::new(name, Place::Data, Shape::U64Array(BUCKETS), move |room, _, it| {
        room.numbers(get(it).unwrap_or(&[0; BUCKETS]));
    })
}

pub fn constant<T>(
    name: &str,
    size: usize,
    get: impl Fn(&T) -> &str + Send + Sync + 'static,
) -> Row<T> {
    Row::new(name, Place::Meta, Shape::Text(size), move |room, _, it| {
        room.text(&text::inert(get(it), size - 1));
    })
}
