//! Measures the overhead of supervision. `cargo bench -- small growth` runs some of the workloads,
//! and `docs/performance.md` has the figures. Linux only.

#![allow(clippy::print_stdout)]

mod project;
mod tested;

use project::{Project, SLOTS};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Workload = fn() -> Result<()>;

const DUALLOOP: &str = env!("CARGO_BIN_EXE_dualloop");
const WORKLOADS: [(&str, Workload); 12] = [
    ("small", || against_the_script(500, 100, 3)),
    ("growth", growth),
    ("busy", busy),
    ("suite", tested::suite),
    ("own", tested::own),
    ("again", tested::again),
    ("long", long),
    ("fed", fed),
    ("idle", idle),
    ("check", check),
    ("sandbox", sandbox),
    ("large", || against_the_script(20_000, 50, 1)),
];

fn main() -> Result<()> {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, workload) in WORKLOADS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            print!("{name}: ");
            workload()?;
        }
    }
    Ok(())
}

fn median(rounds: usize, measure: impl Fn() -> Result<f64>) -> Result<f64> {
    let mut figures = (0..rounds).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    figures.sort_by(f64::total_cmp);
    Ok(figures[rounds / 2])
}

fn against_the_script(files: usize, packets: usize, rounds: usize) -> Result<()> {
    // Alternate between the two, since a file system slows down as files are made and deleted.
    let ratio = median(rounds, || {
        let ours = Project::new(files, packets, "true")?.supervised()?.seconds;
        let theirs = Project::new(files, packets, "true")?.by_hand()?;
        print!("{ours:.1} s against {theirs:.1} s; ");
        Ok(ours / theirs)
    })?;
    println!("{packets} packets on {files} files take {ratio:.2} of the script's time");
    Ok(())
}

fn growth() -> Result<()> {
    let few = Project::new(500, 100, "true")?.supervised()?.seconds;
    let project = Project::new(500, 1_000, "true")?;
    let many = project.supervised()?;
    let status = median(51, || project.time(DUALLOOP, &["status", "--json"]))? * 1_000.0;
    println!(
        "1,000 packets take {:.1} s, {:.1} times as long as 100, in {:.0} MB; status takes {status:.1} ms",
        many.seconds,
        many.seconds / few,
        many.peak_megabytes
    );
    Ok(())
}

fn long() -> Result<()> {
    let time = |packets| Project::new(500, packets, "true")?.supervised().map(|it| it.seconds);
    let (few, many) = (time(300)?, time(3_000)?);
    println!("3,000 packets take {many:.1} s, {:.1} times as long as 300", many / few);
    Ok(())
}

/// Adds tasks one by one to a run that a slow worker keeps going, and waits for each hundred.
fn fed() -> Result<()> {
    let project = Project::new(500, 0, "[ $DUALLOOP_PACKET_ID != slow ] || sleep 3000")?;
    let add = |id: &str| {
        let (file, check) = (format!("--file={id}.txt"), format!("--check=test -s {id}.txt"));
        project.time(DUALLOOP, &["add", "Write", "--id", id, &file, &check])
    };
    let hundred = |round: usize| {
        let ids: Vec<_> = (0..100).map(|n| format!("p{round}-{n}")).collect();
        let adding: f64 = ids.iter().map(|id| add(id)).sum::<Result<_>>()?;
        let wait = "for id; do until [ -e $id.txt ]; do sleep 0.02; done; done";
        let mut args = vec!["120", "sh", "-c", wait, "sh"];
        args.extend(ids.iter().map(String::as_str));
        Ok(adding + project.time("timeout", &args)?)
    };
    let seconds: Result<Vec<f64>> = add("slow").and_then(|_| (0..10).map(hundred).collect());
    project.time(DUALLOOP, &["stop"])?;
    println!("each hundred of 1,000 added tasks takes {:.1?} s", seconds?);
    Ok(())
}

fn busy() -> Result<()> {
    let seconds = Project::new(500, 4 * SLOTS, "sleep 5")?.supervised()?.seconds;
    println!("four rounds of 5 s take {seconds:.2} s, {:.3} of the ideal", seconds / 20.0);
    Ok(())
}

fn idle() -> Result<()> {
    let cpu = |think| {
        Ok::<_, Box<dyn std::error::Error>>(
            Project::new(500, SLOTS, think)?.supervised()?.cpu_seconds,
        )
    };
    let share = (cpu("sleep 30")? - cpu("true")?) / 30.0 * 100.0;
    println!("while {SLOTS} workers think, the supervisor uses {share:.2}% of a core");
    Ok(())
}

fn check() -> Result<()> {
    let project = Project::new(1, 1, "true")?;
    let packet = |n: usize| {
        let files = format!("['src/part{}/**/*_{n}.rs', 'docs/**/page{n}.md']", n % 100);
        format!("[[packet]]\nid = 'p{n}'\ntask = 'Write'\nfiles = {files}\nchecks = 'true'\n")
    };
    project.write("plan.toml", &(0..10_000).map(packet).collect::<String>())?;
    let seconds = median(5, || project.time(DUALLOOP, &["check", "../plan.toml"]))?;
    println!("10,000 packets with two globs each take {seconds:.2} s");
    Ok(())
}

/// Times `doctor --checks`, which runs each check once, with the sandbox and without.
fn sandbox() -> Result<()> {
    const MANY: usize = 201;
    let project = Project::new(1, 1, "true")?;
    for file in [".ssh/id", ".aws/config", ".netrc", ".cache/a", ".cargo/a", ".npm/a", "repo/.env"]
    {
        project.write(file, "")?;
    }
    let added_milliseconds = |checks: usize| {
        let checks = Vec::from_iter((0..checks).map(|n| format!("true {n}")));
        let time = |mode| {
            let settings =
                format!("agent = 'a'\nagents.a.command = 'true'\nsandbox.mode = '{mode}'");
            project
                .write("repo/dualloop.toml", &format!("{settings}\nproject.checks = {checks:?}"))?;
            project.time(DUALLOOP, &["doctor", "--checks"])
        };
        median(11, || Ok((time("required")? - time("off")?) * 1_000.0))
    };
    let (first, all) = (added_milliseconds(1)?, added_milliseconds(MANY)?);
    let later = (all - first) / (MANY - 1) as f64;
    println!(
        "it adds {first:.1} ms to a checkout's first command, and {later:.2} ms to each later one"
    );
    Ok(())
}
