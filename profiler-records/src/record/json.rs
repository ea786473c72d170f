//! How the parts of a record that serde cannot derive appear in JSON.

/// An operation goes by its name.
pub mod op {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::counts::Op;

    pub fn serialize<S: Serializer>(op: &Op, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(op.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Op, D::Error> {
        let name = String::deserialize(from)?;
        Op::from_name(&name).ok_or_else(|| D::Error::custom(format!("no operation {name:?}")))
    }
}

/// The totals are a list.
pub mod totals {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::{
        counts::{Counts, OpCounters},
        record::Key,
    };

    #[derive(Serialize, Deserialize)]
    pub struct Total {
        #[serde(flatten)]
        pub key: Key,
        #[serde(flatten)]
        pub counts: Counts,
    }

    pub fn gather(list: Vec<Total>) -> BTreeMap<Key, OpCounters> {
        list.into_iter().map(|total| (total.key, total.counts.counters())).collect()
    }

    pub fn serialize<S: Serializer>(
        totals: &BTreeMap<Key, OpCounters>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        let total = |(&key, counters)| Total { key, counts: Counts::new(key.op, counters) };
        out.collect_seq(totals.iter().map(total))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<BTreeMap<Key, OpCounters>, D::Error> {
        Vec::deserialize(from).map(gather)
    }
}
