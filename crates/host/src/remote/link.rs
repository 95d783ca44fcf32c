//! The connection to the server, and the queue, keys and subjects that we keep there.
//!
//! Callers are plain threads. Each call here is one try, which ends within a few seconds.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::object_store::{self, ObjectStore};
use async_nats::jetstream::stream::{self, RetentionPolicy};
use async_nats::jetstream::{self, AckKind, Context, kv};
use async_nats::{Client, Subscriber};
use camino::Utf8Path;
use dualloop_core::base::node::NodeName;
use dualloop_core::config::{Remote, Server};
use futures_util::{StreamExt, TryStreamExt};
use tokio::runtime::Runtime;

use super::access;
use super::wire::{Address, Announcement};
use crate::sys::error::{Doing, Error, Result};

const ORDERS: &str = "dualloop-orders";
const ORDERS_PREFIX: &str = "dualloop.orders.";
const NEWS_PREFIX: &str = "dualloop.news.";
const OBJECTS: &str = "dualloop-objects";

/// How long orders, answers and bundles are kept.
const EXPIRY: Duration = Duration::from_hours(7 * 24);
/// How long the server remembers a node that says nothing.
const PRESENCE: Duration = Duration::from_secs(10);
/// An order whose node has not vouched for it for so long is delivered again.
pub(super) const ACK_WAIT: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(5);
/// A key's change is announced at once. Reading it this often makes up for a missed announcement.
const READ_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) enum Bucket {
    Nodes,
    Answers,
    Cancellations,
}

impl Bucket {
    fn name(self) -> &'static str {
        match self {
            Self::Nodes => "dualloop-nodes",
            Self::Answers => "dualloop-answers",
            Self::Cancellations => "dualloop-cancellations",
        }
    }

    fn subject(self, key: &str) -> String {
        format!("$KV.{}.{key}", self.name())
    }

    /// By way of its stream, since the client's own way fails on NATS 2.9.
    async fn open(self, context: &Context) -> Result<kv::Store, async_nats::Error> {
        let config = stream::Config {
            name: format!("KV_{}", self.name()),
            subjects: vec![self.subject(">")],
            max_messages_per_subject: 1,
            max_age: if matches!(self, Self::Nodes) { PRESENCE } else { EXPIRY },
            allow_rollup: true,
            ..stream::Config::default()
        };
        context.get_or_create_stream(config).await?;
        Ok(context.get_key_value(self.name()).await?)
    }
}

struct Stores {
    orders: stream::Stream,
    buckets: [kv::Store; 3],
    objects: ObjectStore,
}

impl Stores {
    /// Whoever comes first makes them.
    async fn open(context: &Context) -> Result<Self, async_nats::Error> {
        let orders = stream::Config {
            name: ORDERS.into(),
            subjects: vec![format!("{ORDERS_PREFIX}>")],
            retention: RetentionPolicy::WorkQueue,
            max_age: EXPIRY,
            ..stream::Config::default()
        };
        let objects = match context.get_object_store(OBJECTS).await {
            Ok(objects) => objects,
            Err(_) => {
                let (bucket, max_age) = (OBJECTS.into(), EXPIRY);
                let config = object_store::Config { bucket, max_age, ..Default::default() };
                context.create_object_store(config).await?
            }
        };
        let buckets = [
            Bucket::Nodes.open(context).await?,
            Bucket::Answers.open(context).await?,
            Bucket::Cancellations.open(context).await?,
        ];
        Ok(Self { orders: context.get_or_create_stream(orders).await?, buckets, objects })
    }
}

pub(super) struct Link {
    pub(super) server: Server,
    client: Client,
    context: Context,
    stores: Stores,
    /// The server has said that our credentials may not publish an order.
    may_not_order: Arc<AtomicBool>,
    /// Last, so that it outlives what runs on it.
    runtime: Runtime,
}

impl Link {
    pub(super) fn connect(remote: &Remote, root: &Utf8Path) -> Result<Self> {
        let server = remote.server.clone().ok_or_else(|| {
            Error::Environment("no server is named. Pass `--server nats://HOST:4222`.".into())
        })?;
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().doing("start", "a thread")?;
        let may_not_order = Arc::<AtomicBool>::default();
        let denied = Arc::clone(&may_not_order);
        let on_error = move |error: &str| {
            denied.fetch_or(error.contains(ORDERS_PREFIX), Ordering::Relaxed);
        };
        let (client, context, stores) = runtime.block_on(async {
            let client = access::connect(&server, remote, root, on_error).await?;
            let context = jetstream::ContextBuilder::new().timeout(PATIENCE).build(client.clone());
            // Two that make them at the same instant can get in each other's way.
            let stores = match Stores::open(&context).await {
                Err(_) => Stores::open(&context).await,
                opened => opened,
            };
            let stores = stores.map_err(|error| {
                Error::Server(format!(
                    "cannot use JetStream at {server}: {error}. See the server's log: these \
                     credentials may lack a permission."
                ))
            })?;
            Ok::<_, Error>((client, context, stores))
        })?;
        Ok(Self { server, client, context, stores, may_not_order, runtime })
    }

    /// Waits for a step that takes a moment if the server is there.
    pub(super) fn step<T, E: Display>(
        &self,
        step: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T> {
        self.at_length(async { tokio::time::timeout(PATIENCE, step).await })?
            .map_err(|error| self.failure(error))
    }

    /// Waits for work that has time limits of its own.
    pub(super) fn at_length<T, E: Display>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        if !self.is_connected() {
            return Err(self.failure("there is no connection"));
        }
        self.runtime.block_on(work).map_err(|error| self.failure(error))
    }

    fn is_connected(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }

    fn failure(&self, cause: impl Display) -> Error {
        Error::Server(format!("The NATS server at {} fails: {cause}.", self.server))
    }

    /// For a server that has come back without its store.
    pub(super) fn restore(&self) {
        _ = self.step(Stores::open(&self.context));
    }

    pub(super) fn objects(&self) -> &ObjectStore {
        &self.stores.objects
    }

    fn store(&self, bucket: Bucket) -> &kv::Store {
        &self.stores.buckets[bucket as usize]
    }

    pub(super) fn put(&self, bucket: Bucket, key: impl Display, value: Vec<u8>) -> Result<()> {
        self.step(self.store(bucket).put(key.to_string(), value.into())).map(drop)
    }

    pub(super) fn get(&self, bucket: Bucket, key: impl Display) -> Result<Option<Vec<u8>>> {
        Ok(self.step(self.store(bucket).get(key.to_string()))?.map(Vec::from))
    }

    pub(super) fn delete(&self, bucket: Bucket, key: impl Display) -> Result<()> {
        self.step(self.store(bucket).delete(key.to_string()))
    }

    /// What cannot be read is not a node's.
    pub(super) fn announcements(&self) -> Result<Vec<Announcement>> {
        // A listing of keys can wait in vain for one that was replaced meanwhile, as these all are.
        let prefix = Bucket::Nodes.subject("");
        let listing = self.store(Bucket::Nodes).stream.info_with_subjects(format!("{prefix}>"));
        let subjects = self.step(self.step(listing)?.try_collect::<BTreeMap<_, _>>())?;
        let mut announcements = Vec::new();
        for name in subjects.keys().filter_map(|subject| subject.strip_prefix(&prefix)) {
            announcements.extend(self.get(Bucket::Nodes, name)?.and_then(|v| announced(name, &v)));
        }
        Ok(announcements)
    }

    /// Hears of every change to the keys that match, while we are connected.
    pub(super) fn overhear(&self, bucket: Bucket, keys: impl Display) -> Result<Listener<'_>> {
        self.listen(bucket.subject(&keys.to_string()))
    }

    pub(super) fn await_key(&self, bucket: Bucket, key: &Address) -> Result<Awaited<'_>> {
        let listener = self.overhear(bucket, key)?;
        Ok(Awaited { listener, bucket, key: key.clone(), read: None })
    }

    pub(super) fn tell_news(&self, of: &Address, news: Vec<u8>) {
        _ = self.step(self.client.publish(format!("{NEWS_PREFIX}{of}"), news.into()));
    }

    pub(super) fn hear_news(&self, of: &Address) -> Result<Listener<'_>> {
        self.listen(format!("{NEWS_PREFIX}{of}"))
    }

    /// The client subscribes again by itself whenever it has connected.
    fn listen(&self, subject: String) -> Result<Listener<'_>> {
        let subscribe =
            async { tokio::time::timeout(PATIENCE, self.client.subscribe(subject)).await };
        let subscriber = self.runtime.block_on(subscribe).map_err(|error| self.failure(error))?;
        Ok(Listener { link: self, subscriber: subscriber.map_err(|error| self.failure(error))? })
    }

    /// The server drops a repeat that comes soon, and the node any later one.
    pub(super) fn enqueue(&self, address: &Address, order: Vec<u8>) -> Result<()> {
        let message = PublishMessage::build().payload(order.into()).message_id(address.to_string());
        let subject = format!("{ORDERS_PREFIX}{address}");
        match self.step(self.step(self.context.send_publish(subject, message))?) {
            Err(_) if self.may_not_order.load(Ordering::Relaxed) => {
                Err(Error::Environment(format!(
                    "{} does not let these credentials send work. They may be a node's: name a \
                 supervisor's as `credentials` under `[remote]`.",
                    self.server
                )))
            }
            sent => sent.map(drop),
        }
    }

    pub(super) fn queue_of(&self, node: &NodeName) -> Result<Queue<'_>> {
        let config = pull::Config {
            durable_name: Some(node.to_string()),
            filter_subject: format!("{ORDERS_PREFIX}{node}.>"),
            ack_wait: ACK_WAIT,
            inactive_threshold: EXPIRY,
            ..pull::Config::default()
        };
        let name = node.to_string();
        let consumer = self.step(self.stores.orders.get_or_create_consumer(&name, config))?;
        Ok(Queue { link: self, consumer })
    }
}

/// A node speaks only for the name under which it may write.
pub(super) fn announced(key: &str, value: &[u8]) -> Option<Announcement> {
    serde_json::from_slice(value).ok().filter(|a: &Announcement| a.node.name.to_string() == key)
}

pub(super) struct Listener<'a> {
    link: &'a Link,
    subscriber: Subscriber,
}

impl Listener<'_> {
    /// The last word of the next message's subject, and its content.
    pub(super) fn next(&mut self, patience: Duration) -> Option<(String, Vec<u8>)> {
        let next = async { tokio::time::timeout(patience, self.subscriber.next()).await };
        let message = self.link.runtime.block_on(next).ok()??;
        Some((message.subject.rsplit('.').next()?.to_owned(), message.payload.into()))
    }

    /// The same, if one is there already.
    pub(super) fn waiting(&mut self) -> Option<(String, Vec<u8>)> {
        let message = futures_util::FutureExt::now_or_never(self.subscriber.next())??;
        Some((message.subject.rsplit('.').next()?.to_owned(), message.payload.into()))
    }
}

/// A key that someone else is going to set.
pub(super) struct Awaited<'a> {
    listener: Listener<'a>,
    bucket: Bucket,
    key: Address,
    read: Option<Instant>,
}

impl Awaited<'_> {
    /// Its value, if it has one by then.
    pub(super) fn wait(&mut self, patience: Duration) -> Option<Vec<u8>> {
        if self.read.is_none_or(|read| read.elapsed() >= READ_INTERVAL) {
            let stored = self.listener.link.get(self.bucket, &self.key);
            self.read = Some(Instant::now());
            if let Ok(Some(value)) = stored {
                return Some(value);
            }
        }
        self.listener.next(patience).map(|(_, value)| value)
    }
}

/// One node's orders.
pub(super) struct Queue<'a> {
    link: &'a Link,
    consumer: PullConsumer,
}

impl<'a> Queue<'a> {
    /// Hands over the orders that come within `period`, each as it comes.
    pub(super) fn receive(
        &self,
        period: Duration,
        mut take: impl FnMut(Received<'a>),
    ) -> Result<()> {
        const MOST: usize = 256;
        let link = self.link;
        let batch = self.consumer.batch().max_messages(MOST).expires(period);
        let mut batch = link.step(batch.messages())?;
        while let Some(message) = link.step(batch.try_next())? {
            let address = message.subject.strip_prefix(ORDERS_PREFIX).and_then(Address::parse);
            match address {
                Some(address) => take(Received { link, address, message }),
                None => link.step(message.ack())?,
            }
        }
        Ok(())
    }
}

/// An order that stays in the queue until it is settled.
pub(super) struct Received<'a> {
    link: &'a Link,
    pub(super) address: Address,
    message: jetstream::Message,
}

impl Received<'_> {
    pub(super) fn content(&self) -> &[u8] {
        &self.message.payload
    }

    /// Keeps it from being delivered again for [`ACK_WAIT`].
    pub(super) fn vouch(&self) {
        _ = self.link.step(self.message.ack_with(AckKind::Progress));
    }

    /// If this is lost, the order comes again and finds its answer stored.
    pub(super) fn settle(&self) {
        _ = self.link.step(self.message.ack());
    }
}
