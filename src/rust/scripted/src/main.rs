//! A scripted model on loopback: `hal-scripted SCRIPT LOG [CA_FILE]`.
//!
//! SCRIPT is a JSON array of [`reply::Reply`], served in order; the last one repeats. A request's
//! path chooses the [`Format`] of its reply. Each request is a line of
//! JSON in LOG. With CA_FILE it speaks TLS, and writes there the authority that signed its
//! certificate. It prints its port, and ends when its standard input closes.

mod reply;

use std::{
    collections::BTreeMap,
    error::Error,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use reply::{Format, Reply};
use serde_json::json;

type Fallible<T> = Result<T, Box<dyn Error>>;

struct Model {
    script: Vec<Reply>,
    rules: Vec<Reply>,
    taken_over: OnceLock<Reply>,
    served: AtomicUsize,
    /// The requests that are waiting out a delay.
    waiting: AtomicUsize,
    log: Mutex<File>,
    started: Instant,
}

fn main() -> Fallible<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [script, log, rest @ ..] = &args[..] else {
        return Err("usage: hal-scripted SCRIPT LOG [CA_FILE]".into());
    };
    let replies: Vec<Reply> = serde_json::from_slice(&fs::read(script)?)?;
    let (rules, script) = replies.into_iter().partition(Reply::is_rule);
    let model = Arc::new(Model {
        script,
        rules,
        taken_over: OnceLock::new(),
        served: AtomicUsize::new(0),
        waiting: AtomicUsize::new(0),
        log: Mutex::new(File::create(log)?),
        started: Instant::now(),
    });
    let tls = rest.first().map(|path| tls_config(path)).transpose()?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(0);
    });
    for (number, socket) in listener.incoming().enumerate() {
        let (socket, model, tls) = (socket?, model.clone(), tls.clone());
        socket.set_nodelay(true)?;
        // A client that hangs up, as a cancelled turn does, ends only its own connection.
        thread::spawn(move || match tls.map(rustls::ServerConnection::new) {
            Some(Ok(session)) => {
                drop(model.serve(rustls::StreamOwned::new(session, socket), number))
            }
            _ => drop(model.serve(socket, number)),
        });
    }
    Ok(())
}

fn tls_config(ca_file: &str) -> Fallible<Arc<rustls::ServerConfig>> {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "hal test authority");
    let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate()?)?;
    fs::write(ca_file, authority.pem())?;
    let key = rcgen::KeyPair::generate()?;
    let certificate =
        rcgen::CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
    #[allow(deprecated, reason = "the same provider as the core, so that only one is built")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    Ok(Arc::new(
        config
            .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into()?)?,
    ))
}

impl Model {
    fn serve(&self, stream: impl Read + Write, connection: usize) -> Fallible<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                if stream.read_until(b'\n', &mut head)? == 0 {
                    return Ok(());
                }
            }
            let mut slots = [httparse::EMPTY_HEADER; 64];
            let mut request = httparse::Request::new(&mut slots);
            request.parse(&head)?;
            let path = request.path.unwrap_or_default();
            let headers: BTreeMap<_, _> = request
                .headers
                .iter()
                .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value)))
                .collect();
            let mut body =
                vec![0; headers.get("content-length").map_or(Ok(0), |length| length.parse())?];
            stream.read_exact(&mut body)?;

            let unscripted = Reply::about_ollama(path);
            if let Some(reply) = unscripted.filter(|_| !self.rules.iter().any(|it| it.is_for(path)))
            {
                send(stream.get_mut(), &reply, Format::Ollama, &reply.body(Format::Ollama, 0))?;
                continue;
            }

            let at_a_time = self.waiting.fetch_add(1, Ordering::SeqCst) + 1;
            let about = json!({"path": path, "at_a_time": at_a_time, "headers": headers, "connection": connection, "time": self.started.elapsed().as_secs_f64(), "bytes": body.len()}).to_string();
            let line = [
                &about.as_bytes()[..about.len() - 1],
                b",\"body\":",
                if body.is_empty() { b"null" } else { &body },
                b"}\n",
            ]
            .concat();
            self.log.lock().map_err(|_| "poisoned log")?.write_all(&line)?;

            let path = path.split('?').next().unwrap_or_default();
            let ruled = self.rules.iter().find(|reply| reply.applies(path, &body, at_a_time));
            if let Some(rule) = ruled.filter(|rule| rule.takes_over) {
                self.taken_over.get_or_init(|| rule.clone());
            }
            let ruled = self.taken_over.get().or(ruled);
            let number = self.served.fetch_add(usize::from(ruled.is_none()), Ordering::SeqCst);
            let reply =
                ruled.or(self.script.get(number)).or(self.script.last()).ok_or("empty script")?;
            let format = Format::of_path(path);
            thread::sleep(Duration::from_secs_f64(reply.delay));
            self.waiting.fetch_sub(1, Ordering::SeqCst);
            send(stream.get_mut(), reply, format, &reply.to(&body).body(format, number))?;
        }
    }
}

fn send(stream: &mut impl Write, reply: &Reply, format: Format, body: &[u8]) -> Fallible<()> {
    if matches!(reply.then, Some(reply::Then::Drop)) {
        return Err("dropped on purpose".into());
    }
    let kind = if reply.body.is_some() || reply.status.is_some() {
        "application/json"
    } else if format == Format::Ollama {
        "application/x-ndjson"
    } else {
        "text/event-stream"
    };
    let headers: String =
        reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut bytes = format!("HTTP/1.1 {} Scripted\r\nContent-Type: {kind}\r\nTransfer-Encoding: chunked\r\n{headers}\r\n", reply.status.unwrap_or(200)).into_bytes();
    for piece in body.chunks(reply.piece_bytes.unwrap_or(usize::MAX)) {
        bytes.extend([format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
        if reply.piece_bytes.is_some() {
            stream.write_all(&std::mem::take(&mut bytes))?;
            thread::sleep(Duration::from_secs_f64(reply.pause));
        }
    }
    if reply.then.is_none() {
        bytes.extend(b"0\r\n\r\n");
    }
    stream.write_all(&bytes)?;
    stream.flush()?;
    match reply.then {
        Some(reply::Then::Hang) => loop {
            thread::park();
        },
        Some(_) => Err("closed on purpose".into()),
        None => Ok(()),
    }
}
