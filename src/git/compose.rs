//! Making merges, squashes and rebases with no checkout. They stay in a scratch folder until kept.

use std::cell::RefCell;

use super::{
    Attributes, BString, ByteSlice, Commit, Error, Gitlink, ObjectKind, Oid, Repo, Result, Runner,
    Scratch, Trial, View, draft_merges, parse_oid, parse_oids, submodules, tree,
};

pub struct Composer<'a> {
    pub(super) repo: &'a Repo,
    pub scratch: Scratch,
    git: Runner,
    /// The user, now.
    pub author: BString,
    committer: BString,
    signs: bool,
    /// Those of the tree that was last merged into.
    attributes: RefCell<Option<(Oid, Attributes)>>,
}

impl Repo {
    /// `name` and `email` are the author's, and the committer's too if git knows of none.
    pub fn composer(&self, name: &str, email: &str) -> Result<Composer<'_>> {
        let git = self.git.clone().variable("GIT_AUTHOR_NAME", name);
        let git = git.variable("GIT_AUTHOR_EMAIL", email);
        let signature =
            |name| Ok::<_, Error>(BString::from(git.command(["var", name]).read()?.trim()));
        let author = signature("GIT_AUTHOR_IDENT")?;
        let committer = signature("GIT_COMMITTER_IDENT").unwrap_or_else(|_| author.clone());
        let (scratch, signs) = (self.scratch()?, self.config.boolean("commit.gpgSign")?);
        let git = scratch.git.clone().raw();
        let (signs, attributes) = (signs == Some(true), RefCell::default());
        Ok(Composer { repo: self, scratch, git, author, committer, signs, attributes })
    }

    /// For merges that are only looked at. It can make no commit.
    pub fn reading_composer(&self) -> Result<Composer<'_>> {
        let (scratch, nobody) = (self.scratch()?, BString::default);
        let (git, attributes) = (scratch.git.clone().raw(), RefCell::default());
        let (author, committer) = (nobody(), nobody());
        Ok(Composer { repo: self, scratch, git, author, committer, signs: false, attributes })
    }

    /// The newest commits that `tips` reach, back to the time `since`, whose message has `word`.
    pub fn commits_that_say(
        &self,
        word: &str,
        tips: &[Oid],
        since: i64,
        most: usize,
    ) -> Result<Vec<Oid>> {
        let limits = [format!("--max-age={}", since.max(0)), format!("--max-count={most}")];
        let git = self.git.clone().raw();
        let list =
            git.command(["rev-list", "--date-order", "-i", "-F", "--grep", word]).args(limits);
        Ok(parse_oids(
            self.hash(),
            &list.args(tips.iter().map(Oid::to_string)).args(["--"]).read()?,
        ))
    }

    /// The commits that `tips` reach, back to one that was committed before `since`.
    pub fn commits_since(&self, tips: &[Oid], since: i64) -> Result<Vec<Oid>> {
        let input: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
        let options = ["rev-list", &format!("--max-age={}", since.max(0)), "--stdin"];
        let listing = self.git.clone().raw().command(options).input(input).read()?;
        Ok(parse_oids(self.hash(), &listing))
    }

    /// The commits that `tip` reaches and none of `others` does, parents first. `option` is one of
    /// `git rev-list`.
    pub fn commits_between(&self, others: &[Oid], tip: Oid, option: &str) -> Result<Vec<Oid>> {
        let input: String = others.iter().map(|other| format!("^{other}\n")).collect();
        let options = ["rev-list", "--reverse", "--topo-order", option, "--stdin"];
        let listing =
            self.git.clone().raw().command(options).input(format!("{tip}\n{input}")).read()?;
        Ok(parse_oids(self.hash(), &listing))
    }
}

impl Composer<'_> {
    pub fn read(&self, commit: Oid) -> Result<Commit> {
        self.scratch.objects.commit(commit)
    }

    /// A commit of the repository, with its author and message in UTF-8.
    pub fn read_as_text(&self, id: Oid) -> Result<Commit> {
        let (mut commit, bytes) =
            (self.read(id)?, self.scratch.objects.read(id, ObjectKind::Commit)?);
        let mut headers = bytes.lines().take_while(|line| !line.is_empty());
        if headers.any(|line| line.starts_with(b"encoding ")) {
            let options =
                ["rev-list", "-1", "--no-commit-header", "--encoding=UTF-8", "--date=raw"];
            let list =
                self.git.command(options).args(["--format=%an <%ae> %ad%n%B", &id.to_string()]);
            let text = list.read()?;
            let (author, message) = text.split_once_str("\n").unwrap_or_default();
            (commit.author, commit.message) = (author.into(), message.into());
        }
        Ok(commit)
    }

    pub fn view(&self) -> View<'_> {
        View::raw(&self.scratch.objects)
    }

    pub fn drivers_said(&self) -> Option<String> {
        self.scratch.drivers_said()
    }

    /// The commits that `new` reaches and `old` does not.
    pub fn gained(&self, old: Oid, new: Oid) -> Result<Vec<Oid>> {
        self.scratch.objects.flush()?;
        let listing = self.git.command(["rev-list", &format!("{old}..{new}")]).read()?;
        Ok(parse_oids(old.kind(), &listing))
    }

    /// The commits of submodules that `new` or its history names, and `old` did not.
    pub fn gitlinks(&self, old: Oid, new: Oid) -> Result<Vec<Gitlink>> {
        let trees = (self.read(old)?.tree, self.read(new)?.tree);
        submodules::gained(self.view(), trees, || self.gained(old, new))
    }

    /// Merges `head` into `tip`, which is taken to hold the changes of the commits `absorbed`, as
    /// it does after they were squashed into it.
    pub fn merge(&self, tip: Oid, head: Oid, absorbed: &[Oid]) -> Result<Trial> {
        let parents = [&[tip], absorbed].concat();
        let ours =
            if absorbed.is_empty() { tip } else { self.stand_in(self.read(tip)?.tree, parents)? };
        self.try_merge(ours, head)
    }

    /// Applies to `tip` what `commit` changes. Git 2.39 cannot be told which merge base to use, so
    /// a stand-in for `tip` has it as its parent.
    pub fn pick(&self, tip: Oid, commit: Oid) -> Result<Trial> {
        let ours = self.stand_in(self.read(tip)?.tree, self.read(commit)?.parents)?;
        self.try_merge(ours, commit)
    }

    /// The commit `on`, with the change from one commit to another applied.
    pub fn apply(&self, on: Oid, from: Oid, to: Oid) -> Result<Trial> {
        Ok(self.draft(on, from, to)?.0)
    }

    /// As [`Self::apply`], with the tree even if it has markers.
    pub fn draft(&self, on: Oid, from: Oid, to: Oid) -> Result<(Trial, Option<Oid>)> {
        let side = |commit| self.stand_in(self.read(commit)?.tree, vec![from]);
        self.draft_merge(side(on)?, side(to)?)
    }

    /// As an approval has it.
    pub fn patch_digest(&self, from: Oid, to: Oid) -> Result<[u8; 32]> {
        self.scratch.objects.flush()?;
        super::patch_digest(&self.scratch.reader, from, to, 1)
    }

    /// One commit that stands for the bases of a change, of which there must be one at least.
    pub fn start(&self, bases: &[Oid]) -> Result<Oid> {
        bases[1..].iter().try_fold(bases[0], |start, &base| match self.try_merge(start, base)? {
            Trial::Clean(tree) => self.stand_in(tree, vec![start, base]),
            _ => Ok(base),
        })
    }

    pub fn stand_in(&self, tree: Oid, parents: Vec<Oid>) -> Result<Oid> {
        self.scratch.objects.stage(ObjectKind::Commit, Commit::stand_in(tree, parents).to_bytes())
    }

    fn try_merge(&self, ours: Oid, theirs: Oid) -> Result<Trial> {
        Ok(self.draft_merge(ours, theirs)?.0)
    }

    fn draft_merge(&self, ours: Oid, theirs: Oid) -> Result<(Trial, Option<Oid>)> {
        self.scratch.objects.flush()?;
        let git = self.scratch.merger(&self.attributes_of(self.read(ours)?.tree)?)?.raw();
        Ok(draft_merges(&git, &[(ours, theirs)])?.remove(0))
    }

    /// Most merges change none, and finding them takes a walk of the whole tree.
    fn attributes_of(&self, tree: Oid) -> Result<Attributes> {
        let are_same = |last: Oid| -> Result<bool> {
            let changed = tree::Reader::default().changed_paths(self.view(), last, tree)?;
            Ok(!changed.iter().any(|path| Attributes::are_in(path)))
        };
        let attributes = match self.attributes.take() {
            Some((last, attributes)) if are_same(last)? => attributes,
            _ => Attributes::of(self.view(), tree)?,
        };
        self.attributes.replace(Some((tree, attributes.clone())));
        Ok(attributes)
    }

    /// A commit by the user, signed if `commit.gpgSign` says so.
    pub fn commit(
        &self,
        tree: Oid,
        parents: Vec<Oid>,
        author: BString,
        message: BString,
    ) -> Result<Oid> {
        let commit = Commit { tree, parents, author, committer: self.committer.clone(), message };
        if !self.signs {
            return self.scratch.objects.stage(ObjectKind::Commit, commit.to_bytes());
        }
        self.scratch.objects.flush()?;
        let mut git = self.git.clone().config("i18n.commitEncoding=UTF-8");
        for (role, signature) in [("AUTHOR", &commit.author), ("COMMITTER", &commit.committer)] {
            let parts = signature.splitn(3, |byte| b"<>".contains(byte));
            for (part, value) in ["NAME", "EMAIL", "DATE"].into_iter().zip(parts) {
                git = git.variable(
                    format!("GIT_{role}_{part}"),
                    crate::os::path_from_bytes(value.trim()),
                );
            }
        }
        let parents = commit.parents.iter().flat_map(|parent| ["-p".into(), parent.to_string()]);
        let sign = git.command(["commit-tree", "-S"]).args(parents).args([tree.to_string()]);
        let output = sign.input(commit.message).output()?;
        parse_oid(tree.kind(), output.stdout.trim()).ok_or(Error::Unsigned(output.stderr))
    }

    /// Copies into the repository what was made here for `tip`, which was built on `base`.
    pub fn keep(&self, base: Oid, tip: Oid) -> Result<()> {
        self.scratch.objects.flush()?;
        if base == tip {
            return Ok(());
        }
        let pack = self.git.command(["pack-objects", "--quiet", "--revs", "--local", "--stdout"]);
        let pack = pack.input(format!("{tip}\n^{base}\n")).read()?;
        self.repo.git.clone().raw().command(["index-pack", "--stdin"]).input(pack).read().map(drop)
    }
}
