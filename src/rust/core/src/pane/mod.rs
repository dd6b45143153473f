//! The pane: a page that shows a conversation, and from which the user can steer it.
//!
//! A turn's events go straight to the [`Board`], so a reply streams on while the host is busy. What
//! only the host can do waits in a queue, and the host is woken for it. `server.rs` is the HTTP side.

mod board;
mod server;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use board::Item;

use crate::{
    Conversation, Error,
    govern::egress,
    host::Listener,
    loopback::{Port, Token, Waker},
    platform::{ProcessBound, lock, runtime},
    protocol::Event,
    watchdog,
};
use board::Board;

const MAX_COMMANDS: usize = 64;

/// Dropping it closes the port.
pub struct Pane(ProcessBound<(Arc<Shared>, DropGuard)>);

#[derive(Deserialize)]
pub struct Setup {
    /// The folder of the page's own files.
    page: PathBuf,
    /// Where the files that the user pastes or drops are put.
    uploads: PathBuf,
}

/// What the user does on the page. The host carries it out.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// From the page, `files` are the names that their uploads were given. The host gets paths.
    Prompt {
        text: String,
        files: Vec<PathBuf>,
    },
    Answer {
        question: u32,
        answer: String,
        reason: String,
    },
    Stop,
    Undo {
        turn: usize,
        undo: bool,
        force: bool,
    },
    Model {
        model: String,
    },
    Mode {
        plan: bool,
    },
    Insert {
        code: String,
    },
    Widget {
        number: usize,
    },
    New,
    ListConversations,
    Resume {
        path: String,
    },
}

struct Shared {
    setup: Setup,
    port: u16,
    token: Token,
    waker: Waker,
    state: Mutex<State>,
    /// The board's version, for the requests that wait for a newer one.
    version: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    board: Board,
    commands: Vec<Command>,
    /// The origin that the user's browser has the page from, if the host knows of a proxy.
    proxy: Option<String>,
    /// The names of the uploads so far.
    uploads: Vec<PathBuf>,
    /// A prompt that has been sent from the page, and whose turn has not begun.
    queued: Option<String>,
    turn: Option<Running>,
    /// There is work for the host, and it has not come for it.
    is_host_wanted: bool,
    /// The host is doing the pane's work now.
    is_host_here: bool,
}

struct Running {
    cancel: CancellationToken,
    /// The page began it. Otherwise the host drives it, and need not be woken.
    is_own: bool,
}

impl Pane {
    pub fn open(setup: Setup) -> Result<Self, Error> {
        let runtime = runtime()?;
        let _inside = runtime.enter();
        let open = || std::io::Result::Ok((Port::open()?, Token::new()?, Waker::new()?));
        let (port, token, waker) =
            open().map_err(|error| Error::Setting(format!("Can't open the pane: {error}.")))?;
        egress::learn("the token of hal_pane()", token.text());
        let (state, version) = (Mutex::default(), watch::Sender::new(0));
        let shared =
            Arc::new(Shared { setup, port: port.address.port(), token, waker, state, version });
        let served = shared.clone();
        let running = port.serve(move |request| server::handle(served.clone(), request));
        Ok(Self(ProcessBound::new((shared, running))))
    }

    pub fn close(&self) {
        self.0.get().into_iter().for_each(|(_, running)| running.token().cancel());
    }

    fn shared(&self) -> Result<&Arc<Shared>, Error> {
        Ok(&self.0.get().ok_or(Error::Detached)?.0)
    }

    /// The page's `url`, the `token`, and the `socket` that is readable when the host is wanted.
    pub fn address(&self) -> Result<Value, Error> {
        let shared = self.shared()?;
        let url = format!("http://127.0.0.1:{}/", shared.port);
        Ok(json!({"url": url, "token": shared.token.text(), "socket": shared.waker.socket()}))
    }

    /// Admits the proxy that serves the page at `url`.
    pub fn allow_proxy(&self, url: &str) -> Result<(), Error> {
        let origin = reqwest::Url::parse(url).ok().map(|url| url.origin().ascii_serialization());
        self.change(|state| state.proxy = origin)
    }

    /// Shows this conversation from now on, beginning with the turns that it has had.
    pub fn show(&self, conversation: &Conversation) -> Result<(), Error> {
        conversation.listen(self.shared()?.clone());
        let records = serde_json::from_value(conversation.records(false)).unwrap_or_default();
        self.change(|state| state.board.replace(records))
    }

    pub fn set(&self, name: &str, value: Value) -> Result<(), Error> {
        self.change(|state| state.board.set(name, value))
    }

    /// A prompt that the host adds is one whose turn could not begin.
    pub fn add(&self, item: Item) -> Result<(), Error> {
        self.change(|state| {
            state.queued.take_if(|_| matches!(item, Item::Prompt { .. }));
            state.board.add(item);
        })
    }

    pub fn add_plot(&self, path: &Path) -> Result<(), Error> {
        let image = fs::read(path).map_err(Error::file(path))?;
        self.change(|state| state.board.add_plot(image))
    }

    /// The commands that have come, after at most `wait`. The host is here until it [leaves](Self::leave).
    pub fn take(&self, wait: Duration) -> Result<Vec<Command>, Error> {
        self.shared()?.waker.wait(wait);
        self.change(|state| {
            (state.is_host_wanted, state.is_host_here) = (false, true);
            std::mem::take(&mut state.commands)
        })
    }

    pub fn leave(&self) -> Result<(), Error> {
        self.change(|state| state.is_host_here = false)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T, Error> {
        Ok(self.shared()?.change(change))
    }
}

impl Shared {
    /// Every change to the state is made through this, which tells the page.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *lock(&self.state);
        let value = change(state);
        let status = json!({
            "running": state.turn.is_some(),
            "stopping": state.turn.as_ref().is_some_and(|turn| turn.cancel.is_cancelled()),
            "waiting": state.is_host_wanted && !state.is_host_here,
            "queued": state.queued,
        });
        state.board.set("status", status);
        let version = state.board.version();
        self.version.send_if_modified(|old| std::mem::replace(old, version) != version);
        value
    }

    /// Queues a command for the host. Returns false if too many are waiting already.
    fn command(self: &Arc<Self>, command: Command) -> bool {
        let is_taken = self.change(|state| {
            match &command {
                Command::Stop => self.stop(state),
                _ if state.commands.len() >= MAX_COMMANDS => return false,
                Command::Prompt { text, .. } => state.queued = Some(text.clone()),
                _ => {}
            }
            state.commands.push(command);
            state.is_host_wanted = true;
            true
        });
        self.waker.wake();
        is_taken
    }

    /// Cancels the turn, and interrupts the host if it is running that turn's code. It never
    /// interrupts the user's own.
    fn stop(self: &Arc<Self>, state: &mut State) {
        state.queued = None;
        state.commands.retain(|it| !matches!(it, Command::Prompt { .. } | Command::Stop));
        let Some(turn) = &state.turn else { return };
        let (shared, is_own) = (self.clone(), turn.is_own);
        turn.cancel.cancel();
        // The host may have been about to begin the code, so this looks more than once.
        tokio::spawn(async move {
            for _ in 0..50 {
                let is_over = shared.change(|state| {
                    let is_next = state.turn.as_ref().is_some_and(|it| !it.cancel.is_cancelled());
                    is_next || (is_own && !state.is_host_here) || watchdog::interrupt()
                });
                if is_over {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });
    }
}

impl Listener for Shared {
    fn begin(&self, prompt: &str, files: &[String], cancel: CancellationToken) {
        self.change(|state| {
            state.queued.take_if(|_| state.is_host_here);
            state.turn = Some(Running { cancel, is_own: state.is_host_here });
            state.board.add(Item::Prompt { text: prompt.into(), files: files.into() });
        });
    }

    fn hear(&self, event: &Event) {
        self.change(|state| {
            state.board.follow(event);
            if matches!(event, Event::Question { .. } | Event::Done(_)) {
                state.is_host_wanted |= state.turn.as_ref().is_some_and(|turn| turn.is_own);
            }
            state.turn.take_if(|_| matches!(event, Event::Done(_)));
        });
    }

    fn host_is_needed(&self) {
        self.waker.wake();
    }
}
