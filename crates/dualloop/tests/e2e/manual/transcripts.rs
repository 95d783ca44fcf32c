//! The output that the manual shows matches dualloop's real output.

use super::blocks::{Kind, of_kind};
use super::pages::assert_no_faults;
use crate::harness::{World, packet};
use crate::verifying;

/// Hides what differs from run to run: ids, hashes and times. Small counts stay.
fn masked(line: &str) -> String {
    let varies = |word: &str| {
        let is_id = word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        is_id || (word.starts_with(|c: char| c.is_ascii_digit()) && word.contains([':', 's']))
    };
    line.split(' ').map(|word| if varies(word) { "*" } else { word }).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_line_of_a_transcript_comes_from_the_demo() {
    let world = World::without_repository();
    let output = world.sh("dualloop demo 2>&1");
    let real: Vec<_> = output.lines().map(masked).collect();
    let mut faults = Vec::new();
    for block in of_kind(Kind::Transcript) {
        // Packets run side by side, so the order of the lines varies.
        let unreal = block.text.lines().filter(|line| !real.contains(&masked(line)));
        faults.extend(unreal.map(|line| format!("{}: never printed: {line}", block.place)));
    }
    assert_no_faults(faults);
}

#[test]
fn every_line_of_a_verdict_comes_from_verify() {
    let Some(world) = verifying::project() else { return };
    world.commit("echo \"project.checks = 'python3 -m unittest -v'\" > dualloop.toml");
    world.sh(&format!("{}; {}", verifying::SPOIL, verifying::SKIP));
    let output = format!("$ dualloop verify\n{}", world.dualloop("verify").exits(1).stdout);
    let real: Vec<_> = output.lines().map(masked).collect();
    for block in of_kind(Kind::Verdict) {
        let unreal = block.text.lines().filter(|line| !real.contains(&masked(line)));
        assert_eq!(Vec::from_iter(unreal), [""; 0], "{}, against:\n{output}", block.place);
    }
}

#[test]
fn the_section_of_lessons_is_written_as_shown() {
    for block in of_kind(Kind::Lessons) {
        let world = World::new();
        for line in block.text.lines().filter_map(|line| line.strip_prefix("- ")) {
            let (lesson, _id) = line.split_once(" <!--").unwrap();
            world.dualloop(&format!("lessons add '{lesson}'")).exits(0);
        }
        world.plan([packet("a")]);
        world.run("").exits(0);
        assert_eq!(world.read("dualloop.md"), block.text, "{}", block.place);
    }
}
