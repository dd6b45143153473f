//! The client of other programs' MCP servers, over their pipes or streamable HTTP.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{
        CallToolRequest, CallToolRequestParams, ClientConfig, Implementation,
        ProgressNotificationParam, ProgressToken, ProtocolVersion, SubscriptionFilter,
    },
    service::{
        ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt,
        NotificationContext, PeerRequestOptions, RequestHandle, RunningService,
    },
};
use serde_json::{Value, json};
use tokio::{runtime::Handle, time::timeout};

use super::{
    content::{self, CallResult},
    quote_output,
    transport::{Address, over_http, over_pipes},
};
use crate::{
    Error, Task,
    govern::egress::{self, is_secret_name, secrets},
    net::Target,
    platform::{
        Environment, PerProcess, ProcessBound,
        json_process::{JsonProcess, over_limit},
        lock,
    },
    task::Done,
};

/// The first start may download the server.
const TIMEOUT: Duration = Duration::from_secs(120);
const WAIT_FOR_SUBSCRIPTION: Duration = Duration::from_secs(5);
const MAX_PAGES: usize = 1000;

/// Dropping it ends a server that it started.
pub struct Client(ProcessBound<Arc<State>>);

/// The clients that a tool can refer to, by their ids.
static CLIENTS: PerProcess<Mutex<HashMap<u32, Weak<State>>>> = PerProcess::new();

#[derive(Default)]
struct State {
    id: u32,
    service: Mutex<Option<Service>>,
    process: Mutex<Option<JsonProcess>>,
    listener: Listener,
    /// Each tool's schema, as last listed.
    schemas: Mutex<BTreeMap<String, Value>>,
}

type Service = RunningService<RoleClient, Listener>;
type OnProgress = Box<dyn FnMut(String) + Send>;

/// Takes the notifications that a server sends.
#[derive(Clone, Default)]
struct Listener {
    changed: Arc<AtomicBool>,
    /// Where the progress reports of each running call go.
    progress: Arc<Mutex<HashMap<ProgressToken, OnProgress>>>,
}

impl Default for Client {
    fn default() -> Self {
        // A forked child counts on from its parent, so it never takes the id of a client that it inherited.
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self(ProcessBound::new(Arc::new(State { id, ..State::default() })))
    }
}

impl Client {
    /// A number by which a turn's settings can refer to this client, for as long as it exists.
    pub fn id(&self) -> Result<u32, Error> {
        let state = self.state()?;
        lock(CLIENTS.get()).insert(state.id, Arc::downgrade(&state));
        Ok(state.id)
    }

    pub(crate) fn find(id: u32) -> Result<Self, Error> {
        let state = lock(CLIENTS.get()).get(&id).and_then(Weak::upgrade).ok_or_else(elsewhere)?;
        Ok(Self(ProcessBound::new(state)))
    }

    /// Call it on the host's thread.
    pub fn open(&self, address: Address) -> Result<Task, Error> {
        let (state, environment) = (self.state()?, Environment::capture());
        for (name, value) in address.env.iter().chain(&address.headers) {
            if is_secret_name(name) || name.eq_ignore_ascii_case("authorization") {
                egress::learn(name, value.rsplit(' ').next().unwrap_or(value));
            }
        }
        let target = |url| Target::new(url, &address.headers, TIMEOUT, &environment);
        let target = address.url.as_deref().map(target).transpose()?;
        Task::start(async move {
            let connect = |mode| state.connect(&address, target.as_ref(), &environment, mode);
            // Some older servers end at a request that they don't know, so theirs is tried first.
            let mut opened = connect(ClientLifecycleMode::Initialize).await?;
            if let Err(error) = &opened
                && (target.is_some() || matches!(error, ClientInitializeError::JsonRpcError(_)))
            {
                let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                let newer = connect(ClientLifecycleMode::Discover { preferred_versions }).await?;
                opened = newer.or(opened);
            }
            let service = match opened {
                Ok(service) => service,
                Err(error) => return Err(state.failed(&format!("did not start ({error})")).await),
            };
            // The tools are listed only when they are known to have changed.
            service.set_response_cache_config(ClientCacheConfig::disabled()).await;
            state.listener.subscribe(service.peer()).await;
            *lock(&state.service) = Some(service);
            Ok(Done::default())
        })
    }

    pub fn tools(&self) -> Result<Task, Error> {
        let state = self.state()?;
        Task::start(async move {
            state.listener.changed.store(false, Ordering::Relaxed);
            let peer = state.peer().await?;
            let listed = timeout(TIMEOUT, peer.list_all_tools_with_max_pages(MAX_PAGES)).await;
            let tools = match listed.unwrap_or(Err(ServiceError::Timeout { timeout: TIMEOUT })) {
                Ok(listed) => listed.items,
                Err(error) => {
                    return Err(state.failed(&format!("did not list its tools ({error})")).await);
                }
            };
            let tools: Vec<Value> =
                tools.iter().map(|tool| content::describe_tool(&json!(tool))).collect();
            *lock(&state.schemas) = tools
                .iter()
                .map(|tool| (crate::json::text(&tool["name"]), tool["parameters"].clone()))
                .collect();
            // As text, since R's vectors would lose which parts of a schema are arrays.
            let tools = Value::from(tools);
            Ok(Done { value: tools.to_string().into(), bytes: Vec::new() })
        })
    }

    /// Starts a call for the host to wait on. Progress reports and images are dropped.
    pub fn start_call(&self, name: String, arguments: Value) -> Result<Task, Error> {
        let client = Self(ProcessBound::new(self.state()?));
        Task::start(async move {
            let result = client.call(name, arguments, drop).await?;
            Ok(Done { value: json!(result), bytes: Vec::new() })
        })
    }

    /// Calls a tool. Dropping the future cancels the call at the server.
    pub(crate) async fn call(
        &self,
        name: String,
        arguments: Value,
        on_progress: impl FnMut(String) + Send + 'static,
    ) -> Result<CallResult, Error> {
        let state = self.state()?;
        let schema = lock(&state.schemas).get(&name).cloned().unwrap_or_default();
        let mut params = CallToolRequestParams::new(name);
        params.arguments = content::with_arrays(arguments, &schema).as_object().cloned();
        let (peer, request) = (state.peer().await?, CallToolRequest::new(params).into());
        let answered = async {
            let handle =
                peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
            let token = handle.progress_token.clone();
            lock(&state.listener.progress).insert(token.clone(), Box::new(on_progress));
            let mut call = Running { handle: None, listener: &state.listener, token };
            let answer = (&mut call.handle.insert(handle).rx).await;
            call.handle = None;
            answer.unwrap_or(Err(ServiceError::TransportClosed))
        };
        let cause = match answered.await {
            Ok(result) => {
                match crate::json::check(&serde_json::to_vec(&result).unwrap_or_default()) {
                    Ok(()) => return Ok(content::read_result(&json!(result))),
                    Err(cause) => over_limit(&cause),
                }
            }
            Err(ServiceError::McpError(error)) => {
                return Ok(CallResult {
                    text: error.message.into(),
                    failed: true,
                    ..Default::default()
                });
            }
            Err(error) => format!("did not finish the call ({error})"),
        };
        Err(state.failed(&cause).await)
    }

    pub fn is_connected(&self) -> Result<bool, Error> {
        Ok(lock(&self.state()?.service).as_ref().is_some_and(|open| !open.is_transport_closed()))
    }

    /// Whether the server's tools have changed since they were listed.
    pub fn has_new_tools(&self) -> Result<bool, Error> {
        Ok(self.state()?.listener.changed.load(Ordering::Relaxed))
    }

    /// Gives the server a moment to end by itself.
    pub fn close(&self) -> Result<Task, Error> {
        let state = self.state()?;
        let (service, process) = (lock(&state.service).take(), lock(&state.process).take());
        Task::start(async move {
            if let Some(mut service) = service {
                let _ = service.close_with_timeout(Duration::from_secs(1)).await;
            }
            if let Some(mut process) = process {
                for _ in 0..50 {
                    if process.exit_status().is_none() {
                        tokio::time::sleep(Duration::from_millis(4)).await;
                    }
                }
            }
            Ok(Done::default())
        })
    }

    fn state(&self) -> Result<Arc<State>, Error> {
        self.0.get().cloned().ok_or_else(elsewhere)
    }
}

impl State {
    /// Starts the server if it is a program, and greets it. The inner error is the server's refusal.
    async fn connect(
        &self,
        address: &Address,
        target: Option<&Target>,
        environment: &Environment,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Service, ClientInitializeError>, Error> {
        let listener = self.listener.clone();
        let opened = match target {
            Some(target) => {
                timeout(TIMEOUT, listener.serve_with_lifecycle(over_http(target), mode)).await
            }
            None => {
                let (process, pipes) = over_pipes(address, environment)?;
                *lock(&self.process) = Some(process);
                timeout(TIMEOUT, listener.serve_with_lifecycle(pipes, mode)).await
            }
        };
        match opened {
            Ok(opened) => Ok(opened),
            Err(_) => Err(self.failed("did not answer").await),
        }
    }

    async fn peer(&self) -> Result<Peer<RoleClient>, Error> {
        let peer = lock(&self.service).as_ref().map(|service| service.peer().clone());
        match peer.filter(|peer| !peer.is_transport_closed()) {
            Some(peer) => Ok(peer),
            None => Err(self.failed("has stopped").await),
        }
    }

    async fn failed(&self, cause: &str) -> Error {
        // The server's last output may still be in the pipe.
        tokio::time::sleep(Duration::from_millis(50)).await;
        let scanner = secrets().scanner();
        let process = lock(&self.process);
        let broken_limit = process.as_ref().and_then(JsonProcess::broken_limit);
        let cause = scanner.mask(broken_limit.as_deref().unwrap_or(cause));
        let output = process.as_ref().map(|process| quote_output(&scanner, &process.last_output()));
        Error::Mcp(format!("{}.{}", scanner.head(&cause, 1000), output.unwrap_or_default()))
    }
}

fn elsewhere() -> Error {
    Error::Mcp("was connected in another R process.".into())
}

/// A call that is dropped before its answer is cancelled at the server.
struct Running<'a> {
    /// `None` once the call has been answered.
    handle: Option<RequestHandle<RoleClient>>,
    listener: &'a Listener,
    token: ProgressToken,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        lock(&self.listener.progress).remove(&self.token);
        if let (Some(handle), Ok(runtime)) = (self.handle.take(), Handle::try_current()) {
            runtime.spawn(handle.cancel(None));
        }
    }
}

impl Listener {
    /// From revision 2026-07-28, a server tells of changes to its tools only if it is asked to.
    async fn subscribe(&self, peer: &Peer<RoleClient>) {
        if peer.peer_info().is_none_or(|info| info.protocol_version.has_initialize()) {
            return;
        }
        let mut wanted = SubscriptionFilter::new();
        wanted.tools_list_changed = Some(true);
        if let Ok(Ok(mut changes)) = timeout(WAIT_FOR_SUBSCRIPTION, peer.listen(wanted)).await {
            let changed = self.changed.clone();
            tokio::spawn(async move {
                while let Ok(Some(_)) = changes.next().await {
                    changed.store(true, Ordering::Relaxed);
                }
            });
        }
    }
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("hal", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn on_progress(
        &self,
        report: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let total = report.total.map(|total| format!(" of {total}")).unwrap_or_default();
        let text = format!("{}{total} {}", report.progress, report.message.unwrap_or_default());
        if let Some(on_progress) = lock(&self.progress).get_mut(&report.progress_token) {
            on_progress(text.trim().into());
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.store(true, Ordering::Relaxed);
    }
}
