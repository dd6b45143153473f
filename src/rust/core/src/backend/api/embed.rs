//! OpenAI's embeddings endpoint, and Ollama's.

use serde::Deserialize;
use serde_json::json;

use super::{failure::Failure, stream};
use crate::{Error, context::Context, net::Target, settings::WireFormat};

/// The smallest of the vendors' limits on the texts in a request.
const BATCH: usize = 96;

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    data: Vec<Embedding>,
    /// Ollama's, which are in order.
    #[serde(default)]
    embeddings: Vec<Vec<f64>>,
}

impl Reply {
    fn into_vectors(mut self) -> Vec<Vec<f64>> {
        self.data.sort_by_key(|item| item.index);
        self.data.into_iter().map(|item| item.embedding).chain(self.embeddings).collect()
    }
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f64>,
}

pub(super) async fn embed(
    target: &Target,
    context: &Context,
    texts: &[String],
) -> Result<Vec<Vec<f64>>, Error> {
    let failed = |failure: Failure| failure.into_error(target, &context.egress.scanner());
    let mut vectors = Vec::new();
    for batch in texts.chunks(BATCH) {
        let pass = |text: &String| context.egress.pass(text.clone(), "a text to embed");
        let input = batch.iter().map(pass).collect::<Result<Vec<_>, _>>()?;
        let mut body = json!({"model": context.settings.endpoint.model, "input": input});
        if context.settings.endpoint.wire == WireFormat::Ollama {
            body["truncate"] = false.into();
        }
        let body = body.to_string();
        let content = input.iter().map(|text| format!("[embed] {text}")).collect::<Vec<_>>();
        context.auditor.request(&context.egress, &target.origin, body.len(), content.join("\n"))?;
        let reply = stream::json(target, Some(body.into())).await.map_err(failed)?;
        let reply = Reply::deserialize(reply).ok().map(Reply::into_vectors);
        let unusable = || failed(Failure::Unusable("it lacks an embedding for each text".into()));
        vectors.extend(reply.filter(|reply| reply.len() == batch.len()).ok_or_else(unusable)?);
    }
    if vectors.iter().any(|vector| vector.is_empty() || vector.len() != vectors[0].len()) {
        return Err(failed(Failure::Unusable("its embeddings differ in length".into())));
    }
    Ok(vectors)
}
