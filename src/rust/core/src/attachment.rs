//! The images and PDFs that go with a prompt. A text file is no attachment here: it becomes a part
//! of the prompt's text.

use std::sync::Arc;

use crate::{govern::egress::Scanned, image::Image};

#[derive(Debug, Clone)]
pub(crate) struct Attachment {
    /// The file's path as the user gave it.
    pub name: Scanned,
    /// `None` once it has been dropped to save room.
    pub content: Option<Arc<Content>>,
}

#[derive(Debug)]
pub(crate) enum Content {
    Image(Image),
    Pdf { base64: String },
}

/// The kinds of attachment that a model can be sent.
#[derive(Debug, Default, Clone, Copy, PartialEq, Hash)]
pub(crate) struct Media {
    pub images: bool,
    pub pdfs: bool,
}

impl Media {
    pub const NONE: Self = Self { images: false, pdfs: false };

    pub fn includes(self, attachment: &Attachment) -> bool {
        attachment.content.is_some() && if attachment.is_pdf() { self.pdfs } else { self.images }
    }
}

impl Attachment {
    pub fn is_pdf(&self) -> bool {
        matches!(self.content.as_deref(), Some(Content::Pdf { .. }))
    }

    pub fn mime(&self) -> &str {
        match self.content.as_deref() {
            Some(Content::Image(image)) => image.mime(),
            _ => "application/pdf",
        }
    }

    pub fn base64(&self) -> &str {
        match self.content.as_deref() {
            Some(Content::Image(image)) => image.base64(),
            Some(Content::Pdf { base64 }) => base64,
            None => "",
        }
    }

    /// The line that names the attachment, for the model and for the audit.
    pub fn label(&self) -> String {
        let bytes = self.base64().trim_end_matches('=').len() * 3 / 4;
        format!("[Attached: {}, {}, {bytes} bytes]", self.name, self.mime())
    }

    /// The line that a model reads in its place.
    pub fn absence(&self) -> String {
        format!("[{} is no longer attached, so you can't see it.]", self.name)
    }
}

pub(crate) fn data_url(mime: &str, base64: &str) -> String {
    format!("data:{mime};base64,{base64}")
}
