//! Matches names, such as those of variables, against patterns with `*`.

/// Whether the name fits a pattern in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start).is_some_and(|name| {
        (0..=name.len()).filter_map(|skipped| name.get(skipped..)).any(|end| matches(rest, end))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_matches_any_part_of_a_name() {
        for pattern in ["DB_PASSWORD", "DB_*", "*_PASSWORD", "D*SS*D", "*", "DB_PASSWORD*"] {
            assert!(matches(pattern, "DB_PASSWORD"), "{pattern}");
        }
        for pattern in ["DB", "B_*", "*_PASS", "db_*", "DB_PASS*SWORD"] {
            assert!(!matches(pattern, "DB_PASSWORD"), "{pattern}");
        }
    }
}
