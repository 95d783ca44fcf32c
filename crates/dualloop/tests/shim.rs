//! Tests the process layer against real processes that misbehave.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_host::sys::process::{
    Cancel, Coprocess, Exit, Job, JobStatus, OrphanLock, Spec, capture, run, use_shim_at,
};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// The timeout for every wait. Only a failing test reaches it.
const TIMEOUT: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(200);
const TOOLS: &str = "cat env grep head ls setsid sh sleep touch yes";

const HANG: &str = "touch ready; sleep 600";
const UNTIL_GO: &str = "touch ready; until [ -e go ]; do sleep 0.01; done";
/// A script that leaves processes that hold the output pipe, change session, ignore TERM, drop
/// their environment, stop, and keep forking.
const SPAWN_STUBBORN: &str = r#"
    sleep 600 &
    (setsid sh -c 'trap "" TERM HUP; touch 1; env -i "$(command -v sleep)" 600' &)
    sh -c 'touch 2; kill -STOP $$' &
    setsid sh -c 'trap "" TERM; touch 3; while :; do (setsid sleep 600 &); sleep 0.05; done' &
    until [ -e 1 ] && [ -e 2 ] && [ -e 3 ]; do sleep 0.01; done
"#;

/// A scratch folder with its own `PATH`. Every command runs in its `work` subfolder.
struct World {
    root: Utf8PathBuf,
    scratch: Option<tempfile::TempDir>,
}

impl World {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(scratch.path()).unwrap().canonicalize_utf8().unwrap();
        fs::create_dir(root.join("work")).unwrap();
        fs::create_dir(root.join("bin")).unwrap();
        for tool in TOOLS.split(' ') {
            let mut places = ["/usr/bin", "/bin"].iter().map(|dir| Utf8Path::new(dir).join(tool));
            symlink(places.find(|path| path.exists()).unwrap(), root.join("bin").join(tool))
                .unwrap();
        }
        use_shim_at(env!("CARGO_BIN_EXE_dualloop").into());
        Self { root, scratch: Some(scratch) }
    }

    fn work(&self, name: &str) -> Utf8PathBuf {
        self.root.join("work").join(name)
    }

    fn spec(&self, script: &str) -> Spec {
        let env = [("PATH", self.root.join("bin")), ("HOME", self.root.clone())];
        Spec {
            argv: vec!["sh".into(), "-c".into(), script.into()],
            cwd: self.root.join("work"),
            env: env.map(|(name, path)| (name.into(), path.into())).into(),
            timeout: 2 * TIMEOUT,
            ..Spec::default()
        }
    }

    fn sh(&self, script: &str) -> Command {
        let spec = self.spec(script);
        let mut command = Command::new(self.root.join("bin/sh"));
        command.args(["-c", script]).env_clear().envs(spec.env).current_dir(spec.cwd);
        command
    }

    fn job(&self) -> Job {
        Job::at(self.root.join("job"))
    }

    fn start(&self, spec: &Spec) -> Job {
        self.job().start(spec).unwrap();
        self.job()
    }

    /// Starts `spec` from another process, which ignores some signals and holds [`OrphanLock`].
    fn supervisor(&self, mode: &str, spec: &Spec) -> Child {
        fs::write(self.root.join("spec"), serde_json::to_vec(spec).unwrap()).unwrap();
        self.sh(r#"trap "" HUP INT QUIT; exec "$0" --ignored --exact fake_supervisor 7</dev/null"#)
            .arg(env::current_exe().unwrap())
            .envs([("WORLD", self.root.as_str()), ("HOW", mode)])
            .current_dir(&self.root)
            .process_group(0)
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    }

    fn await_ready(&self) {
        eventually(|| self.work("ready").exists());
    }

    /// Signals the shim of a script that began with `echo $PPID > shim`.
    fn signal_shim(&self, signal: Signal) {
        let pid = fs::read_to_string(self.work("shim")).unwrap().trim().parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    }

    fn orphan_lock_is_held(&self) -> bool {
        fs::File::open(self.root.join("strays")).unwrap().try_lock().is_err()
    }

    fn processes(&self) -> Vec<Pid> {
        let work = self.root.join("work");
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter(|entry| fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd == work))
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.scratch.is_some() {
            self.processes().into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
        }
    }
}

fn eventually(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < TIMEOUT, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

fn exit_of(job: &Job) -> Exit {
    match job.wait(TIMEOUT).unwrap() {
        JobStatus::Ended(outcome) => outcome.exit,
        other => panic!("the job is {other:?}"),
    }
}

fn kill(mut supervisor: Child) {
    kill_process_group(Pid::from_child(&supervisor), Signal::KILL).unwrap();
    supervisor.wait().unwrap();
}

#[test]
#[ignore = "a helper that other tests start, not a test"]
fn fake_supervisor() {
    let Ok(root) = env::var("WORLD") else { return };
    let world = World { root: root.into(), scratch: None };
    use_shim_at(env!("CARGO_BIN_EXE_dualloop").into());
    let spec = serde_json::from_slice(&fs::read(world.root.join("spec")).unwrap()).unwrap();
    let _orphan_lock = OrphanLock::hold(world.root.join("strays"), TIMEOUT).unwrap();
    match env::var("HOW").unwrap().as_str() {
        "job" => _ = exit_of(&world.start(&spec)),
        "run" => _ = run(&spec, &Cancel::default()),
        "interrupted" => {
            // Caught rather than ignored, since a child would inherit the ignoring.
            signal_hook::flag::register(Signal::INT.as_raw(), Default::default()).unwrap();
            fs::write(world.work("ready"), "").unwrap();
            for _ in 0..50 {
                assert_eq!(run(&spec, &Cancel::default()).unwrap().exit, Exit::Code(0));
            }
        }
        other => panic!("no mode is called {other}"),
    }
}

/// Runs the other tests again, the way that macOS ends processes.
#[test]
fn all_of_this_holds_without_a_subreaper() {
    // A search of the process table cannot keep up with that process.
    let left_out = ["without_a_subreaper", "keeps_moving_to_a_new_pid", "a_tool::"];
    let mut tests = Command::new(env::current_exe().unwrap());
    tests.args(left_out.iter().flat_map(|name| ["--skip", name])).env("DUALLOOP_PORTABLE", "1");
    let output = tests.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

mod a_job {
    use super::*;

    #[test]
    fn reports_its_exit_code_and_both_streams() {
        let world = World::new();
        assert!(!world.job().was_started());
        let job = world.start(&world.spec(r"printf 'out\377'; echo err >&2; exit 7"));
        assert!(job.was_started());
        assert_eq!(exit_of(&job), Exit::Code(7));
        assert_eq!((job.stdout(), job.stderr()), ("out\u{fffd}".into(), "err\n".into()));
    }

    #[test]
    fn gets_its_input_folder_and_environment() {
        let world = World::new();
        fs::write(world.work("input"), "in\n").unwrap();
        let mut spec = world.spec(r#"cat; echo "$PWD" >&2; echo "${CARGO_PKG_NAME-unset} $NEW""#);
        spec.stdin = Some(world.work("input"));
        spec.env.insert("NEW".into(), "new".into());
        spec.unset.push("CARGO_PKG_NAME".into());
        spec.merge_output = true;
        let job = world.start(&spec);
        assert_eq!(exit_of(&job), Exit::Code(0));
        assert_eq!(job.stdout(), format!("in\n{}\nunset new\n", spec.cwd));
        assert!(!fs::read_to_string(world.root.join("job/spec.json")).unwrap().contains("VERSION"));
    }

    #[test]
    fn that_cannot_start_says_why() {
        let world = World::new();
        let job = world.start(&Spec { argv: vec!["no-such-agent".into()], ..world.spec("") });
        assert!(matches!(exit_of(&job), Exit::NotStarted(why) if why.contains("`no-such-agent`")));
    }

    #[test]
    fn is_not_started_twice() {
        let world = World::new();
        let job = world.start(&world.spec(HANG));
        assert_eq!(job.start(&world.spec("")).unwrap_err().kind(), ErrorKind::AlreadyExists);
        job.cancel();
        assert_eq!(exit_of(&job), Exit::Cancelled);
        assert_eq!(job.start(&world.spec("")).unwrap_err().kind(), ErrorKind::AlreadyExists);
    }

    #[test]
    fn obeys_a_cancel_sent_the_instant_after_it_starts() {
        let world = World::new();
        let job = world.start(&world.spec(HANG));
        job.cancel();
        job.cancel();
        assert_eq!(exit_of(&job), Exit::Cancelled);
        job.cancel();
        assert_eq!(world.processes(), []);
    }

    #[test]
    fn is_followed_while_it_runs() {
        let world = World::new();
        let job = world.start(&world.spec(&format!("echo one; {UNTIL_GO}; echo two")));
        let mut follower = job.follow();
        eventually(|| job.stdout() == "one\n");
        assert_eq!(follower.read_new(), b"one\n");
        assert_eq!(follower.read_new(), b"");
        assert_eq!(job.wait(SHORT).unwrap(), JobStatus::Running);
        fs::write(world.work("go"), "").unwrap();
        assert_eq!(exit_of(&job), Exit::Code(0));
        assert_eq!(follower.read_new(), b"two\n");
    }

    #[test]
    fn keeps_the_head_and_tail_of_a_flood() {
        let world = World::new();
        let job = world.start(&world.spec("echo first; yes | head -c 50000000; echo last"));
        assert_eq!(exit_of(&job), Exit::Code(0));
        let text = job.stdout();
        let notice = "\n[dualloop: 44040192 bytes of output cut here]\n";
        assert!(
            text.starts_with("first\n") && text.contains(notice) && text.ends_with("y\nlast\n")
        );
        assert_eq!(text.len() - notice.len() + 44_040_192, 50_000_011);
    }

    #[test]
    fn ends_properly_when_its_log_cannot_be_written() {
        let world = World::new();
        fs::create_dir(world.root.join("job")).unwrap();
        symlink("/dev/full", world.root.join("job/stdout.0")).unwrap();
        let job = world.start(&world.spec("yes | head -c 5000000; exit 3"));
        assert_eq!(exit_of(&job), Exit::Code(3));
    }

    #[test]
    fn leaves_no_process_behind_and_no_zombie_shim() {
        let world = World::new();
        let job = world.start(&world.spec(&format!("{SPAWN_STUBBORN} printf $PPID")));
        assert_eq!(exit_of(&job), Exit::Code(0));
        assert_eq!(world.processes(), []);
        assert!(!Utf8Path::new("/proc").join(job.stdout()).exists());
    }

    #[test]
    fn ends_a_build_that_has_its_own_session_and_no_environment() {
        let world = World::new();
        let build = r#"setsid env -i PATH="$PATH" sh -c 'touch ready; sleep 600'; true"#;
        let job = world.start(&world.spec(build));
        world.await_ready();
        job.cancel();
        assert_eq!((exit_of(&job), world.processes()), (Exit::Cancelled, vec![]));
    }

    #[test]
    fn cannot_leave_a_process_that_keeps_moving_to_a_new_pid() {
        let world = World::new();
        let hop = "trap '' TERM; [ -e ready ] && echo; setsid sh hop &";
        fs::write(world.work("hop"), hop).unwrap();
        let job = world.start(&world.spec("sh hop; touch ready"));
        assert_eq!(exit_of(&job), Exit::Code(0));
        assert!(!job.stdout().is_empty());
        assert_eq!(world.processes(), []);
    }

    #[test]
    fn is_asked_to_end_before_it_is_killed_even_when_stopped() {
        let world = World::new();
        let script = "trap 'echo saved; exit' TERM; (sleep 0.1; touch ready) & kill -STOP $$";
        let job = world.start(&world.spec(script));
        world.await_ready();
        job.cancel();
        assert_eq!((exit_of(&job), job.stdout()), (Exit::Cancelled, "saved\n".into()));
    }

    #[test]
    fn that_signals_its_group_spares_the_shim() {
        let world = World::new();
        assert_eq!(exit_of(&world.start(&world.spec("kill -9 0"))), Exit::Signal(9));
    }

    #[test]
    fn stalls_when_idle_whatever_its_files_claim() {
        let world = World::new();
        let spec = world.spec("touch -t 209901010000 future; sleep 600");
        symlink("/", world.work("everything")).unwrap();
        assert_eq!(exit_of(&world.start(&Spec { stall: Some(SHORT), ..spec })), Exit::Stalled);
    }

    #[test]
    fn does_not_stall_while_it_prints_or_changes_files() {
        let world = World::new();
        fs::create_dir(world.work("deep")).unwrap();
        let repeat = |step| format!("for _ in 1 2 3 4 5 6 7 8; do {step}; sleep 0.3; done");
        let spec = world.spec(&format!("{}; {}", repeat("echo"), repeat("echo >> deep/file")));
        let job = world.start(&Spec { stall: Some(Duration::from_secs(2)), ..spec });
        assert_eq!(exit_of(&job), Exit::Code(0));
    }

    #[test]
    fn outlives_its_supervisor_and_is_adopted() {
        let world = World::new();
        let supervisor = world.supervisor("job", &world.spec(&format!("{UNTIL_GO}; exit 5")));
        world.await_ready();
        assert!(world.orphan_lock_is_held());
        kill(supervisor);
        assert!(!world.orphan_lock_is_held());
        assert_eq!(world.job().wait(Duration::ZERO).unwrap(), JobStatus::Running);
        fs::write(world.work("go"), "").unwrap();
        assert_eq!(exit_of(&world.job()), Exit::Code(5));
    }

    #[test]
    fn times_out_with_no_supervisor() {
        let world = World::new();
        let spec = world.spec(&format!("touch ready; {SPAWN_STUBBORN} trap '' TERM; yes"));
        let supervisor = world.supervisor("job", &Spec { timeout: 10 * SHORT, ..spec });
        world.await_ready();
        kill(supervisor);
        eventually(|| world.processes().is_empty());
        assert_eq!(exit_of(&world.job()), Exit::TimedOut);
    }

    #[test]
    fn inherits_no_descriptor_and_no_signal_state() {
        let world = World::new();
        let spec = world.spec("ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status");
        assert!(world.supervisor("job", &spec).wait().unwrap().success());
        let output = world.job().stdout();
        let masks = output.strip_prefix("0\n1\n2\n").unwrap().lines();
        let masks = masks.map(|line| u64::from_str_radix(line.split_once('\t').unwrap().1, 16));
        // The C library keeps the signals from 32 on for itself.
        assert_eq!(masks.map(|mask| mask.unwrap() & 0x7fff_ffff).collect::<Vec<_>>(), [0, 0]);
    }

    #[test]
    fn is_cancelled_by_a_shutdown() {
        for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
            let world = World::new();
            let job = world.start(&world.spec(&format!("echo $PPID > shim; {HANG}")));
            world.await_ready();
            world.signal_shim(signal);
            assert_eq!(exit_of(&job), Exit::Cancelled);
            assert_eq!(world.processes(), []);
        }
    }

    #[test]
    fn whose_shim_was_killed_is_ended_by_its_adopter_and_stays_lost() {
        let (world, bystander) = (World::new(), World::new());
        let other = bystander.start(&bystander.spec(HANG));
        let spec = world.spec(&format!("echo $PPID > shim; {SPAWN_STUBBORN} {HANG}"));
        let supervisor = world.supervisor("job", &spec);
        world.await_ready();
        kill(supervisor);
        world.signal_shim(Signal::KILL);
        assert_eq!(world.job().wait(TIMEOUT).unwrap(), JobStatus::Lost);
        assert_eq!(world.processes(), []);

        assert_eq!(world.job().start(&spec).unwrap_err().kind(), ErrorKind::AlreadyExists);
        other.cancel();
        assert_eq!(exit_of(&other), Exit::Cancelled);
    }

    #[test]
    fn whose_folder_was_deleted_is_lost_and_ended() {
        let world = World::new();
        let job = world.start(&world.spec(HANG));
        world.await_ready();
        fs::remove_dir_all(world.root.join("job")).unwrap();
        assert_eq!(job.wait(TIMEOUT).unwrap(), JobStatus::Lost);
        assert_eq!(world.processes(), []);
    }
}

mod an_attached_command {
    use super::*;

    #[test]
    fn returns_both_streams_in_order_and_leaves_no_process() {
        let world = World::new();
        let spec =
            world.spec(&format!("{{ {SPAWN_STUBBORN} }} 2>&-; echo a; echo b >&2; echo c; exit 4"));
        let finished = run(&spec, &Cancel::default()).unwrap();
        assert_eq!((finished.exit, finished.output), (Exit::Code(4), "a\nb\nc\n".into()));
        assert_eq!(world.processes(), []);
    }

    #[test]
    fn keeps_the_head_and_tail_of_a_flood() {
        let world = World::new();
        let spec = world.spec("echo first; yes | head -c 50000000; echo last");
        let text = run(&spec, &Cancel::default()).unwrap().output;
        assert!(text.starts_with("first\n") && text.ends_with("y\nlast\n"));
        assert!(text.contains(" bytes of output cut") && text.len() < 5_000_000);
    }

    #[test]
    fn times_out() {
        let world = World::new();
        let spec = Spec { timeout: SHORT, ..world.spec(HANG) };
        assert_eq!(run(&spec, &Cancel::default()).unwrap().exit, Exit::TimedOut);
    }

    #[test]
    fn is_cancelled_with_all_that_share_its_cancel_now_or_later() {
        let (worlds, cancel) = ([World::new(), World::new()], Cancel::default());
        let exit = |world: &World, script| run(&world.spec(script), &cancel).unwrap().exit;
        thread::scope(|scope| {
            let runs = worlds.each_ref().map(|world| scope.spawn(|| exit(world, HANG)));
            worlds.iter().for_each(World::await_ready);
            cancel.cancel();
            assert_eq!(runs.map(|run| run.join().unwrap()), [Exit::Cancelled, Exit::Cancelled]);
        });
        assert_eq!(exit(&worlds[0], "touch late"), Exit::Cancelled);
        assert!(!worlds[0].work("late").exists());
    }

    #[test]
    fn ends_with_its_supervisor_before_the_next_one_begins() {
        let world = World::new();
        let spec = world.spec(&format!("ls /proc/self/fd > open; {SPAWN_STUBBORN} {HANG}"));
        let supervisor = world.supervisor("run", &spec);
        world.await_ready();
        kill(supervisor);
        let _orphan_lock = OrphanLock::hold(world.root.join("strays"), TIMEOUT).unwrap();
        assert_eq!(world.processes(), []);
        // The fourth descriptor is the one that `ls` opens for the listing.
        assert_eq!(fs::read_to_string(world.work("open")).unwrap(), "0\n1\n2\n3\n");
    }

    #[test]
    fn whose_shim_was_killed_is_ended_even_without_its_environment() {
        let world = World::new();
        let spec = world.spec(r#"exec env -i PATH="$PATH" sh -c "kill -9 $PPID; sleep 600""#);
        assert_eq!(run(&spec, &Cancel::default()).unwrap().exit, Exit::Signal(9));
        assert_eq!(world.processes(), []);
    }

    #[test]
    fn whose_shim_was_killed_is_ended_where_the_session_has_no_number() {
        let inside = |program: &std::path::Path| {
            let mut unshare = Command::new("unshare");
            unshare.args(["--map-root-user", "--pid", "--fork", "--mount-proc"]).arg(program);
            unshare
        };
        if !inside("true".as_ref()).output().is_ok_and(|probe| probe.status.success()) {
            let notice = b"left out: this machine cannot make a pid namespace\n";
            return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
        }
        let test =
            "an_attached_command::whose_shim_was_killed_is_ended_even_without_its_environment";
        let result = inside(&env::current_exe().unwrap()).args(["--exact", test]).output().unwrap();
        let output = String::from_utf8_lossy(&result.stdout);
        assert!(output.contains("1 passed"), "{output}");
    }

    #[test]
    fn is_not_hit_by_ctrl_c_while_it_starts() {
        let world = World::new();
        let mut supervisor = world.supervisor("interrupted", &world.spec("true"));
        world.await_ready();
        while supervisor.try_wait().unwrap().is_none() {
            _ = kill_process_group(Pid::from_child(&supervisor), Signal::INT);
            thread::sleep(Duration::from_micros(100));
        }
        assert!(supervisor.wait().unwrap().success());
    }
}

mod a_tool {
    use super::*;

    #[test]
    fn is_fed_and_drained_at_once() {
        let (world, input) = (World::new(), vec![b'x'; 3_000_000]);
        let script = "head -c 1000000 /dev/zero >&2; cat; exit 2";
        let output = capture(&mut world.sh(script), &input, None).unwrap();
        assert_eq!((output.status.code(), output.stderr.len()), (Some(2), 1_000_000));
        assert!(output.stdout == input);
    }

    #[test]
    fn is_done_when_it_exits_though_its_daemon_holds_the_pipes() {
        let world = World::new();
        let mut command = world.sh("exec 3<&0; sleep 600 <&3 & echo done");
        let output = capture(&mut command, &[0; 1_000_000], Some(TIMEOUT)).unwrap();
        assert_eq!(output.stdout, b"done\n");
    }

    #[test]
    fn is_ended_with_its_group_when_its_time_is_up() {
        let world = World::new();
        let result = capture(&mut world.sh("trap '' TERM; sleep 600 & wait"), b"", Some(SHORT));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::TimedOut);
        eventually(|| world.processes().is_empty());
    }

    #[test]
    fn holds_the_orphan_lock_but_its_daemon_cannot_block_the_next_supervisor() {
        let world = World::new();
        let path = world.root.join("strays");
        let first = OrphanLock::hold(&path, Duration::ZERO).unwrap();
        let listing = capture(&mut world.sh("ls -l /proc/$$/fd; sleep 600 &"), b"", None).unwrap();
        assert!(String::from_utf8(listing.stdout).unwrap().contains(path.as_str()));
        drop(first);
        assert!(!world.orphan_lock_is_held());

        let _kept = OrphanLock::hold(&path, Duration::ZERO).unwrap();
        let next = OrphanLock::hold(&path, SHORT).unwrap();
        assert!(world.orphan_lock_is_held());
        drop(next);
        assert!(!world.orphan_lock_is_held());
    }

    #[test]
    fn that_lives_long_answers_requests_of_any_size_and_ends_when_dropped() {
        let world = World::new();
        let mut cat = Coprocess::start(&mut world.sh("cat; touch closed")).unwrap();
        let body = vec![b'x'; 1_000_000];
        for request in [b"header\n", body.as_slice(), b"footer\n"] {
            cat.send(request).unwrap();
        }
        assert_eq!(cat.read_line().unwrap(), "header");
        assert!(cat.read_exact(body.len()).unwrap() == body);
        assert_eq!(cat.read_line().unwrap(), "footer");
        drop(cat);
        assert!(world.work("closed").exists());
    }

    #[test]
    fn that_ends_early_has_its_stderr_quoted() {
        let world = World::new();
        let mut tool = Coprocess::start(&mut world.sh("echo ok; echo fatal: no >&2")).unwrap();
        assert_eq!(tool.read_line().unwrap(), "ok");
        assert!(tool.read_line().unwrap_err().to_string().ends_with("ended early: fatal: no"));
        assert!(tool.send(b"more\n").unwrap_err().to_string().ends_with("fatal: no"));
    }
}
