//! Decides which changes invalidate old build output.
//!
//! make and tsc rebuild what has changed. They do not remove what was built from a deleted source,
//! or by a rule that is gone, and package managers seldom remove a package.

use dualloop_core::base::path::RepoPath;
use dualloop_core::base::scope::is_manifest_or_lock;

/// The stems of the files that say how a project is built.
const BUILD_STEMS: &[&str] = &[
    "cmakelists",
    "build",
    "configure",
    "gnumakefile",
    "gulpfile",
    "justfile",
    "makefile",
    "meson",
    "rakefile",
    "tsconfig",
];
const BUILD_EXTENSIONS: &[&str] = &["bash", "cmake", "mk", "ninja", "sh"];
/// Extensions of headers, grammars, schemas and templates. A change to one invalidates the output,
/// because a hand-written build rule seldom lists all of its inputs.
const INCLUDED_EXTENSIONS: &[&str] = &[
    "def", "h", "hh", "hpp", "hxx", "in", "inc", "inl", "j2", "jinja", "l", "ld", "m4", "proto",
    "pxd", "pxi", "tmpl", "tpl", "y",
];

/// What has to be rebuilt from scratch. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outdated {
    Nothing,
    BuildOutput,
    Dependencies,
}

/// What a change to this file invalidates.
pub fn outdated_by(path: &RepoPath, is_deleted: bool) -> Outdated {
    let name = path.file_name().to_lowercase();
    let (stem, extension) = (name.split('.').next(), name.rsplit('.').next());
    if is_manifest_or_lock(path) {
        Outdated::Dependencies
    } else if is_deleted
        || stem.is_some_and(|stem| BUILD_STEMS.contains(&stem) || is_generator(stem))
        || extension
            .is_some_and(|it| BUILD_EXTENSIONS.contains(&it) || INCLUDED_EXTENSIONS.contains(&it))
    {
        Outdated::BuildOutput
    } else {
        Outdated::Nothing
    }
}

fn is_generator(stem: &str) -> bool {
    stem.split(['_', '-']).any(|word| matches!(word, "gen" | "generate" | "generator" | "codegen"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edited_source_keeps_the_old_output_valid() {
        for (path, is_deleted, outdated) in [
            ("src/util.c", false, Outdated::Nothing),
            ("src/util.c", true, Outdated::BuildOutput),
            ("src/util.h", false, Outdated::BuildOutput),
            ("tools/gen_table.py", false, Outdated::BuildOutput),
            ("lib/Makefile", false, Outdated::BuildOutput),
            ("tsconfig.build.json", false, Outdated::BuildOutput),
            ("scripts/generate.sh", false, Outdated::BuildOutput),
            ("requirements.txt", false, Outdated::Dependencies),
        ] {
            assert_eq!(outdated_by(&RepoPath::from_git(path), is_deleted), outdated, "{path}");
        }
    }
}
