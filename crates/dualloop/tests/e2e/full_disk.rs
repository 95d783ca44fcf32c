//! A disk that fills up: a small tmpfs, in a mount namespace of the test's own.

use std::io::{Write, stderr};

use crate::harness::{Packet, World, assert_mentions, packet};

/// Fills the disk the first time that it is called, and then fails as a tool would.
const FILL: &str = "[ -e $CONTROL/events/filled ] || \
                    { announce filled; cat /dev/zero > $CONTROL/../disk/filler; }";

const STATE: &str = "export XDG_STATE_HOME=$disk";
const REPOSITORY: &str = "cp -a . $disk/repo; cd $disk/repo";

/// Runs until the disk is full, frees space and resumes, for each choice of what is on that disk.
fn assert_recovers(places: &[&[&str]], prepare: &str, packets: &[Packet]) {
    for place in places {
        let world = World::unconfined();
        if !(world.link_program("unshare") && world.link_program("mount")) {
            return;
        }
        let mount = "disk=$CONTROL/../disk; mkdir -p $disk; mount -t tmpfs -o size=8m none $disk";
        if world.spawn(&format!("unshare -rm sh -ec '{mount}'")).wait().code() != Some(0) {
            return stderr().write_all(b"left out: a test that must mount a tmpfs\n").unwrap();
        }
        world.commit(&format!("echo 'attempts = 1' > dualloop.toml\n{prepare}"));
        world.plan(packets.to_vec());
        let scenario = format!(
            "{mount}; {}
             dualloop run $CONTROL/../plan.toml > $CONTROL/said 2>&1 || echo exit $? >> $CONTROL/said
             ! grep -qs '[_]_shim.'$disk /proc/*/cmdline
             rm -f $disk/filler; announce room
             dualloop resume
             [ ! -e $disk/repo ] || {{ rm -rf $CONTROL/../repo; cp -a $disk/repo $CONTROL/..; }}",
            place.join("\n")
        );
        world.write("../story", scenario);
        world.sh("unshare -rm sh -e ../story");

        let said = world.read("../control/said");
        assert_mentions(&said, &["/disk/", "is full", "dualloop resume", "exit 1"]);
        assert_eq!(world.merged().len(), packets.len());
        assert_eq!(world.sh("git status --porcelain; cat a.txt"), "a");
        for packet in world.status().packets {
            assert_eq!((packet.attempts, packet.verdicts()), (1, vec![]), "{said}");
        }
    }
}

const ANYWHERE: &[&[&str]] = &[&[STATE], &[REPOSITORY], &[STATE, REPOSITORY]];

#[test]
fn a_worker_that_fails_for_lack_of_space_is_not_blamed() {
    let worker = packet("a").does([&format!("echo a > a.txt; {FILL}"), "test -s a.txt"]);
    assert_recovers(&[&[STATE], &[STATE, REPOSITORY]], "", &[worker]);
}

#[test]
fn a_worker_that_frees_the_space_before_it_fails_is_not_blamed() {
    let tidy = "head -c 20000000 /dev/zero > big || { rm big; false; }";
    assert_recovers(&[&[STATE]], "", &[packet("a").does([tidy, "echo a > a.txt"])]);
}

#[test]
fn a_worker_that_overlooks_its_failed_write_is_not_blamed() {
    let careless = format!("set +e; {FILL}; echo a > a.txt; true");
    assert_recovers(&[&[STATE]], "", &[packet("a").check("test -s a.txt").does([&careless])]);
}

#[test]
fn finished_work_is_kept_when_git_and_the_journal_have_no_room_for_it() {
    let worker = format!("echo a > a.txt; set +e; {FILL}; true");
    assert_recovers(ANYWHERE, "", &[packet("a").does([&worker, "exit 1"])]);
}

#[test]
fn a_worker_that_waits_for_room_is_ended() {
    let worker = format!("set +e; {FILL}; await room; echo a > a.txt");
    assert_recovers(ANYWHERE, "", &[packet("a").does([&worker])]);
}

#[test]
fn a_check_that_fails_for_lack_of_space_gives_no_verdict() {
    assert_recovers(ANYWHERE, "", &[packet("a").check(FILL)]);
    assert_recovers(
        &[&[STATE]],
        "",
        &[packet("a").check(&format!("[ $DUALLOOP_SLOT != 0 ] || {FILL}"))],
    );
}

#[test]
fn a_merge_that_runs_out_of_space_is_finished_later() {
    let filter = format!(
        "echo 'z.txt filter=fill' > .gitattributes
         git config filter.fill.smudge '[ ! -d .git/dualloop ] || {FILL}; cat'"
    );
    assert_recovers(&[&[REPOSITORY]], &filter, &[packet("a"), packet("z")]);
}
