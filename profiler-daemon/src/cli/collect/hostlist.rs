//! Slurm's lists of hosts, such as `nid[001-004,010],login1`.

/// Above the largest machines.
const MOST_HOSTS: usize = 200_000;

#[derive(Clone, Debug)]
pub struct Hosts(pub Vec<String>);

/// Each host once, in the order given. Brackets around a colon are those of an IPv6 address.
pub fn parse(list: &str) -> Result<Hosts, String> {
    let (mut hosts, mut names, mut rest) = (Vec::new(), vec![String::new()], list);
    loop {
        let end = rest.find(['[', ']', ',', ' ', '\n']).unwrap_or(rest.len());
        names.iter_mut().for_each(|name| name.push_str(&rest[..end]));
        let mut after = rest[end..].chars();
        let mark = after.next();
        rest = after.as_str();
        match mark {
            Some('[') => {
                let (inside, tail) = rest.split_once(']').ok_or("a [ is not closed")?;
                let endings = numbers(inside, (MOST_HOSTS - hosts.len()) / names.len())?;
                let longer =
                    |name: &String| Vec::from_iter(endings.iter().map(|it| format!("{name}{it}")));
                (names, rest) = (names.iter().flat_map(longer).collect(), tail);
            }
            Some(']') => return Err("a ] is not opened".into()),
            _ => {
                hosts.extend(names.into_iter().filter(|name| !name.is_empty()));
                names = vec![String::new()];
                if mark.is_none() || hosts.len() > MOST_HOSTS {
                    break;
                }
            }
        }
    }
    match hosts.len() {
        0 => Err("it names no host".into()),
        1..=MOST_HOSTS => {
            let mut seen = std::collections::HashSet::new();
            hosts.retain(|host| seen.insert(host.clone()));
            Ok(Hosts(hosts))
        }
        _ => Err(too_many()),
    }
}

fn too_many() -> String {
    format!("it names over {MOST_HOSTS} hosts")
}

/// A range's numbers are as wide as its first.
fn numbers(ranges: &str, room: usize) -> Result<Vec<String>, String> {
    if ranges.contains(':') {
        return Ok(vec![format!("[{ranges}]")]);
    }
    let mut all = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let number = |text: &str| {
            text.parse::<u64>().ok().filter(|_| text.len() < 20 && !text.starts_with('+'))
        };
        let ends = number(first).zip(number(last)).filter(|(first, last)| first <= last);
        let (from, to) =
            ends.ok_or_else(|| format!("{range:?} is not a number or a rising range"))?;
        if to - from >= (room - all.len()) as u64 {
            return Err(too_many());
        }
        all.extend((from..=to).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn lists_expand_as_slurms_do() {
        for (list, hosts) in [
            ("nid[008-010,12],login1", "nid008 nid009 nid010 nid12 login1"),
            ("r[1-2]n[9-10].ib", "r1n9.ib r1n10.ib r2n9.ib r2n10.ib"),
            ("a,,b a", "a b"),
            ("[::1]:[9001-9002]", "[::1]:9001 [::1]:9002"),
        ] {
            assert_eq!(parse(list).unwrap().0.join(" "), hosts);
        }
    }

    #[test]
    fn a_bad_list_is_refused_with_its_cause() {
        for (list, cause) in [
            ("n[1-2", "not closed"),
            ("n1]", "not opened"),
            ("n[3-1]", "rising"),
            ("n[]", "not a number"),
            (",", "no host"),
            ("n[0-9999999999999999]", "over"),
            ("a[0-999]b[0-999]", "over"),
        ] {
            assert!(parse(list).unwrap_err().contains(cause), "{list}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_range_gives_each_of_its_numbers(first in 0..2000_u32, more in 0..50_u32, width in 1..6_usize) {
            let hosts = parse(&format!("n[{first:0width$}-{}]", first + more)).unwrap().0;
            let numbers = Vec::from_iter(hosts.iter().map(|host| host[1..].parse::<u32>().unwrap()));
            prop_assert_eq!(numbers, Vec::from_iter(first..=first + more));
            prop_assert!(hosts.iter().all(|host| host.len() > width));
        }

        #[test]
        fn no_text_gives_an_empty_name(list in "[n0-2é,:\\[\\] -]{0,12}") {
            prop_assert!(parse(&list).map_or(true, |hosts| hosts.0.iter().all(|host| !host.is_empty())));
        }
    }
}
