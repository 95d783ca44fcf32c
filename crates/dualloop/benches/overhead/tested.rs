//! Workloads in which the tests are the cost. Workers and tests sleep, so the cores do not matter.

use std::ops::Range;

use crate::Result;
use crate::project::Project;

const THINK: f64 = 4.0;
/// `tests.sh SECONDS [FILE...]` notes its run, takes that long, and reports a test for each file.
const RUNNER: &str = r#"echo >> ~/runs/log; sleep $1; shift
[ $# != 0 ] || set -- tests/*
echo "1..$#"
for file; do if sh $file; then echo "ok - $file"; else echo "not ok - $file"; exit 1; fi; done
"#;

/// The least is the base, four rounds of work and a suite, and the old tests once.
pub fn suite() -> Result<()> {
    let project = with_tests(20, 5, "'sh tests.sh 2'")?;
    let adds_a_test = "echo \"grep -q new $ID.txt\" > tests/new_$ID.sh";
    change(&project, 0..20, (adds_a_test, "[]"), 2.0 + 4.0 * (THINK + 2.0) + 2.0)
}

/// The least is two rounds of work and a check, and all checks once more, 20 at a time.
pub fn own() -> Result<()> {
    let project = with_tests(40, 20, "[]")?;
    change(&project, 0..40, ("", "'sh tests.sh 1 tests/ID.sh'"), 2.0 * (THINK + 1.0) + 2.0)
}

/// The least is the work and one suite, since the run before has seen the base.
pub fn again() -> Result<()> {
    let project = with_tests(2, 5, "'sh tests.sh 2'")?;
    change(&project, 0..1, ("", "[]"), 2.0 + THINK + 2.0)?;
    print!("  and one more: ");
    change(&project, 1..2, ("", "[]"), THINK + 2.0)
}

fn with_tests(modules: usize, slots: usize, checks: &str) -> Result<Project> {
    let project = Project::new(1, 0, "true")?;
    project.write("repo/tests.sh", RUNNER)?;
    for number in 0..modules {
        project.write(&format!("repo/m{number}.txt"), "old\n")?;
        project.write(&format!("repo/tests/m{number}.sh"), &format!("test -s m{number}.txt\n"))?;
    }
    let settings = format!(
        "agent = 'a'\nslots = {slots}\nagents.a.command = 'sh ~/runs/worker'\n\
         sandbox.writable = '~/runs'\nproject.checks = {checks}\n"
    );
    project.write("repo/dualloop.toml", &settings)?;
    project.time("sh", &["-c", "git add -A && git commit -qm tests"])?;
    Ok(project)
}

/// Runs a packet for each module, whose worker does `also` and which has these `checks`.
fn change(
    project: &Project,
    modules: Range<usize>,
    (also, checks): (&str, &str),
    least: f64,
) -> Result<()> {
    let packet = |number| {
        let keys = format!(
            "id = 'ID'\ntask = 'Change'\nfiles = ['ID.txt', 'tests/new_ID.sh']\nchecks = {checks}"
        );
        format!("[[packet]]\n{}\n", keys.replace("ID", &format!("m{number}")))
    };
    project.write("plan.toml", &modules.clone().map(packet).collect::<String>())?;
    project.write(
        "runs/worker",
        &format!("ID=$DUALLOOP_PACKET_ID; sleep {THINK}; echo new >> $ID.txt\n{also}"),
    )?;
    project.write("runs/log", "")?;
    let seconds = project.time(crate::DUALLOOP, &["run", "../plan.toml"])?;
    let runs = project.read("runs/log")?.len() as f64 / modules.len() as f64;
    println!(
        "{runs:.2} runs for each packet, in {seconds:.1} s, {:.2} of the least",
        seconds / least
    );
    Ok(())
}
