//! The code that a spec claims, under `code:` in its front matter.

use yaml_rust2::parser::{Event, Parser};

/// The claims, or why the `code` entry cannot be read.
pub fn claims(spec: &str) -> Result<Vec<String>, String> {
    let mut lines = spec.lines();
    if lines.next().map(str::trim_end) != Some("---") {
        return Ok(Vec::new());
    }
    let front_matter = lines.take_while(|line| !matches!(line.trim_end(), "---" | "..."));
    // Only this entry goes to the parser: a title with a colon in it is not YAML, and is common.
    let mut lines = front_matter.skip_while(|line| {
        !line.strip_prefix("code").is_some_and(|rest| rest.trim_start().starts_with(':'))
    });
    let first = lines.next();
    let rest =
        lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '-', '#', ']']));
    let entry: Vec<_> =
        first.into_iter().chain(rest).map(|line| line.replace('\t', "  ")).collect();
    scalars(&entry.join("\n")).or_else(|error| {
        // To YAML a glob that begins with `*` is an alias, but nobody means that.
        let quoted: Vec<_> = entry.iter().map(|line| quote_glob(line)).collect();
        scalars(&quoted.join("\n")).map_err(|_| error)
    })
}

fn quote_glob(line: &str) -> String {
    match line.split_once(" *") {
        Some((start, glob)) if start.trim_end().ends_with([':', '-']) => {
            format!("{start} '*{}'", glob.trim_end())
        }
        _ => line.into(),
    }
}

/// Reads events one at a time and builds no document, so aliases and nesting cost nothing.
fn scalars(entry: &str) -> Result<Vec<String>, String> {
    let mut parser = Parser::new_from_str(entry);
    let (mut values, mut mappings) = (Vec::new(), 0);
    loop {
        match parser
            .next_token()
            .map_err(|error| format!("its `code` entry is not YAML: {}", error.info()))?
            .0
        {
            Event::StreamEnd => break,
            Event::MappingStart(..) if mappings > 0 => {
                return Err("its `code` entry is not a path or a list of paths".into());
            }
            Event::MappingStart(..) => mappings += 1,
            Event::Scalar(text, ..) => values.push(text),
            _ => {}
        }
    }
    let paths = values.iter().skip(1).flat_map(|value| value.lines()).map(str::trim);
    Ok(paths.filter(|path| !matches!(*path, "" | "~" | "null")).map(String::from).collect())
}
