//! Turns the bytes of a web page into compact Markdown.

use std::{collections::HashMap, sync::LazyLock};

use encoding_rs::Encoding;
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{HandlerResult, Handlers},
    node::Node,
    options::{BulletListMarker, NestingDepthLimit, Options},
};
use regex::bytes::Regex;

use crate::files::decode_text;

/// Browsers give up at about this depth too.
const MAX_DEPTH: usize = 512;
/// The parser's time grows with the square of the depth, so a page far deeper is never given to it.
const MAX_UNCLOSED: usize = 5000;
/// The converter recurses, and a thread's usual stack is too small for the deepest page.
const STACK_BYTES: usize = 32 << 20;

/// These are no part of what a page says.
const SKIPPED: [&str; 14] = [
    "head", "script", "style", "template", "noscript", "nav", "footer", "svg", "img", "iframe",
    "button", "select", "input", "dialog",
];
/// These have no end tag, or one that may be left out.
const FLAT: [&str; 20] = [
    "area", "base", "br", "col", "dd", "dt", "embed", "hr", "img", "input", "li", "link", "meta",
    "option", "p", "source", "td", "th", "tr", "wbr",
];

/// The text of a response with this `Content-Type`. An error completes "The page …".
pub(super) fn text(content_type: &str, bytes: &[u8]) -> Result<String, String> {
    let text = decode_text(bytes, named_encoding(content_type, bytes)).ok_or("is not text")?;
    let start = text.trim_start().get(..14).unwrap_or_default().to_ascii_lowercase();
    let looks_like_html = start.starts_with("<!doctype html") || start.starts_with("<html");
    if !(content_type.contains("html") || (content_type.is_empty() && looks_like_html)) {
        return Ok(text);
    }
    if is_far_too_deep(text.as_bytes()) {
        return Err("is nested too deeply to read".into());
    }
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || markdown(&text));
    let converted = thread.and_then(|thread| {
        thread.join().unwrap_or_else(|_| Err(std::io::Error::other("the converter failed")))
    });
    converted.map_err(|error| format!("can't be read: {error}"))
}

fn named_encoding(content_type: &str, bytes: &[u8]) -> Option<&'static Encoding> {
    static CHARSET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)charset\s*=\s*["']?([\w-]+)"#).expect("valid regex"));
    let named = |text| Encoding::for_label(&CHARSET.captures(text)?[1]);
    let in_page =
        || named(&bytes[..bytes.len().min(1024)]).filter(|_| content_type.contains("html"));
    named(content_type.as_bytes()).or_else(|| in_page().map(Encoding::output_encoding))
}

fn is_far_too_deep(html: &[u8]) -> bool {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)<(/?)([a-zA-Z][^\s/<>]*)[^<>]*>").expect("valid regex"));
    let (mut open, mut unclosed) = (HashMap::<_, usize>::new(), 0);
    TAG.captures_iter(html).any(|tag| {
        let name = String::from_utf8_lossy(&tag[2]).to_ascii_lowercase();
        // Only in a drawing does a slash at its end close a tag.
        let in_drawing = open.get("svg").is_some_and(|count| *count > 0);
        if FLAT.contains(&&*name) || (in_drawing && tag[0].ends_with(b"/>")) {
            return false;
        }
        let count = open.entry(name).or_default();
        unclosed -= *count;
        *count = if tag[1].is_empty() { *count + 1 } else { count.saturating_sub(1) };
        unclosed += *count;
        unclosed > MAX_UNCLOSED
    })
}

fn markdown(html: &str) -> std::io::Result<String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        ..Options::default()
    };
    let builder = HtmlToMarkdown::builder().options(options).skip_tags(SKIPPED.into());
    let converter = builder.add_handler(vec!["a"], link).build();
    let tree = converter.html_to_tree(html)?;
    let is_main = |node: &Node<'_>| {
        node.tag_name() == Some("main") || node.attr("role").is_some_and(|role| &*role == "main")
    };
    match tree.root().find(is_main) {
        Some(main) => converter.convert(main),
        None => converter.convert(&tree),
    }
}

/// Keeps only the text of a link that is in code, has no text, or leads to the same page.
fn link(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let leads_away = element.node.attr("href").is_some_and(|href| !href.starts_with('#'));
    if !leads_away || element.context.literal {
        return Some(handlers.walk_children(element.node, element.context));
    }
    handlers.fallback(element).filter(|link| !link.content.trim_start().starts_with("[]("))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_its_content_and_loses_its_furniture() {
        let page = "<html><head><style>a{}</style></head><body><nav>Menu</nav><p>Banner</p><main>
            <h1><a href='#top'>Fit</a><a href='/'><img src=a></a></h1><script>x()</script><ul><li>See <a href='/lm'>lm</a></ul><pre><code><a href='#1'></a><a href='/a'>a</a> &lt;- 1</code></pre>
            <table><tr><th>x</th><th>long name</th></tr><tr><td>1</td><td>2</td></tr></table></main>";
        let text = text("text/html", page.as_bytes()).unwrap();
        assert!(text.starts_with("# Fit\n\n- See [lm](/lm)\n\n```\na <- 1\n```\n\n"), "{text}");
        assert!(text.ends_with("| 1 | 2 |"), "{text}");
    }

    #[test]
    fn the_encoding_comes_from_the_header_the_page_or_the_bytes() {
        for (content_type, bytes) in [
            ("text/plain; charset=ISO-8859-1", &b"caf\xe9"[..]),
            ("text/html", b"<meta charset='macintosh'>caf\x8e"),
            ("text/csv", b"caf\xe9"),
            ("", "\u{feff}café".as_bytes()),
            ("text/plain", b"\xff\xfec\0a\0f\0\xe9\0"),
        ] {
            assert_eq!(text(content_type, bytes).unwrap(), "café", "{content_type}");
        }
    }

    #[test]
    fn a_deep_page_is_read_or_refused_and_a_long_one_is_read() {
        let read = |piece: &str, count| {
            text("text/html", format!("{}end", piece.repeat(count)).as_bytes())
        };
        assert_eq!(read("<div>", 500).unwrap(), "end");
        assert!(read("<div>", 1000).unwrap_err().contains("depth"));
        for piece in ["<div>", "<div/>", "<div></b>", "<ul><li>"] {
            assert!(read(piece, 200_000).unwrap_err().contains("too deeply"), "{piece}");
        }
        assert!(read("<p>a<br><svg><path/></svg>", 6000).unwrap().ends_with("end"));
    }
}
