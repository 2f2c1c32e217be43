//! Renders untrusted Markdown as HTML. Raw HTML is escaped, no resource is fetched, and only HTTP(S) and `mailto:`
//! destinations become links.

use askama::filters::{Html, Safe, escape};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

const ALLOWED_URL_PREFIXES: [&str; 3] = ["https://", "http://", "mailto:"];

/// Renders an item's body as sanitized HTML.
pub fn render_markdown(text: &str) -> Safe<String> {
    // The event that closes each open link or image.
    let mut closing_events = Vec::new();
    let events =
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS);
    let events = events.map(|event| match event {
        Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        // An image becomes a link. A disallowed destination is displayed as text, because agents receive it too.
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            if link_type == LinkType::Email || ALLOWED_URL_PREFIXES.iter().any(|prefix| dest_url.starts_with(prefix)) {
                closing_events.push(Event::End(TagEnd::Link));
                Event::Start(Tag::Link { link_type, dest_url, title, id })
            } else {
                closing_events.push(Event::Text(format!(" ({dest_url})").into()));
                Event::Text("".into())
            }
        }
        Event::End(TagEnd::Link | TagEnd::Image) => closing_events.pop().unwrap_or(Event::Text("".into())),
        // Alignment would be an inline style, which the content security policy forbids.
        Event::Start(Tag::Table(columns)) => Event::Start(Tag::Table(vec![Alignment::None; columns.len()])),
        Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
            level: clamp_heading_level(level),
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        }),
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(clamp_heading_level(level))),
        event => event,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    Safe(html)
}

/// Escapes a message or an item preview, and renders only its code spans.
///
/// An unterminated span, as in truncated text, extends to the end of `text`.
pub fn render_inline_code(text: impl ToString) -> Safe<String> {
    let Ok(escaped) = escape(text.to_string(), Html);
    let escaped = escaped.to_string().replace("```", "`");
    let mut html = String::new();
    for (index, segment) in escaped.split('`').enumerate() {
        if index % 2 == 0 {
            html.push_str(segment);
        } else {
            html.extend(["<code>", segment, "</code>"]);
        }
    }
    Safe(html)
}

/// Converts `H1` to `H2`, because the page title is the only `<h1>`.
fn clamp_heading_level(level: HeadingLevel) -> HeadingLevel {
    level.max(HeadingLevel::H2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn raw_html_and_disallowed_links_render_as_text() {
        assert_eq!(render_markdown("a <b>c</b>").0, "<p>a &lt;b&gt;c&lt;/b&gt;</p>\n");
        assert_eq!(render_inline_code("`<b>` or `i").0, "<code>&#60;b&#62;</code> or <code>i</code>");
        assert_eq!(render_markdown("[run](javascript:go())").0, "<p>run (javascript:go())</p>\n");
        assert_eq!(
            render_markdown("![chart](https://example.com/a.png)").0,
            "<p><a href=\"https://example.com/a.png\">chart</a></p>\n"
        );
    }

    const FRAGMENTS: &[&str] = &[
        "<script>",
        "<img src=x>",
        "<!--",
        "-->",
        "[",
        "![",
        "](",
        ")",
        "]: ",
        "<",
        ">",
        "\"",
        "javascript:x",
        "https://a",
        "\n",
        "\n\n",
        "```",
        "# ",
        "|a|\n|:-:|\n",
        " ",
        "x",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn output_contains_only_safe_tags(fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..12)) {
            let Safe(html) = render_markdown(&fragments.concat());
            for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
                let is_safe_without_attributes =
                    !tag.contains(' ') && !["script", "img"].contains(&tag) && !tag.starts_with('!');
                let is_https_link = tag.starts_with("a href=\"https://");
                prop_assert!(is_safe_without_attributes || is_https_link || tag == "br /" || tag == "hr /", "{tag}");
            }
        }
    }
}
