//! A NATS server on loopback, and nodes that each have a home of their own.

use std::net::TcpStream;

use super::command::Running;
use super::ports::free_port;
use super::{World, eventually};

/// A NATS server, which is killed on drop.
pub struct Server<'w> {
    world: &'w World,
    pub port: u16,
    flags: String,
    process: Option<Running>,
}

impl World {
    /// Starts a server with extra flags. Returns `None` if `nats-server` is missing, to skip the
    /// test.
    #[track_caller]
    pub fn server(&self, flags: &str) -> Option<Server<'_>> {
        self.link_program("nats-server").then_some(())?;
        let mut server =
            Server { world: self, port: free_port(), flags: flags.into(), process: None };
        server.start();
        Some(server)
    }
}

impl Server<'_> {
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Starts the server. Its store is kept from one start to the next.
    pub fn start(&mut self) {
        let (port, flags) = (self.port, &self.flags);
        let line = format!("exec nats-server -js -a 127.0.0.1 -p {port} -sd ../server {flags}");
        self.process = Some(self.world.spawn(&line));
        eventually("the server to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
    }

    /// Kills it, and starts it again.
    pub fn restart(&mut self) {
        self.process = None;
        self.start();
    }

    /// Commits settings that give all work to nodes. `keys` go at the top, and `tables` at the end.
    pub fn use_only_nodes(&self, keys: &str, tables: &str) {
        let remote = format!("[remote]\nserver = '{}'\nlost_after = '4s'", self.url());
        self.world.settings(&format!("slots = 0\n{keys}\n{remote}\n{tables}\n"));
    }

    /// Starts a node whose home is `../NAME`, and waits until it has announced itself.
    #[track_caller]
    pub fn node(&self, name: &str, flags: &str) -> Running {
        let node = self.world.spawn(&format!(
            "mkdir -p ../{name}; cd ../{name}; export HOME=$PWD NODE={name}
             exec dualloop node --server {} --name {name} {flags}",
            self.url()
        ));
        node.await_stderr("providing");
        node
    }
}
