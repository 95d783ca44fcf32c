//! Warnings about plans that are valid, but probably not what was meant.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::ownership::Ownership;
use super::{Packet, Plan};
use crate::base::scope::Scope;
use crate::text::{code, list_some, pattern};

/// The fewest packets that make a shared path a bottleneck. Two are not worth a warning.
const MIN_BOTTLENECK_PACKETS: usize = 3;

impl Plan {
    pub fn warnings(&self, project_checks: &[String], shared: &Scope) -> Vec<String> {
        let warnings = [self.unverified(project_checks), self.bottleneck(shared)];
        warnings.into_iter().flatten().collect()
    }

    fn unverified(&self, project_checks: &[String]) -> Option<String> {
        if project_checks.iter().any(|check| could_fail(check)) {
            return None;
        }
        let is_unverified = |packet: &&Packet| {
            let hidden = packet.hidden_checks.iter().filter_map(|n| self.hidden_checks.get(n));
            !packet.checks.iter().chain(hidden).any(|check| could_fail(check))
        };
        let ids = list_some(self.packets.iter().filter(is_unverified).map(|p| &p.id), 10);
        (!ids.is_empty()).then(|| {
            format!(
                "no check will verify {ids}. Give the packet `checks` that could fail, or set them \
                 under [project] in dualloop.toml."
            )
        })
    }

    /// Warns of a path that most packets list, and without which there would be fewer waves.
    fn bottleneck(&self, shared: &Scope) -> Option<String> {
        let packets: Vec<_> = self.packets.iter().filter(|packet| !packet.sweep).collect();
        let mut owners = BTreeMap::<_, usize>::new();
        let listed = packets.iter().flat_map(|packet| packet.files.patterns());
        for listed in listed.filter(|listed| !shared.covers(listed)) {
            *owners.entry(listed.as_str()).or_default() += 1;
        }
        let (path, sharing) = owners.into_iter().max_by_key(|&(_, sharing)| sharing)?;
        if sharing < MIN_BOTTLENECK_PACKETS || sharing * 2 <= packets.len() {
            return None;
        }
        let without_it = |packet: &&Packet| {
            let others = packet.files.patterns().iter().filter(|listed| listed.as_str() != path);
            Packet { files: Scope::new(others.cloned().collect()), ..(*packet).clone() }
        };
        let freed: Vec<_> = packets.iter().map(without_it).collect();
        let waves = |packets: &[&Packet]| Ownership::new(packets, shared).waves().len();
        let advice = match path {
            "**" => "Name the files that each changes, or let `dualloop plan --from` find them.",
            _ => "Give it to one packet, or name narrower files.",
        };
        (waves(&freed.iter().collect::<Vec<_>>()) < waves(&packets)).then(|| {
            format!(
                "{sharing} of {} packets own {}, so they run one at a time. {advice}",
                packets.len(),
                code(path)
            )
        })
    }
}

/// Whether a check's command could fail. It follows the exit status through `;`, `&&`, `||` and
/// `|`, and assumes that anything it does not recognise could fail.
fn could_fail(check: &str) -> bool {
    static QUOTED_OR_COMMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)\\.|'[^']*'|"(\\.|[^"\\])*"|(^|[ \t\n])#[^\n]*"#));
    static EXITS_EARLY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(exec|set|trap)\b|\bexit\b\s*([^0\s]|$)"));
    static ALWAYS_PASSES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^\s*((/usr)?/bin/)?(true|:|echo|printf|pwd|sleep|exit\s+0)(\s|$)")
    });
    let script = QUOTED_OR_COMMENT.replace_all(check, " ");
    let last = script.split([';', '\n']).rfind(|list| !list.trim().is_empty());
    let always_passes =
        |pipeline: &str| ALWAYS_PASSES.is_match(pipeline.rsplit('|').next().unwrap_or(""));
    let mut passes = true;
    for (position, chain) in last.unwrap_or("true").split("||").enumerate() {
        let mut pipelines = chain.split("&&").map(always_passes);
        let first_passes = pipelines.next() == Some(true) || (position > 0 && passes);
        passes = first_passes && pipelines.all(|passes| passes);
    }
    // A command list that spans lines is not analysed.
    let is_continued = script.lines().any(|line| line.trim_end().ends_with("&&"));
    !passes || is_continued || EXITS_EARLY.is_match(&script)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_that_always_passes_is_told_from_one_that_could_fail() {
        let always = [
            "true",
            "echo 'a && false'",
            "pytest || true",
            "make && pytest 2>&1 || exit 0",
            "pytest; echo done\n",
            "pytest || echo failed # for now",
            "true || false",
            "# pytest",
        ];
        let sometimes = [
            "pytest",
            "echo x | grep y",
            "pytest && echo ok",
            "pytest &&\n echo ok",
            "make || true && pytest",
            "pytest || exit 1; echo ok",
            "set -e; pytest; echo ok",
            "sh -c 'x || true'x",
            "truex",
        ];
        assert_eq!(always.iter().find(|check| could_fail(check)), None);
        assert_eq!(sometimes.iter().find(|check| !could_fail(check)), None);
    }

    fn warnings(keys: [&str; 3], project_check: &str) -> String {
        let packet = |(id, keys)| format!("[[packet]]\nid = '{id}'\ntask = 'Do'\n{keys}\n");
        let text: String = ["a", "b", "c"].into_iter().zip(keys).map(packet).collect();
        Plan::parse("plan.toml", &text)
            .unwrap()
            .value
            .warnings(&[project_check.into()], &Scope::default())
            .join("\n")
    }

    #[test]
    fn hidden_checks_and_the_projects_count_as_checks() {
        let keys =
            ["files = 'a'", "files = 'b'\nchecks = 'true'", "files = 'c'\nhidden_checks = 'make'"];
        assert!(warnings(keys, "true").starts_with("no check will verify a, b."));
        assert_eq!(warnings(keys, "make"), "");
    }

    #[test]
    fn a_shared_file_is_blamed_only_if_it_is_what_makes_the_plan_serial() {
        let shared = ["files = ['a', 'all']", "files = ['b', 'all']", "files = 'all'"];
        assert!(warnings(shared, "make").starts_with("3 of 3 packets own `all`"));
        let chained = ["files = 'all'", "files = 'all'\nafter = 'a'", "files = 'all'\nafter = 'b'"];
        assert_eq!(warnings(chained, "make"), "");
        assert!(warnings(["files = '**'"; 3], "make").contains("`dualloop plan --from`"));
    }
}
