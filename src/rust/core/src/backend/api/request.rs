//! Gets one whole reply, with as many attempts as are worth making.

use std::collections::HashSet;

use futures_util::future::OptionFuture;
use reqwest::Url;

use super::{
    Api,
    body::Body,
    failure::{Failure, Remedy},
    form::{Candidate, Change, Form, OPTIONAL, Search},
    wire::{self, Decoded, Draft, Outgoing},
};
use crate::{
    Error,
    attachment::Media,
    backend::{
        Backend,
        compact::{self, Cause},
    },
    context::Context,
    govern::egress::Scanned,
    net::Target,
    protocol::Notice,
    settings::{Facts, WireFormat},
};

const MAX_RETRIES: u32 = 3;
/// How often a row tries again after HTTP 429. The waits add up to a minute, which is the window of
/// most rate limits.
const MAX_ROW_THROTTLES: u32 = 8;

/// What a conversation has found out about one model at one address.
#[derive(Clone)]
pub(super) struct Learned {
    pub facts: Facts,
    /// The form of the last request that worked, or else the form to begin with.
    pub form: Form,
    /// The changes whose absence the server has accepted.
    accepted: Vec<Change>,
    /// The notices that the user has had.
    told: HashSet<String>,
}

/// All that stays the same between the attempts at one reply.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub context: &'a Context,
    pub target: &'a Target,
    pub system: &'a Scanned,
    pub facts: &'a Facts,
    /// The model may make no calls.
    pub last: bool,
}

impl Learned {
    pub fn new(wire: WireFormat, facts: Facts) -> Self {
        let Media { images, pdfs } = wire::of(wire).media();
        let media = Media {
            images: images && facts.images != Some(false),
            pdfs: pdfs && facts.pdfs != Some(false),
        };
        Self { facts, form: Form::new(wire, media), accepted: Vec::new(), told: HashSet::new() }
    }

    /// Keeps a form that has worked, and tells the user what it lacks.
    fn succeeded(&mut self, step: Step, form: Form) {
        let (context, id) = (step.context, &step.context.settings.endpoint.id);
        for change in step.changes(&form) {
            // Whether these are accepted depends on the history, which goes on changing.
            let lasts = !matches!(change, Change::ForgetReasoning | Change::Strict);
            if lasts && !self.accepted.contains(&change) {
                self.accepted.push(change);
            }
        }
        let held = context.history().media();
        // A request with an image that the user attached has no form without images.
        if held.images && form.media.images && !self.accepted.contains(&Change::NoImages) {
            self.accepted.push(Change::NoImages);
        }
        let lacks = [
            ("images", held.images && !form.media.images),
            ("PDFs", held.pdfs && !form.media.pdfs),
        ];
        let unseen = lacks.iter().filter(|(_, lacks)| *lacks).map(|(kind, _)| {
            let text = format!("{id} does not take {kind}, so it is told that it can't see them.");
            (Notice::NoVision, text)
        });
        let left_out = OPTIONAL.iter().filter(|(field, _)| form.left_out.contains(field));
        let unused = left_out.filter_map(|(_, setting)| *setting).map(|setting| {
            (Notice::LeftOut, format!("{id} refused `{setting}`, so it is sent without."))
        });
        for (kind, text) in unseen.chain(unused) {
            if self.told.insert(text.clone()) {
                context.host.notice(kind, text);
            }
        }
        self.form = form;
    }
}

impl Step<'_> {
    pub fn draft<'a>(&'a self, form: &'a Form) -> Draft<'a> {
        Draft { settings: &self.context.settings, facts: self.facts, form, last: self.last }
    }

    /// The changes that would make a request in this form different.
    fn changes(self, form: &Form) -> Vec<Change> {
        let options = self.draft(form).options();
        let fields = OPTIONAL.iter().filter(|(field, _)| options.pointer(field).is_some());
        let mut history = self.context.history();
        let (held, contents) = (history.media(), history.contents());
        // What the user has just attached is never left out.
        let attached = history.current_prompt().map_or(Media::NONE, |prompt| prompt.media());
        let is_chat = form.wire == WireFormat::OpenAi;
        let other_wire = if is_chat { WireFormat::Responses } else { WireFormat::OpenAi };
        let others = [
            (Change::ForgetReasoning, contents.reasoning && form.sends_reasoning()),
            (Change::Strict, contents.irregular && is_chat && !form.strict),
            (Change::NoImages, held.images && form.media.images && !attached.images),
            (Change::NoPdfs, held.pdfs && form.media.pdfs && !attached.pdfs),
            (Change::Wire(other_wire), self.context.settings.endpoint.other_url.is_some()),
        ];
        let others = others.into_iter().filter(|(_, applies)| *applies).map(|(change, _)| change);
        let (wire, mut changes): (Vec<_>, Vec<_>) =
            others.partition(|change| matches!(change, Change::Wire(_)));
        changes.extend(fields.map(|(field, _)| Change::LeaveOut(field)).chain(wire));
        changes
    }

    fn candidates(self, form: &Form, accepted: &[Change]) -> Vec<Candidate> {
        let candidate = |change| Candidate { change, accepted: accepted.contains(&change) };
        let mut candidates: Vec<_> = self.changes(form).into_iter().map(candidate).collect();
        // A model that has taken an image is refusing one image, and not all of them.
        candidates
            .retain(|it| !(it.accepted && matches!(it.change, Change::NoImages | Change::NoPdfs)));
        candidates
    }

    /// The name of the image that the user has just attached, if `failure` is a refusal of it.
    fn refused_image(self, failure: &Failure, accepted: &[Change]) -> Option<String> {
        if accepted.contains(&Change::NoImages) || !Change::NoImages.is_named_by(failure) {
            return None;
        }
        let history = self.context.history();
        let mut attachments = history.current_prompt()?.attachments.iter();
        attachments.find(|it| !it.is_pdf()).map(|image| image.name.to_string())
    }

    /// One attempt. With `only_start`, it ends as soon as the model begins to answer.
    async fn send(
        self,
        body: &mut Body,
        form: &Form,
        only_start: bool,
    ) -> Result<Decoded, Failure> {
        let Self { context, target, .. } = self;
        let endpoint = &context.settings.endpoint;
        let other = endpoint.other_url.as_ref().filter(|_| form.wire != endpoint.wire);
        let url = other.and_then(|url| Url::parse(url).ok()).unwrap_or_else(|| target.url.clone());
        let (body, headers) = (body.build(self, form)?, target.headers.clone());
        let draft = self.draft(form);
        let request = Outgoing { target, url, headers, body, context, draft, only_start };
        wire::of(form.wire).exchange(request).await
    }

    /// Whether the server accepts this turn's prompt with nothing before or after it. If it does, the
    /// rest of the history is what it refuses.
    async fn accepts_prompt_alone(self, form: &Form) -> bool {
        let Some(prompt) = self.context.history().current_prompt().cloned() else { return false };
        if self.context.history().messages().len() == 1 {
            return false;
        }
        let mut side = self.context.side_conversation(String::new(), None);
        side.tools = self.context.tools.clone();
        side.history().push_prompt(prompt);
        Step { context: &side, ..self }.send(&mut Body::default(), form, true).await.is_ok()
    }
}

impl Api {
    pub(super) async fn request(&mut self, step: Step<'_>) -> Result<Decoded, Error> {
        let Step { context, target, .. } = step;
        let mut search = Search::new(self.learned(context, |learned| learned.form.clone())?);
        let (mut retries, mut throttles) = (0, 0);
        let pace = context.row.as_ref().map(|row| &row.pace);
        let successes = pace.map(|pace| pace.successes());
        let error_of = |failure: &Failure| failure.to_error(target, &context.egress.scanner());
        loop {
            let permit = OptionFuture::from(pace.map(|pace| pace.acquire())).await;
            let failure = match step.send(&mut self.body, &search.form, false).await {
                Ok(reply) => {
                    permit.into_iter().for_each(|permit| permit.succeeded());
                    search.form.media.images &= !reply.dropped_images;
                    self.learned(context, |learned| learned.succeeded(step, search.form))?;
                    return Ok(reply);
                }
                Err(Failure::Host(error)) => return Err(error),
                Err(failure) => failure,
            };
            context.discard_reply();
            let throttled =
                permit.filter(|_| failure.is_throttle()).map(|permit| permit.throttled()).is_some();
            let accepted = self.learned(context, |learned| learned.accepted.clone())?;
            if let Some(name) = step.refused_image(&failure, &accepted) {
                let cause = error_of(&failure).to_string().trim_end_matches('.').into();
                return Err(Error::Attachment { name, cause });
            }
            let candidates = |form: &Form| step.candidates(form, &accepted);
            let remedy = match failure.remedy(retries + throttles) {
                // Some servers report what they do not support as a fault of their own.
                Remedy::Wait(_) if search.has_named_change(&failure, &candidates(&search.form)) => {
                    Remedy::None
                }
                remedy => remedy,
            };
            match remedy {
                Remedy::Shorten => self.make_room(step, &search.form, error_of(&failure)).await?,
                Remedy::Wait(delay) if throttled && throttles < MAX_ROW_THROTTLES => {
                    throttles += 1;
                    tokio::time::sleep(delay).await;
                }
                // Other rows got through meanwhile, so the fault is this one's.
                Remedy::Wait(_) if throttled && pace.map(|pace| pace.successes()) != successes => {
                    return Err(Error::Reply {
                        origin: target.origin.clone(),
                        cause: "it kept answering with HTTP 429".into(),
                    });
                }
                Remedy::Wait(delay) if !throttled && retries < MAX_RETRIES => {
                    retries += 1;
                    let (error, seconds) = (error_of(&failure), delay.as_secs_f64());
                    let next =
                        format!("Trying again in {seconds:.1} s ({retries} of {MAX_RETRIES}).");
                    context.notice(Notice::Retry, format!("{error}\n{next}"));
                    tokio::time::sleep(delay).await;
                }
                Remedy::Wait(_) | Remedy::None => {
                    let Err(failure) = search.advance(failure, candidates) else { continue };
                    if !failure.blames_request() || !step.accepts_prompt_alone(&search.form).await {
                        return Err(error_of(&failure));
                    }
                    if !compact::shorten(context, self.fresh(), Cause::Refused).await? {
                        return Err(Error::History(error_of(&failure).to_string()));
                    }
                }
            }
        }
    }

    /// Shortens the history after the server has said, in `error`, that the request is too long.
    async fn make_room(&self, step: Step<'_>, form: &Form, error: Error) -> Result<(), Error> {
        let context = step.context;
        // Only the vendor can tell how much room an attachment takes.
        let has_attachments =
            context.history().current_prompt().is_some_and(|it| !it.attachments.is_empty());
        let could_fit = !has_attachments || step.accepts_prompt_alone(form).await;
        if could_fit && compact::shorten(context, self.fresh(), Cause::Overflow).await? {
            return Ok(());
        }
        let window = step.draft(form).window().filter(|_| form.wire == WireFormat::Ollama);
        let advice = window.map(|tokens| {
            format!(" (Ollama has a context of {tokens} tokens. `context_tokens` changes that.)")
        });
        Err(Error::Context(format!("{error}{}", advice.unwrap_or_default())))
    }
}
