//! The parts of a commit that we read and write.

use super::{BString, ByteSlice, Oid, parse_oid};

/// A commit without its optional headers.
///
/// Deviation: gix's parser rejects odd signatures that git accepts, and rewriting a log has to
/// keep them byte for byte, so they stay unparsed here.
#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    /// `Name <email> seconds zone`.
    pub author: BString,
    pub committer: BString,
    pub message: BString,
}

impl Commit {
    pub fn parse(hash: gix::hash::Kind, bytes: &[u8]) -> Option<Self> {
        let (headers, message) = bytes.split_once_str("\n\n").unwrap_or((bytes, b""));
        let mut lines = headers.split(|&byte| byte == b'\n').peekable();
        let tree = parse_oid(hash, lines.next()?.strip_prefix(b"tree ")?)?;
        let mut parents = Vec::with_capacity(1);
        while let Some(line) = lines.next_if(|line| line.starts_with(b"parent ")) {
            parents.push(parse_oid(hash, &line["parent ".len()..])?);
        }
        let header = |name: &[u8]| {
            lines.clone().find_map(|line| line.strip_prefix(name)).unwrap_or_default().into()
        };
        Some(Self {
            tree,
            parents,
            author: header(b"author "),
            committer: header(b"committer "),
            message: message.into(),
        })
    }

    /// A commit that only gives a trial merge a tree and a history.
    pub fn stand_in(tree: Oid, parents: Vec<Oid>) -> Self {
        // Git finds merge bases by date, and is slow to if a commit is older than its parents.
        let author = Self::signature(b"", b"", i32::MAX.into());
        Self { tree, parents, committer: author.clone(), author, message: "".into() }
    }

    /// The tree and the parents of a commit, without parsing the rest.
    pub(super) fn links(hash: gix::hash::Kind, bytes: &[u8]) -> impl Iterator<Item = Oid> {
        bytes.lines().map_while(move |line| {
            parse_oid(hash, line.strip_prefix(b"tree ").or(line.strip_prefix(b"parent "))?)
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut headers = format!("tree {}\n", self.tree);
        for parent in &self.parents {
            headers += &format!("parent {parent}\n");
        }
        let parts: [&[u8]; 7] = [
            headers.as_bytes(),
            b"author ",
            &self.author,
            b"\ncommitter ",
            &self.committer,
            b"\n\n",
            &self.message,
        ];
        parts.concat()
    }

    /// A signature at `+0000` that `git fsck --strict` accepts, whatever the name and time.
    pub fn signature(name: &[u8], email: &[u8], seconds: i64) -> BString {
        let clean = |text: &[u8]| -> Vec<u8> {
            let kept = text.iter().copied().filter(|byte| !matches!(byte, b'<' | b'>' | 0..0x20));
            kept.collect::<Vec<_>>().trim_ascii().to_vec()
        };
        let name =
            Some(clean(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "unknown".into());
        let time = format!("> {} +0000", seconds.max(0));
        [&name[..], b" <", &clean(email), time.as_bytes()].concat().into()
    }

    /// The author's name and email address.
    pub fn author_identity(&self) -> (&[u8], &[u8]) {
        let (name, rest) = self.author.split_once_str("<").unwrap_or_default();
        (name, rest.split_once_str(">").unwrap_or_default().0)
    }

    pub fn is_committed_by_author(&self) -> bool {
        let [author, committer] =
            [&self.author, &self.committer].map(|it| it.split_str(">").next());
        author == committer
    }

    /// The committer's time in seconds.
    pub fn time(&self) -> i64 {
        signature_time(&self.committer)
    }

    /// The author's time in seconds, which a rebase, an amend and a cherry-pick all keep.
    pub fn author_time(&self) -> i64 {
        signature_time(&self.author)
    }

    /// What a commit has in common with its rewritten copies: its author, time and subject.
    pub fn authorship(&self) -> (BString, String) {
        (self.author.clone(), self.subject())
    }

    /// The values of the trailers called `name`, in any case.
    pub fn trailers(&self, name: &str) -> Vec<String> {
        let message = self.message.replace("\r\n", "\n");
        let body = gix::objs::commit::MessageRef::from_bytes(&message).body();
        let trailers = body.iter().flat_map(|body| body.trailers());
        trailers
            .filter(|trailer| trailer.token.eq_ignore_ascii_case(name.as_bytes()))
            .map(|trailer| trailer.value.to_string())
            .collect()
    }

    /// Its message without its trailers, and a line for each of those.
    pub fn text_and_trailers(&self) -> (String, Vec<String>) {
        let message = self.message.replace("\r\n", "\n");
        let parsed = gix::objs::commit::MessageRef::from_bytes(&message);
        let (mut text, mut trailers) =
            (format!("{}\n\n", parsed.title.trim_end().as_bstr()), Vec::new());
        for block in parsed.body().iter().flat_map(|body| body.message_blocks()) {
            text += &block.message.to_str_lossy();
            trailers.extend(block.trailers().map(|it| format!("{}: {}", it.token, it.value)));
        }
        (text.trim().into(), trailers)
    }

    /// Its message, with those of the lines `trailers` that it lacks at the end.
    pub fn message_with(&self, trailers: &[String]) -> BString {
        let mut message = BString::from(self.message.trim_end());
        let body = gix::objs::commit::MessageRef::from_bytes(&self.message).body();
        let mut gap =
            if body.is_some_and(|body| body.trailers().next().is_some()) { "\n" } else { "\n\n" };
        for trailer in
            trailers.iter().filter(|it| self.message.lines().all(|line| line != it.as_bytes()))
        {
            message.extend(std::mem::replace(&mut gap, "\n").bytes().chain(trailer.bytes()));
        }
        message.push(b'\n');
        message
    }

    pub fn subject(&self) -> String {
        self.message.lines().next().unwrap_or_default().to_str_lossy().into_owned()
    }
}

pub(super) fn signature_time(signature: &[u8]) -> i64 {
    let seconds = signature.rsplit_once_str(">").and_then(|(_, time)| time.fields().next());
    seconds.and_then(|seconds| seconds.to_str().ok()?.parse().ok()).unwrap_or(0)
}
