//! Stored Markdown as markup that can neither run nor load anything.

use git_workit::text::{is_control, mask_tokens};
use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};

fn is_safe(kind: LinkType, address: &str) -> bool {
    let address = address.to_ascii_lowercase();
    kind == LinkType::Email
        || ["http://", "https://", "mailto:"].iter().any(|it| address.starts_with(it))
}

pub fn markdown(text: &str) -> Markup {
    let text = &*mask_tokens(text);
    let spell = |c: char| match is_control(c) && !"\t\r\n".contains(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    let spelled = |text: &str| CowStr::from(String::from_iter(text.chars().map(spell)));
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let ours = |markup: &'static str| Event::InlineHtml(markup.into());
    let (mut links, mut last_text) = (Vec::new(), CowStr::from(""));
    let defuse = |event| match event {
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
            last_text = text;
            Event::Text(spelled(&last_text))
        }
        Event::Code(text) => Event::Code(spelled(&text)),
        Event::Start(
            Tag::HtmlBlock | Tag::CodeBlock(CodeBlockKind::Indented | CodeBlockKind::Fenced(_)),
        ) => ours("<pre>"),
        Event::End(TagEnd::HtmlBlock | TagEnd::CodeBlock) => ours("</pre>"),
        // The page has an outline of its own.
        Event::Start(Tag::Heading { .. }) => ours("<p class=\"heading\">"),
        Event::End(TagEnd::Heading(_)) => ours("</p>"),
        Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
        // An image becomes a link to it.
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let is_link = is_safe(link_type, &dest_url) && !links.contains(&None);
            // A relative link leads nowhere from here, but its path says where to look.
            links.push((!is_link).then(|| dest_url.clone()));
            if is_link {
                Event::Start(Tag::Link { link_type, dest_url, title, id })
            } else {
                ours("")
            }
        }
        Event::End(TagEnd::Link | TagEnd::Image) => match links.pop() {
            Some(None) => Event::End(TagEnd::Link),
            Some(Some(path)) if !path.is_empty() && path != last_text => {
                Event::Text(spelled(&format!(" ({path})")))
            }
            _ => ours(""),
        },
        event => event,
    };
    let mut markup = String::new();
    pulldown_cmark::html::push_html(&mut markup, Parser::new_ext(text, options).map(defuse));
    // Stored text cannot hold these tags, since its own are escaped.
    let markup = markup.replace("<table>", "<table tabindex=\"0\">");
    html! { div.prose.text { (PreEscaped(markup)) } }
}
