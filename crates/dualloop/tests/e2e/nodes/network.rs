//! A server, a supervisor and three nodes, each in a network namespace of its own.

use crate::harness::{Running, State, World, eventually, packet, skip_test};

const SERVER: &str = "10.0.0.1";
const NODES: [&str; 3] = ["north", "south", "west"];
const PACKETS: usize = 200;
/// The packets held for the restart. They outnumber a node's slots, so they span several nodes.
const HELD_FOR_RESTART: [&str; 4] = ["p130", "p131", "p132", "p133"];

/// A network namespace, which a sleeping process keeps. All belong to the switch's user namespace.
struct Namespace(Running);

impl Namespace {
    fn new(world: &World, unshare: &str, setup: &str) -> Self {
        let script = format!("{setup}; echo wired >&2; exec sleep 3600");
        let keeper = world.spawn(&format!("exec {unshare} sh -ec '{script}'"));
        keeper.await_stderr("wired");
        Self(keeper)
    }

    /// Creates the switch. Returns `None` if namespaces are unavailable, to skip the test.
    fn switch(world: &World) -> Option<Self> {
        let programs = ["nats-server", "unshare", "nsenter", "ip"];
        programs.iter().all(|name| world.link_program(name)).then_some(())?;
        let bridge = "ip link add name hub up type bridge";
        let probe = format!("unshare -Urn sh -ec '{bridge}; ip link add type veth'");
        if world.spawn(&probe).wait().code() != Some(0) {
            skip_test("user and network namespaces, with bridges and veth pairs");
            return None;
        }
        Some(Self::new(world, "unshare -Urn", bridge))
    }

    /// A new machine, on the port `name` of this switch.
    fn plug_in(&self, world: &World, name: &str, address: &str) -> Self {
        let cable = format!(
            "ip link add name eth0 type veth peer name {name} netns {}
             ip address add {address}/24 dev eth0; ip link set dev eth0 up",
            self.0.pid()
        );
        let machine = Self::new(world, &self.inside("unshare -n"), &cable);
        self.connect(world, name);
        machine
    }

    fn connect(&self, world: &World, port: &str) {
        world.sh(&self.inside(&format!("ip link set dev {port} master hub up")));
    }

    /// Drops a port's traffic. The link stays up, so neither end is told.
    fn cut_off(&self, world: &World, port: &str) {
        world.sh(&self.inside(&format!("ip link set dev {port} nomaster")));
    }

    fn inside(&self, command: &str) -> String {
        format!("nsenter -t {} -U -n --preserve-credentials {command}", self.0.pid())
    }
}

fn start_server(world: &World, machine: &Namespace) -> Running {
    let line = machine.inside(&format!("nats-server -js -a {SERVER} -sd ../server"));
    let server = world.spawn(&format!("exec {line}"));
    server.await_stderr("Server is ready");
    server
}

fn start_node(world: &World, machine: &Namespace, name: &str) -> Running {
    let line = machine.inside(&format!(
        "dualloop node --server nats://{SERVER}:4222 --insecure --name {name} --slots 3"
    ));
    let node =
        world.spawn(&format!("mkdir ../{name}; cd ../{name}; export HOME=$PWD; exec {line}"));
    node.await_stderr("providing");
    node
}

/// The node of each worker that was started for the packet.
fn nodes_of(world: &World, id: &str) -> Vec<&'static str> {
    let node = |folder: &str| NODES.into_iter().find(|name| folder.contains(&format!("/{name}/")));
    world.dispatches(id).iter().map(|dispatch| node(&dispatch.folder).unwrap()).collect()
}

/// Writes the plan. The first worker of a chosen packet runs until its fault is injected, and then
/// finishes. What a lost worker writes must never land.
fn plan(world: &World, ids: &[String]) {
    world.plan(ids.iter().map(|id| {
        let plain = packet(id).check(&format!("test -s {id}.txt"));
        let work = format!("echo {id} >> {id}.txt");
        let held = |fault: &str, line: &str| {
            format!("announce {id}; await {fault}; echo {line} >> {id}.txt; announce {id}-ended")
        };
        match id.as_str() {
            "p20" => plain.does([&held("killed", "late"), &work]),
            "p70" => plain.after("p20").does([
                &held("cut-off", "late"),
                &format!("announce p70-again; await restarted; {work}"),
            ]),
            _ if HELD_FOR_RESTART.contains(&id.as_str()) => {
                plain.after("gate").does([&held("server-killed", id)])
            }
            "gate" => plain.after("p20").does([&format!("await healed; {work}")]),
            _ => plain,
        }
    }));
}

#[test]
fn two_hundred_packets_land_once_through_a_killed_node_a_partition_and_a_server_restart() {
    let world = World::new();
    let Some(switch) = Namespace::switch(&world) else { return };
    let name = |n| if n == 100 { "gate".to_owned() } else { format!("p{n}") };
    let mut ids: Vec<_> = (0..PACKETS).map(name).collect();
    plan(&world, &ids);
    world.settings(&format!(
        "slots = 0\n[remote]\nserver = 'nats://{SERVER}:4222'\ninsecure = true\nlost_after = '4s'\n"
    ));
    let server_machine = switch.plug_in(&world, "server", SERVER);
    let server = start_server(&world, &server_machine);
    let mut nodes = Vec::new();
    for (name, number) in NODES.into_iter().zip(3..) {
        let machine = switch.plug_in(&world, name, &format!("10.0.0.{number}"));
        nodes.push((name, start_node(&world, &machine, name), machine));
    }
    let laptop = switch.plug_in(&world, "laptop", "10.0.0.2");
    let run = world.spawn(&format!("exec {}", laptop.inside("dualloop run ../plan.toml")));

    world.await_event("p20");
    let killed = nodes_of(&world, "p20")[0];
    nodes.retain(|(name, ..)| *name != killed);
    world.announce("killed");

    world.await_event("p70");
    let cut_off = nodes_of(&world, "p70")[0];
    switch.cut_off(&world, cut_off);
    world.announce("cut-off");
    world.await_event("p70-ended");
    world.await_event("p70-again");
    switch.connect(&world, cut_off);
    world.announce("healed");

    HELD_FOR_RESTART.iter().for_each(|id| world.await_event(id));
    server.kill();
    world.announce("server-killed");
    HELD_FOR_RESTART.iter().for_each(|id| world.await_event(&format!("{id}-ended")));
    let _server = start_server(&world, &server_machine);
    world.announce("restarted");
    world.await_state("p70", State::Done);
    eventually("a late packet's worker", || world.dispatches("p180").pop());
    run.wait().exits(0);

    for (id, lost) in [("p20", killed), ("p70", cut_off)] {
        let nodes = nodes_of(&world, id);
        assert!(nodes.len() == 2 && nodes[1] != lost, "{id} ran on {nodes:?}");
    }
    let survivors = HELD_FOR_RESTART.map(|id| nodes_of(&world, id));
    assert!(survivors.iter().all(|nodes| nodes.len() == 1), "started again: {survivors:?}");
    assert!(survivors.contains(&vec![cut_off]), "{cut_off} never came back: {survivors:?}");
    let mut merged = world.merged();
    merged.sort();
    ids.sort();
    assert_eq!(merged, ids);
    for packet in world.status().packets {
        assert!(packet.attempts == 1 && packet.findings.is_empty(), "{packet:?}");
        assert_eq!(world.read(&format!("{}.txt", packet.id)), format!("{}\n", packet.id));
    }
}
