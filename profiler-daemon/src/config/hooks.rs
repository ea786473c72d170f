//! The tables `[hooks]`, `[cache]` and `[[probe]]`: what is hooked, and what a site adds.

use std::{fmt, path::PathBuf};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};

use super::values;
use crate::probe::{Group, MAX_SITES, Site, Target};

/// What the LDMS schema `iolens_probe` has room for.
const MAX_NAME_BYTES: usize = 127;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [hooks]")]
pub struct Hooks {
    #[serde(deserialize_with = "values::groups_key")]
    pub disabled: Vec<Group>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [cache]")]
pub struct Cache {
    #[serde(deserialize_with = "values::fstypes_key")]
    pub fstypes: Vec<String>,
}

pub fn sites_key<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<Site>, D::Error> {
    value.deserialize_seq(Sites)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SiteTable {
    #[serde(deserialize_with = "values::symbol_key")]
    function: Option<String>,
    #[serde(deserialize_with = "values::library_key")]
    library: Option<PathBuf>,
    #[serde(deserialize_with = "values::symbol_key")]
    symbol: Option<String>,
    name: Option<String>,
}

impl SiteTable {
    fn into_site(self, earlier: &[Site]) -> Result<Site, String> {
        let (usual_name, target) = match (self.function, self.library, self.symbol) {
            (Some(function), None, None) => (function.clone(), Target::Kernel { function }),
            (None, Some(path), Some(symbol)) => (symbol.clone(), Target::Library { path, symbol }),
            _ => return Err("expected either `function`, or both `library` and `symbol`".into()),
        };
        let name = self.name.unwrap_or(usual_name);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&name.len())
            || name.starts_with('-')
            || !name.chars().all(is_plain)
        {
            return Err(format!(
                "expected a `name` of 1 to {MAX_NAME_BYTES} ASCII letters, digits, `_`, `.`, `:` and, after the first, `-`"
            ));
        }
        if earlier.iter().any(|site| site.name == name) {
            return Err(format!(
                "an earlier probe is called `{name}` too, so this one needs another `name`"
            ));
        }
        if earlier.len() >= MAX_SITES {
            return Err(format!("expected at most {MAX_SITES} probes"));
        }
        Ok(Site { name, target })
    }
}

struct Sites;

impl<'de> Visitor<'de> for Sites {
    type Value = Vec<Site>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("tables in double brackets, [[probe]]")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut tables: A) -> Result<Vec<Site>, A::Error> {
        let mut sites = Vec::new();
        while let Some(site) = tables.next_element_seed(After(&sites))? {
            sites.push(site);
        }
        Ok(sites)
    }
}

/// The table after these. It is checked as it is read, so that an error names that table's line.
struct After<'a>(&'a [Site]);

impl<'de> DeserializeSeed<'de> for After<'_> {
    type Value = Site;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Site, D::Error> {
        value.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for After<'_> {
    type Value = Site;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a table, [[probe]]")
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Site, A::Error> {
        let table = SiteTable::deserialize(MapAccessDeserializer::new(keys))?;
        table.into_site(self.0).map_err(de::Error::custom)
    }
}
