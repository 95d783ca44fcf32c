//! TLS and credentials off loopback, with the commands and server settings from docs/machines.md.

use crate::harness::has_landlock;
use crate::harness::{World, assert_mentions, eventually, packet, skip_test};

const MANUAL: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/machines.md"));
const NETWORK: &str = "ip link set lo up; ip address add 10.0.0.1/32 dev lo";
const SERVER: &str = "--server tls://10.0.0.1:4222";

/// The manual's first code block that has these words.
fn block(words: &str) -> &'static str {
    let block = MANUAL.split("```").skip(1).step_by(2).find(|block| block.contains(words));
    block.unwrap().split_once('\n').unwrap().1
}

/// Runs `test` with the manual's files in the home folder, and a prefix that runs a command on a
/// host of the test's own, whose address is 10.0.0.1.
fn on_a_host(test: impl FnOnce(&World, &str)) {
    let world = World::unconfined();
    if !["nats-server", "openssl", "unshare", "nsenter", "ip"].iter().all(|p| world.link_program(p))
    {
        return;
    }
    if world.spawn(&format!("unshare -rn sh -ec '{NETWORK}'")).wait().code() != Some(0) {
        return skip_test("network namespaces");
    }
    let host =
        world.spawn(&format!("exec unshare -rn sh -ec '{NETWORK}; echo up >&2; exec sleep 1d'"));
    host.await_stderr("up");
    world.sh(&format!("cd\n{}\n{}", block("openssl req"), block("authorization {")));
    test(&world, &format!("exec nsenter -t {} -U -n --preserve-credentials", host.pid()));
}

#[test]
fn the_manual_leads_to_two_secured_nodes_and_no_password_is_shown() {
    on_a_host(|world, there| {
        let server = world.spawn(&format!("cd; {there} {}", block("-c nats.conf")));
        server.await_stderr("Server is ready");
        // As an editor on Windows saves it.
        world.sh(r#"cd; printf '\357\273\277%s\r\n' "$(cat node.secret)" > node.secret"#);
        let _nodes = ["north", "south"].map(|name| {
            let line = block("--credentials").trim();
            let node = world.spawn(&format!("cd; {there} {line} --name {name} --label {name}"));
            node.await_stderr("providing");
            node
        });
        world.settings(block("send_copies"));
        world.plan(["a", "b"].map(|id| packet(id).does([&format!("echo done > {id}.txt")])));
        let run = world.spawn(&format!("{there} dualloop run ../plan.toml"));
        run.wait().exits(0);
        assert_eq!(world.merged().len(), 2);
        for user in ["node", "supervisor"] {
            let password = format!(r#""$(sed 's/.*://' ~/{user}.secret | tr -d '\r')""#);
            let search = format!("grep -rlF {password} .dualloop .git ../output");
            world.spawn(&search).wait().exits(1);
        }
    });
}

#[test]
fn wrong_credentials_and_an_untrusted_certificate_get_nothing() {
    on_a_host(|world, there| {
        let server = world.spawn(&format!("cd; {there} {}", block("-c nats.conf")));
        server.await_stderr("Server is ready");
        world.sh("echo node:guess > ~/wrong.secret");
        for (flags, refusal) in [
            ("--ca ca.pem", "TLS and credentials are required"),
            ("--ca ca.pem --credentials wrong.secret", "refuses these credentials"),
            ("--credentials node.secret", "no secure connection"),
        ] {
            let line = format!("cd; {there} dualloop node --name north {SERVER} {flags}");
            world.spawn(&line).wait().exits(2).says(&[refusal]);
        }
        world.plan([packet("a").does(["echo done > a.txt"])]);
        for (from, to, refusal) in [
            ("supervisor.secret", "wrong.secret", "refuses these credentials"),
            ("credentials =", "# credentials =", "TLS and credentials are required"),
            (":4222", ":4223", "cannot reach"),
        ] {
            world.settings(&block("send_copies").replace(from, to));
            let run = world.spawn(&format!("{there} dualloop run ../plan.toml"));
            run.wait().exits(2).says(&[refusal]);
        }
        assert!(world.dispatches("a").is_empty());
    });
}

#[test]
fn a_nodes_credentials_cannot_send_work() {
    on_a_host(|world, there| {
        let server = world.spawn(&format!("cd; {there} {}", block("-c nats.conf")));
        server.await_stderr("Server is ready");
        let line = block("--credentials").trim();
        let node = world.spawn(&format!("cd; {there} {line} --name north"));
        node.await_stderr("providing");
        world.settings(&block("send_copies").replace("supervisor.secret", "node.secret"));
        world.plan([packet("a")]);
        let run = world.spawn(&format!("{there} dualloop run ../plan.toml"));
        run.wait().exits(1).says(&["does not let these credentials send work"]);
        server.await_stderr("Publish Violation");
        assert!(world.dispatches("a").is_empty());

        world.settings(block("send_copies"));
        world.spawn(&format!("{there} dualloop resume")).wait().exits(0);
    });
}

#[test]
fn a_server_without_tls_is_sent_no_credentials() {
    on_a_host(|world, there| {
        let line =
            format!("cd; {there} nats-server -js -sd store --user u --pass p --trace 2>trace");
        let _server = world.spawn(&line);
        let trace = || std::fs::read_to_string(world.path("../home/trace")).unwrap_or_default();
        eventually("the server", || trace().contains("Server is ready").then_some(()));
        let node = format!("cd; {there} dualloop node --name north --credentials node.secret");
        for flags in ["10.0.0.1", "tls://127.0.0.1", "127.0.0.1 --ca ca.pem"] {
            let refused = world.spawn(&format!("{node} --server {flags}"));
            refused.wait().exits(2).says(&["no secure connection"]);
        }
        assert!(!trace().contains("CONNECT"), "{}", trace());
        world.spawn(&format!("{node} --server 10.0.0.1 --insecure")).wait().exits(2);
        assert_mentions(&trace(), &["CONNECT"]);
    });
}

#[test]
fn a_server_without_tls_or_without_authorization_is_refused_unless_that_is_waived() {
    on_a_host(|world, there| {
        let node = format!("cd; {there} dualloop node --name north --server 10.0.0.1");
        let tls = "--tls --tlscert server.pem --tlskey server.key";
        for (port, flags, refusal) in [(5001, "", "TLS"), (5002, tls, "lets anyone in")] {
            let line = format!("cd; {there} nats-server -js -sd store{port} -p {port} {flags}");
            let server = world.spawn(&line);
            server.await_stderr("Server is ready");
            let secured = format!("{node}:{port} --ca ca.pem --credentials node.secret");
            world.spawn(&secured).wait().exits(2).says(&[refusal, "--insecure"]);
            if flags.is_empty() {
                world.spawn(&format!("{node}:{port} --insecure")).await_stderr("providing");
            }
        }
    });
}

#[test]
fn a_worker_cannot_read_its_nodes_credentials() {
    if !has_landlock() {
        return;
    }
    on_a_host(|world, there| {
        let server = world.spawn(&format!("cd; {there} {}", block("-c nats.conf")));
        server.await_stderr("Server is ready");
        let node = world.spawn(&format!("cd; {there} {}", block("--credentials").trim()));
        node.await_stderr("providing");
        let control = world.path("../control");
        let sandbox = format!("[sandbox]\nmode = 'required'\nwritable = ['{control}']");
        world.settings(&format!("{}\n{sandbox}", block("send_copies")));
        let work = "test -e ~/node.secret && cat ~/ca.pem && ! cat ~/node.secret && touch a.txt";
        world.plan([packet("a").does([work])]);
        world.spawn(&format!("{there} dualloop run ../plan.toml")).wait().exits(0);
        node.await_stderr("started");
    });
}
