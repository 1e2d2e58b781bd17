//! The headings of a Markdown text.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

pub struct Heading {
    pub text: String,
    /// From the heading itself to the next one of its level or above, in bytes.
    pub section: Range<usize>,
    /// The position of the heading that it falls under.
    parent: Option<usize>,
}

pub struct Headings(pub Vec<Heading>);

impl Headings {
    pub fn of(text: &str) -> Self {
        let (mut all, mut is_inside) = (Vec::<Heading>::new(), false);
        let mut open: Vec<(HeadingLevel, usize)> = Vec::new();
        let parser = Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
        for (event, bytes) in parser.into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { level, .. }) => {
                    let start = text[..bytes.start].rfind('\n').map_or(0, |end| end + 1);
                    while let Some((_, ended)) = open.pop_if(|(other, _)| *other >= level) {
                        all[ended].section.end = start;
                    }
                    let parent = open.last().map(|&(_, parent)| parent);
                    open.push((level, all.len()));
                    all.push(Heading { text: String::new(), section: start..text.len(), parent });
                    is_inside = true;
                }
                Event::End(TagEnd::Heading(_)) => is_inside = false,
                event if is_inside => {
                    let words = match &event {
                        Event::Text(words) | Event::Code(words) | Event::InlineHtml(words) => words,
                        Event::SoftBreak => " ",
                        _ => "",
                    };
                    all.last_mut().into_iter().for_each(|it| it.text.push_str(words));
                }
                _ => {}
            }
        }
        Self(all)
    }

    /// The headings that the text at this byte falls under, the outermost first.
    pub fn above(&self, byte: usize) -> Vec<String> {
        let nearest = self.0.partition_point(|it| it.section.start <= byte).checked_sub(1);
        let chain = std::iter::successors(nearest, |&n| self.0[n].parent);
        let mut texts: Vec<_> = chain.map(|n| self.0[n].text.clone()).collect();
        texts.reverse();
        texts
    }
}
