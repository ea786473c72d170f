//! Between values and rows. A column has the name of the field in the value's JSON.

use rusqlite::{
    Connection, Params, params_from_iter,
    types::{Value as Cell, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::Fault;
use crate::{
    counts::Op,
    record::{Flow, Key, Usage},
};

/// Inserts the fields of `value`, after the columns `keys`.
pub fn insert(
    db: &Connection,
    table: &str,
    keys: &[(&str, i64)],
    value: &impl Serialize,
) -> Result<(), Fault> {
    let mut fields: Map<_, _> = serde_json::from_value(serde_json::to_value(value)?)?;
    fields.extend(keys.iter().map(|&(name, key)| (name.into(), key.into())));
    let columns: Vec<_> = fields.keys().map(String::as_str).collect();
    let (columns, holes) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
    let cells = fields.into_iter().map(|(_, field)| match field {
        Value::Null => Cell::Null,
        Value::Bool(flag) => Cell::Integer(flag.into()),
        Value::Number(number) => Cell::Integer(number.as_i64().unwrap_or(i64::MAX)),
        Value::String(text) => Cell::Text(text),
        nested => Cell::Text(nested.to_string()),
    });
    db.prepare_cached(&format!("INSERT INTO {table} ({columns}) VALUES ({holes})"))?
        .execute(params_from_iter(cells))?;
    Ok(())
}

/// Hands each row of a query to `take`.
pub fn each<T: DeserializeOwned>(
    db: &Connection,
    query: &str,
    params: impl Params,
    mut take: impl FnMut(T),
) -> Result<(), Fault> {
    let mut statement = db.prepare_cached(query)?;
    let columns: Vec<_> = (statement.columns())
        .map(|it| (it.name().to_owned(), it.decl_type().unwrap_or_default().to_owned()))
        .collect();
    let mut rows = statement.query(params)?;
    while let Some(row) = rows.next()? {
        let mut fields = Map::new();
        for (at, (name, kind)) in columns.iter().enumerate() {
            let field = match (row.get_ref(at)?, kind.as_str()) {
                (ValueRef::Integer(flag), "BOOLEAN") => Value::Bool(flag != 0),
                (ValueRef::Integer(number), _) => number.into(),
                (ValueRef::Text(json), "JSON TEXT") => serde_json::from_slice(json)?,
                (ValueRef::Text(text), _) => String::from_utf8_lossy(text).into(),
                _ => Value::Null,
            };
            fields.insert(name.clone(), field);
        }
        take(serde_json::from_value(fields.into())?);
    }
    Ok(())
}

pub fn all<T: DeserializeOwned>(
    db: &Connection,
    query: &str,
    params: impl Params,
) -> Result<Vec<T>, Fault> {
    let mut all = Vec::new();
    each(db, query, params, |value| all.push(value))?;
    Ok(all)
}

/// A flow in `points.flows`, in the order of the view's columns.
pub type FlowRow<'a> = (u32, u32, u32, &'a str, u64, u64, u64, u64, u64);

pub fn flow_row(flow: &Flow) -> FlowRow<'static> {
    let Flow { key: Key { workload, phase, mount, op }, calls, errors, bytes, ns, pending_ns } =
        *flow;
    (workload, phase, mount, op.name(), calls, errors, bytes, ns, pending_ns)
}

pub fn flow(row: FlowRow) -> Result<Flow, Fault> {
    let (workload, phase, mount, op, calls, errors, bytes, ns, pending_ns) = row;
    let op = Op::from_name(op).ok_or_else(|| Fault::damaged(format!("no operation {op:?}")))?;
    Ok(Flow { key: Key { workload, phase, mount, op }, calls, errors, bytes, ns, pending_ns })
}

/// A reading in `points.usage`, likewise.
pub type UsageRow = (u32, u32, Figure, Figure, Figure, Figure, Figure, Figure);
type Figure = Option<u64>;

pub fn usage_row(it: &Usage) -> UsageRow {
    let Usage { workload, phase, cpu_ns, io_pressure_ns, memory_bytes, descriptors, .. } = *it;
    (
        workload,
        phase,
        cpu_ns,
        io_pressure_ns,
        memory_bytes,
        it.peak_memory_bytes,
        descriptors,
        it.refault_bytes,
    )
}

pub fn usage(row: UsageRow) -> Usage {
    let (
        workload,
        phase,
        cpu_ns,
        io_pressure_ns,
        memory_bytes,
        peak_memory_bytes,
        descriptors,
        refault_bytes,
    ) = row;
    Usage {
        workload,
        phase,
        cpu_ns,
        io_pressure_ns,
        refault_bytes,
        memory_bytes,
        peak_memory_bytes,
        descriptors,
    }
}
