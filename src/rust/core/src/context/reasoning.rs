//! Takes a model's reasoning out of the text of its reply, as that streams.
//!
//! Most servers send reasoning in a field of its own. Others pass on what the model wrote, which is
//! `<think>`, the reasoning, `</think>` and then the answer. Where the prompt's template holds the
//! opening tag, the reply has only the closing one.

const TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
];

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    Thought(String),
    /// All the text so far was reasoning.
    AllWasThought,
}

#[derive(Default)]
pub(super) struct Splitter {
    place: Place,
    /// Text that may be the start of a tag.
    held: String,
    /// The first few characters of the answer's current line.
    line_start: String,
    in_code_block: bool,
    /// Whether the answer has had an opening tag. If so it is discussing such tags, and a closing
    /// one is plain text.
    quotes_tags: bool,
}

#[derive(Default, Clone, Copy)]
enum Place {
    #[default]
    Start,
    Reasoning {
        closing: &'static str,
    },
    AfterReasoning,
    Answer,
}

impl Splitter {
    pub fn push(&mut self, text: &str) -> Vec<Piece> {
        self.held.push_str(text);
        let mut pieces = Vec::new();
        while self.advance(&mut pieces) {}
        pieces
    }

    /// What was still held when the reply ended.
    pub fn finish(self) -> Option<Piece> {
        match self.place {
            _ if self.held.is_empty() => None,
            Place::Reasoning { .. } => Some(Piece::Thought(self.held)),
            _ => Some(Piece::Text(self.held)),
        }
    }

    /// Passes on as much as is certain. Returns `true` if it has moved to another place.
    fn advance(&mut self, pieces: &mut Vec<Piece>) -> bool {
        match self.place {
            Place::Start | Place::AfterReasoning => {
                if matches!(self.place, Place::AfterReasoning) {
                    self.held = self.held.trim_start().into();
                }
                let text = self.held.trim_start();
                if let Some((opening, closing)) = TAGS.iter().find(|tag| text.starts_with(tag.0)) {
                    self.held = text[opening.len()..].into();
                    self.place = Place::Reasoning { closing };
                } else if TAGS.iter().any(|tag| tag.0.starts_with(text)) && self.held.len() < 100 {
                    return false;
                } else {
                    self.place = Place::Answer;
                }
                true
            }
            Place::Reasoning { closing } => {
                let found = self.held.find(closing);
                let end = found.unwrap_or_else(|| start_of_partial(&self.held, closing));
                pieces.extend((end > 0).then(|| Piece::Thought(self.held.drain(..end).collect())));
                if found.is_some() {
                    self.held.drain(..closing.len());
                    self.place = Place::AfterReasoning;
                }
                found.is_some()
            }
            Place::Answer => self.advance_in_answer(pieces),
        }
    }

    /// Looks for a closing tag that starts a line of prose.
    fn advance_in_answer(&mut self, pieces: &mut Vec<Piece>) -> bool {
        let (mut end, mut closing) = (0, None);
        for line in self.held.split_inclusive('\n') {
            if self.line_start.is_empty() && !self.in_code_block && !self.quotes_tags {
                closing = TAGS.iter().map(|tag| tag.1).find(|tag| line.starts_with(tag));
                if closing.is_some() || TAGS.iter().any(|tag| tag.1.starts_with(line)) {
                    break;
                }
            }
            end += line.len();
            self.line_start
                .extend(line.chars().take(16usize.saturating_sub(self.line_start.len())));
            if line.ends_with('\n') {
                let start = std::mem::take(&mut self.line_start);
                self.in_code_block ^= start.trim_start().starts_with("```");
                self.quotes_tags |= TAGS.iter().any(|tag| start.starts_with(tag.0));
            }
        }
        pieces.extend((end > 0).then(|| Piece::Text(self.held.drain(..end).collect())));
        if let Some(tag) = closing {
            self.held.drain(..tag.len());
            self.place = Place::AfterReasoning;
            pieces.push(Piece::AllWasThought);
        }
        closing.is_some()
    }
}

/// Where the end of `text` begins to spell `tag`, or else its length.
pub(super) fn start_of_partial(text: &str, tag: &str) -> usize {
    let matched = (1..tag.len()).rev().find(|length| text.ends_with(&tag[..*length]));
    text.len() - matched.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The thought and the answer, which must be the same however the reply is cut into pieces.
    fn split(reply: &str) -> (String, String) {
        let chars: Vec<char> = reply.chars().collect();
        let mut results = (1..=chars.len()).map(|size| {
            let mut splitter = Splitter::default();
            let mut pieces: Vec<_> = chars
                .chunks(size)
                .flat_map(|part| splitter.push(&String::from_iter(part)))
                .collect();
            pieces.extend(splitter.finish());
            let (mut thought, mut answer) = (String::new(), String::new());
            for piece in pieces {
                match piece {
                    Piece::Text(text) => answer += &text,
                    Piece::Thought(text) => thought += &text,
                    Piece::AllWasThought => thought += &std::mem::take(&mut answer),
                }
            }
            (thought, answer)
        });
        let first = results.next().unwrap();
        assert!(results.all(|other| other == first), "{reply}");
        first
    }

    #[test]
    fn reasoning_in_tags_is_not_the_answer() {
        assert_eq!(split("\n<think>é <b> 41</think>\n\n42"), ("é <b> 41".into(), "42".into()));
        assert_eq!(split("[THINK]a[/THINK]<think>b</think>42"), ("ab".into(), "42".into()));
        assert_eq!(split("<think>cut off </th"), ("cut off </th".into(), String::new()));
    }

    #[test]
    fn a_closing_tag_alone_ends_reasoning_that_the_template_opened() {
        assert_eq!(split("```\n41\n```\n</think>\n42"), ("```\n41\n```\n".into(), "42".into()));
    }

    #[test]
    fn an_answer_that_mentions_the_tags_is_whole() {
        for reply in [
            " <table>",
            "<thin",
            "Strip `<think>` and `</think>`.\n</",
            "Like so:\n```\n</think>\n```",
            "Like so:\n<think>\na\n</think>\nb",
        ] {
            assert_eq!(split(reply), (String::new(), reply.into()));
        }
    }
}
