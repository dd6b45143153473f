//! Each line is the data of one event. A reply that is accepted can be sent back.

use super::{
    anthropic::{self, Anthropic},
    bridge::{self, Bridge},
    failure::Failure,
    ollama::{self, Ollama},
    openai::{self, OpenAi},
    responses::{self, Responses},
    wire::{Decoder, Style, Wire},
};
use crate::{
    attachment::Media,
    fuzz::Fuzz,
    govern::egress::{Scanned, Scanner},
    history::{Call, Message, Reasoning, Reply},
};

static SCANNER: std::sync::LazyLock<Scanner> = std::sync::LazyLock::new(Scanner::default);

impl Fuzz {
    pub fn openai(bytes: &[u8]) {
        decode::<openai::Stream>(&OpenAi, bytes);
    }

    pub fn responses(bytes: &[u8]) {
        decode::<responses::Stream>(&Responses, bytes);
    }

    pub fn ollama(bytes: &[u8]) {
        decode::<ollama::Stream>(&Ollama, bytes);
    }

    pub fn anthropic(bytes: &[u8]) {
        decode::<anthropic::Stream>(&Anthropic, bytes);
    }

    pub fn bridge(bytes: &[u8]) {
        decode::<bridge::Stream>(&Bridge, bytes);
    }
}

fn decode<D: Decoder + Default>(wire: &dyn Wire, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let [mut streamed, mut whole] = [(); 2].map(|()| Box::<D>::default());
    let faults = text.lines().filter_map(|line| streamed.event(line, &mut drop).err());
    for fault in faults.chain(whole.whole(&text, &mut drop).err()) {
        Failure::from(fault).remedy(0);
    }
    for decoded in [streamed, whole].into_iter().filter_map(|decoder| decoder.finish()) {
        let calls = decoded.calls.iter().map(|call| {
            let input = call.input(decoded.stop).unwrap_or_else(|_| serde_json::json!({}));
            assert!(input.is_object());
            Call {
                id: "the-id".into(),
                name: Scanned::fixed("tool"),
                input: SCANNER.cleared_json(input),
            }
        });
        let reply = Reply {
            text: Scanned::fixed("text"),
            calls: calls.collect(),
            reasoning: decoded
                .reasoning
                .map(|data| Reasoning { origin: 1, data: SCANNER.cleared_json(data) }),
        };
        let style =
            Style { origin: Some(1), media: Media::NONE, strict: false, pdf_as_image: false };
        let sent = serde_json::Value::from(wire.encode(&Message::Reply(reply), style));
        assert!(sent.to_string().matches("the-id").count() >= decoded.calls.len());
    }
}
