//! A request that the host sends for hal, through the user's ellmer chat and with its sign-in.
//!
//! hal still runs the loop and keeps the history. The host can't be held for a whole reply, so it is
//! asked again and again what more has come.

use std::{collections::HashMap, time::Duration};

use reqwest::{StatusCode, header::HeaderMap};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    custom::Custom,
    failure::Failure,
    stream,
    wire::{Decoded, DecodedCall, Draft, Exchange, Head, Outgoing, Part, Style, Wire, pdf_name},
};
use crate::{
    Error,
    backend::{check_written, no_effort},
    context::Context,
    govern::egress::Scanned,
    history::{Message, ToolResult},
    protocol::{Question, Stop, Usage},
    tool::{Offer, Request},
};

/// How long the host is left alone after it has had nothing new.
const PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Ellmer;

impl Wire for Ellmer {
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        Custom.head(model, system, tools)
    }

    /// The options have the names of `ellmer::params()`. Bedrock refuses a history of calls with no
    /// tools on offer, so the last request keeps them, and the model is asked to make no call.
    fn options(&self, Draft { settings, last, .. }: Draft) -> Value {
        let mut options = json!(settings.sampling);
        options["reasoning_effort"] = json!(settings.effort);
        options["last"] = json!(last.then_some(true));
        options
    }

    fn encode(&self, message: &Message, style: Style) -> Vec<Value> {
        let user = |parts: Vec<Value>| json!({"role": "user", "parts": parts});
        vec![match message {
            Message::Prompt(prompt) => {
                user(style.prompt(prompt).into_iter().map(encode_part).collect())
            }
            Message::Reply(reply) => {
                let calls = reply
                    .calls
                    .iter()
                    .map(|call| json!({"id": call.id, "name": call.name, "arguments": call.input}));
                json!({"role": "assistant", "text": reply.text, "calls": calls.collect::<Value>(), "kept": style.reasoning(reply)})
            }
            Message::Results(results) => {
                let encode = |result: &ToolResult| json!({"type": "result", "text": style.result_text(result)});
                let images = style.images_after(results).into_iter().flatten().map(encode_part);
                user(results.iter().map(encode).chain(images).collect())
            }
        }]
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(exchange(request))
    }
}

fn encode_part(part: Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image { mime, base64 } => json!({"type": "image", "mime": mime, "data": base64}),
        Part::Pdf { name, base64 } => {
            json!({"type": "pdf", "name": pdf_name(name), "data": base64})
        }
    }
}

/// What has come since the host was last asked, in order.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum News {
    Text {
        text: String,
    },
    Thought {
        text: String,
    },
    /// What came as text held the model's reasoning too. The two follow, each by itself.
    Discard,
    Reply {
        calls: Vec<DecodedCall>,
        kept: Option<Value>,
        stop: Stop,
        tokens: [u64; 3],
        cost: Option<f64>,
    },
    /// The server answered with an error.
    Refused {
        status: u16,
        headers: HashMap<String, String>,
        message: String,
    },
    Unreachable {
        message: String,
    },
    /// The chat's provider has no such parameter, so nothing was sent.
    Unsupported {
        name: String,
    },
    Failed {
        message: String,
    },
}

async fn exchange(request: Outgoing<'_>) -> Result<Decoded, Failure> {
    let Outgoing { target, body, context, only_start, .. } = request;
    let (id, mut json) = (Request::new_id(), Some(String::from_utf8_lossy(&body).into_owned()));
    let (mut heard, mut written) = (Instant::now(), 0);
    loop {
        let question = Question::Stream { stream: id.clone(), json: json.take() };
        let news: Vec<News> = context.host.ask(question).await?;
        if !news.is_empty() {
            heard = Instant::now();
        } else if heard.elapsed() > target.idle_timeout {
            return Err(Failure::Silent);
        } else {
            sleep(PAUSE).await;
        }
        for item in news {
            if let News::Text { text } | News::Thought { text } = &item {
                written += text.len();
                check_written(written).map_err(Failure::Unusable)?;
                if only_start {
                    return Ok(Decoded::new(Stop::EndTurn));
                }
            }
            if let Some(reply) = take(item, context)? {
                return stream::within_limits(reply);
            }
        }
    }
}

/// Passes on one piece of news, and returns the reply if that was its end.
fn take(news: News, context: &Context) -> Result<Option<Decoded>, Failure> {
    match news {
        News::Text { text } => context.stream_text(text),
        News::Thought { text } => context.stream_thought(text),
        News::Discard => context.discard_reply(),
        News::Reply { calls, kept, stop, tokens, cost } => {
            let ([input_tokens, output_tokens, cached_tokens], cost) =
                (tokens, cost.unwrap_or(f64::NAN));
            let usage = Usage { input_tokens, output_tokens, cached_tokens, cost };
            return Ok(Some(Decoded { calls, reasoning: kept, usage, ..Decoded::new(stop) }));
        }
        News::Refused { status, headers, message } => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
            let headers = HeaderMap::try_from(&headers).unwrap_or_default();
            return Err(Failure::from_response(status, &headers, &message));
        }
        News::Unreachable { message } => return Err(Failure::Connect(message)),
        News::Unsupported { name } => {
            let cause =
                format!("ellmer can't pass `{name}` on to \"{}\".", context.settings.endpoint.id);
            let error = if name == "effort" { no_effort(&cause) } else { Error::Setting(cause) };
            return Err(error.into());
        }
        News::Failed { message } => return Err(Error::Ellmer(context.egress.mask(&message)).into()),
    }
    Ok(None)
}
