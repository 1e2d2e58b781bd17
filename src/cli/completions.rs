//! Completion scripts.

use clap::CommandFactory as _;

use super::Cli;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// Git's own bash completion calls `_git_workit`, with the words of the whole git command line.
const BASH_UNDER_GIT: &str = r#"
_git_workit() {
    local start=1
    while [[ $start -lt $COMP_CWORD && ${COMP_WORDS[start]} != workit ]]; do ((start++)); done
    local COMP_WORDS=(git-workit "${COMP_WORDS[@]:start+1}") COMP_CWORD=$((COMP_CWORD - start))
    _workit git-workit "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
    COMPREPLY=("${COMPREPLY[@]/%/ }")
}
complete -F _workit -o bashdefault -o default git-workit
"#;

/// Git's completion in fish 3.6 means to hand over by itself, and gets the name wrong.
const FISH_UNDER_GIT: &str = r#"
complete -c git -f -n "__fish_git_using_command workit" -a "(__fish_git_complete_custom_command workit)"
"#;

/// In zsh, git's completion hands over to that of `git-workit` by itself.
pub fn script(shell: Shell) -> String {
    let generate = |shell: clap_complete::Shell, name: &str| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut <Cli>::command().name("workit"), name, &mut script);
        String::from_utf8_lossy(&script).into_owned()
    };
    match shell {
        // The bash generator cannot tell a hyphen in the name from a subcommand.
        Shell::Bash => generate(clap_complete::Shell::Bash, "workit") + BASH_UNDER_GIT,
        Shell::Zsh => generate(clap_complete::Shell::Zsh, "git-workit"),
        Shell::Fish => generate(clap_complete::Shell::Fish, "git-workit") + FISH_UNDER_GIT,
    }
}
