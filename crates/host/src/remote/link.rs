//! The connection to the server, and the queue, keys and subjects that we keep there.
//!
//! Callers are ordinary threads. Each call here makes one try, which ends within a few seconds.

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
use async_nats::{Client, Message, StatusCode, Subscriber};
use camino::Utf8Path;
use dualloop_core::base::node::NodeName;
use dualloop_core::config::{Remote, ServerAddress};
use futures_util::{StreamExt, TryStreamExt};
use tokio::runtime::Runtime;

use super::access;
use super::wire::{Address, Announcement};
use crate::sys::error::{Doing, Error, Result};

const REQUESTS: &str = "dualloop-orders";
const REQUESTS_PREFIX: &str = "dualloop.orders.";
const PROGRESS_PREFIX: &str = "dualloop.news.";
const OBJECTS: &str = "dualloop-objects";

/// How long requests, answers and bundles are kept.
const EXPIRY: Duration = Duration::from_hours(7 * 24);
/// How long the server keeps a node's last announcement.
const ANNOUNCEMENT_EXPIRY: Duration = Duration::from_secs(10);
/// How long a request may go without an acknowledgement or an extension before it is delivered
/// again.
pub(super) const ACK_WAIT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(5);
/// How often a watched key is read. Changes are pushed at once, and this covers a missed one.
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

    /// Opens the bucket. It is created as a stream, since the client's own method fails on NATS
    /// 2.9.
    async fn open(self, context: &Context) -> Result<kv::Store, async_nats::Error> {
        let config = stream::Config {
            name: format!("KV_{}", self.name()),
            subjects: vec![self.subject(">")],
            max_messages_per_subject: 1,
            max_age: if matches!(self, Self::Nodes) { ANNOUNCEMENT_EXPIRY } else { EXPIRY },
            allow_rollup: true,
            ..stream::Config::default()
        };
        context.get_or_create_stream(config).await?;
        Ok(context.get_key_value(self.name()).await?)
    }
}

struct Stores {
    requests: stream::Stream,
    buckets: [kv::Store; 3],
    objects: ObjectStore,
}

impl Stores {
    /// Opens the stores, and creates any that do not exist yet.
    async fn open(context: &Context) -> Result<Self, async_nats::Error> {
        let requests = stream::Config {
            name: REQUESTS.into(),
            subjects: vec![format!("{REQUESTS_PREFIX}>")],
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
        Ok(Self { requests: context.get_or_create_stream(requests).await?, buckets, objects })
    }
}

pub(super) struct Link {
    pub(super) server: ServerAddress,
    client: Client,
    context: Context,
    stores: Stores,
    /// Set once the server reports that our credentials may not publish a request.
    publish_denied: Arc<AtomicBool>,
    /// Declared last, so that it is dropped after everything that runs on it.
    runtime: Runtime,
}

impl Link {
    pub(super) fn connect(remote: &Remote, root: &Utf8Path) -> Result<Self> {
        let server = remote.server.clone().ok_or_else(|| {
            Error::Environment("no server is named. Pass `--server nats://HOST:4222`.".into())
        })?;
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build().doing("start", "a thread")?;
        let publish_denied = Arc::<AtomicBool>::default();
        let denied = Arc::clone(&publish_denied);
        let on_error = move |error: &str| {
            denied.fetch_or(error.contains(REQUESTS_PREFIX), Ordering::Relaxed);
        };
        let (client, context, stores) = runtime.block_on(async {
            let client = access::connect(&server, remote, root, on_error).await?;
            let context = jetstream::ContextBuilder::new().timeout(TIMEOUT).build(client.clone());
            // Retry once, since two clients that create the stores at the same time can conflict.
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
        Ok(Self { server, client, context, stores, publish_denied, runtime })
    }

    /// Blocks on an operation that is quick if the server is reachable, with a timeout.
    pub(super) fn with_timeout<T, E: Display>(
        &self,
        operation: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T> {
        self.without_timeout(async { tokio::time::timeout(TIMEOUT, operation).await })?
            .map_err(|error| self.failure(error))
    }

    /// Blocks on an operation that has time limits of its own.
    pub(super) fn without_timeout<T, E: Display>(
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

    /// Creates the stores again, for a server that has restarted without its data.
    pub(super) fn restore(&self) {
        _ = self.with_timeout(Stores::open(&self.context));
    }

    pub(super) fn objects(&self) -> &ObjectStore {
        &self.stores.objects
    }

    fn store(&self, bucket: Bucket) -> &kv::Store {
        &self.stores.buckets[bucket as usize]
    }

    pub(super) fn put(&self, bucket: Bucket, key: impl Display, value: Vec<u8>) -> Result<()> {
        self.with_timeout(self.store(bucket).put(key.to_string(), value.into())).map(drop)
    }

    pub(super) fn get(&self, bucket: Bucket, key: impl Display) -> Result<Option<Vec<u8>>> {
        Ok(self.with_timeout(self.store(bucket).get(key.to_string()))?.map(Vec::from))
    }

    pub(super) fn delete(&self, bucket: Bucket, key: impl Display) -> Result<()> {
        self.with_timeout(self.store(bucket).delete(key.to_string()))
    }

    /// Returns the nodes' current announcements. Values that cannot be parsed are skipped.
    pub(super) fn announcements(&self) -> Result<Vec<Announcement>> {
        // List subjects, not keys: a key listing can hang on a key that was replaced meanwhile, and
        // these keys are replaced all the time.
        let prefix = Bucket::Nodes.subject("");
        let listing = self.store(Bucket::Nodes).stream.info_with_subjects(format!("{prefix}>"));
        let subjects =
            self.with_timeout(self.with_timeout(listing)?.try_collect::<BTreeMap<_, _>>())?;
        let mut announcements = Vec::new();
        for name in subjects.keys().filter_map(|subject| subject.strip_prefix(&prefix)) {
            announcements
                .extend(self.get(Bucket::Nodes, name)?.and_then(|v| parse_announcement(name, &v)));
        }
        Ok(announcements)
    }

    /// Subscribes to changes of the matching keys. Changes are delivered only while we are
    /// connected.
    pub(super) fn watch_keys(
        &self,
        bucket: Bucket,
        keys: impl Display,
    ) -> Result<Subscription<'_>> {
        self.listen(bucket.subject(&keys.to_string()))
    }

    pub(super) fn watch_key(&self, bucket: Bucket, key: &Address) -> Result<KeyWatcher<'_>> {
        let subscription = self.watch_keys(bucket, key)?;
        Ok(KeyWatcher { subscription, bucket, key: key.clone(), read_at: None })
    }

    pub(super) fn publish_progress(&self, address: &Address, update: Vec<u8>) {
        _ = self.with_timeout(
            self.client.publish(format!("{PROGRESS_PREFIX}{address}"), update.into()),
        );
    }

    pub(super) fn subscribe_to_progress(&self, address: &Address) -> Result<Subscription<'_>> {
        self.listen(format!("{PROGRESS_PREFIX}{address}"))
    }

    /// Subscribes to a subject. The client renews the subscription after each reconnect.
    fn listen(&self, subject: String) -> Result<Subscription<'_>> {
        let subscribe =
            async { tokio::time::timeout(TIMEOUT, self.client.subscribe(subject)).await };
        let subscriber = self.runtime.block_on(subscribe).map_err(|error| self.failure(error))?;
        Ok(Subscription {
            link: self,
            subscriber: subscriber.map_err(|error| self.failure(error))?,
        })
    }

    /// Puts a request in its node's queue. The server drops a duplicate that comes soon, and the
    /// node drops any later one.
    pub(super) fn enqueue(&self, address: &Address, request: Vec<u8>) -> Result<()> {
        let message =
            PublishMessage::build().payload(request.into()).message_id(address.to_string());
        let subject = format!("{REQUESTS_PREFIX}{address}");
        match self.with_timeout(self.with_timeout(self.context.send_publish(subject, message))?) {
            Err(_) if self.publish_denied.load(Ordering::Relaxed) => {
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
            filter_subject: format!("{REQUESTS_PREFIX}{node}.>"),
            ack_wait: ACK_WAIT,
            inactive_threshold: EXPIRY,
            ..pull::Config::default()
        };
        let name = node.to_string();
        let consumer =
            self.with_timeout(self.stores.requests.get_or_create_consumer(&name, config))?;
        let inbox = self.client.new_inbox();
        Ok(Queue {
            consumer,
            replies: self.listen(inbox.clone())?,
            inbox,
            heard_at: Instant::now(),
        })
    }
}

/// Parses an announcement. Its name must match its key, so that a node can announce only the name
/// that it has permission to write.
pub(super) fn parse_announcement(key: &str, value: &[u8]) -> Option<Announcement> {
    serde_json::from_slice(value).ok().filter(|a: &Announcement| a.node.name.to_string() == key)
}

pub(super) struct Subscription<'a> {
    link: &'a Link,
    subscriber: Subscriber,
}

impl Subscription<'_> {
    /// Waits for the next message, and returns the last token of its subject and its payload.
    pub(super) fn next(&mut self, timeout: Duration) -> Option<(String, Vec<u8>)> {
        let message = self.next_message(timeout)?;
        Some((message.subject.rsplit('.').next()?.to_owned(), message.payload.into()))
    }

    fn next_message(&mut self, timeout: Duration) -> Option<Message> {
        let next = async { tokio::time::timeout(timeout, self.subscriber.next()).await };
        self.link.runtime.block_on(next).ok()?
    }

    /// Like `next`, but does not wait.
    pub(super) fn try_next(&mut self) -> Option<(String, Vec<u8>)> {
        let message = futures_util::FutureExt::now_or_never(self.subscriber.next())??;
        Some((message.subject.rsplit('.').next()?.to_owned(), message.payload.into()))
    }
}

/// Watches a key that another process is going to set.
pub(super) struct KeyWatcher<'a> {
    subscription: Subscription<'a>,
    bucket: Bucket,
    key: Address,
    read_at: Option<Instant>,
}

impl KeyWatcher<'_> {
    /// Returns the key's value, if it is set within the timeout.
    pub(super) fn wait(&mut self, timeout: Duration) -> Option<Vec<u8>> {
        if self.read_at.is_none_or(|read_at| read_at.elapsed() >= READ_INTERVAL) {
            let stored = self.subscription.link.get(self.bucket, &self.key);
            self.read_at = Some(Instant::now());
            if let Ok(Some(value)) = stored {
                return Some(value);
            }
        }
        self.subscription.next(timeout).map(|(_, value)| value)
    }
}

/// One node's request queue.
pub(super) struct Queue<'a> {
    consumer: PullConsumer,
    inbox: String,
    replies: Subscription<'a>,
    /// When the server last delivered a request, or said that a pull had expired.
    heard_at: Instant,
}

impl<'a> Queue<'a> {
    /// Passes each request that arrives within `period` to `take`, as it arrives.
    ///
    /// Each pull outlives its period, so that the next overlaps it. NATS 2.9 can drop an expiring
    /// pull without saying so, and a node that waited to be told would stand idle for seconds.
    pub(super) fn receive(
        &mut self,
        period: Duration,
        mut take: impl FnMut(Delivery<'a>),
    ) -> Result<()> {
        const MAX_BATCH: usize = 256;
        let (link, began) = (self.replies.link, Instant::now());
        let pull =
            pull::BatchConfig { batch: MAX_BATCH, expires: Some(period * 2), ..Default::default() };
        link.with_timeout(self.consumer.request_batch(pull, self.inbox.clone().into()))?;
        while let Some(left) = period.checked_sub(began.elapsed())
            && let Some(message) = self.replies.next_message(left)
        {
            self.heard_at = Instant::now();
            match message.status {
                None => {}
                Some(StatusCode::TIMEOUT) => continue,
                Some(status) => return Err(link.failure(format!("the queue answers {status}"))),
            }
            let message = jetstream::Message { message, context: link.context.clone() };
            match message.subject.strip_prefix(REQUESTS_PREFIX).and_then(Address::parse) {
                Some(address) => take(Delivery { link, address, message }),
                None => link.with_timeout(message.ack())?,
            }
        }
        match self.heard_at.elapsed() < TIMEOUT {
            true => Ok(()),
            false => Err(link.failure("the queue does not answer")),
        }
    }
}

/// A delivered request. It stays in the queue until it is acknowledged.
pub(super) struct Delivery<'a> {
    link: &'a Link,
    pub(super) address: Address,
    message: jetstream::Message,
}

impl Delivery<'_> {
    pub(super) fn content(&self) -> &[u8] {
        &self.message.payload
    }

    /// Keeps the request from being delivered again for [`ACK_WAIT`].
    pub(super) fn extend_deadline(&self) {
        _ = self.link.with_timeout(self.message.ack_with(AckKind::Progress));
    }

    /// Removes the request from the queue. If the acknowledgement is lost, the request is delivered
    /// again and the node finds its stored answer.
    pub(super) fn ack(&self) {
        _ = self.link.with_timeout(self.message.ack());
    }
}
