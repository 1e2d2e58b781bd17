#!/bin/sh
# Scripted agents take a small plan to main, in a temporary folder. It needs no account or network
# beyond the build. To skip that, set WORKIT to the path of a `git-workit`.
set -eu

step() { printf '\n== %s\n' "$*"; }
show() { printf '$ %s\n' "$*"; "$@"; }

tour=$(mktemp -d "${TMPDIR:-/tmp}/workit-tour.XXXXXX")
mkdir "$tour/bin"
if [ -z "${WORKIT:-}" ]; then
    step "Building git workit, which takes some minutes the first time"
    cd "$(dirname "$0")/.."
    cargo install --locked --path . --root "$tour" --no-track
else
    cp "$WORKIT" "$tour/bin/git-workit"
fi

# Your own settings of git stay out of it.
cat >"$tour/env.sh" <<END
export PATH="$tour/bin:\$PATH" GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
cd "$tour/shop"
END
mkdir "$tour/shop"
. "$tour/env.sh"

step "A small project with a remote. Main must always pass test.sh"
git init -q --bare -b main ../origin.git
git init -q -b main
git remote add origin "$tour/origin.git"
git config user.name "Tour"
git config user.email tour@example.com
echo "water 1" >menu.txt
cat >test.sh <<'END'
if grep -vE '^[a-z]+ [0-9]+$' menu.txt prices/* 2>/dev/null | grep .; then
    echo "each line must be a name and a whole price"
    exit 1
fi
END
git config -f .gitworkit workit.check.tests "sh test.sh"
git config -f .gitworkit workit.require tests
cat >tasks.md <<'END'
- [ ] T001 Put tea on the menu
- [ ] T002 Put coffee on the menu
- [ ] T003 Price the cake
- [ ] T004 Add up the menu (depends on T001, T002)
- [ ] T005 Write the welcome sign (depends on T004)
END
git add .
git commit -qm "Open the shop"
git push -qu origin main
show cat tasks.md
show git workit import markdown tasks.md

# A real agent is `--agent claude`, or codex, gemini, copilot or opencode. This one only edits files.
cat >../agent.sh <<'END'
brief=$(cat)
sleep 2
case $(echo "$brief" | grep '^# Task') in
*tea* | *coffee*)
    # Both add a last line at once, so the second to land has a conflict, and keeps both sides.
    if grep -q '^<<<<<<<' menu.txt; then
        grep -v '^[<=>]' menu.txt >mended && mv mended menu.txt
    else
        drink=$(echo "$brief" | sed -n 's/^# Task.*Put \([a-z]*\).*/\1/p')
        touch "$(dirname "$0")/$drink"
        until [ -e "$(dirname "$0")/tea" ] && [ -e "$(dirname "$0")/coffee" ]; do sleep 1; done
        echo "$drink 3" >>menu.txt
    fi
    ;;
*cake*)
    # It gets this wrong, until its brief has the output of the check.
    mkdir -p prices
    case $brief in
    *"whole price"*) echo "cake 5" >prices/cake ;;
    *) echo "cake 4.50" >prices/cake ;;
    esac
    ;;
*"Add up"*) echo "awk '{ sum += \$2 } END { print sum }' menu.txt" >total.sh ;;
*sign*) echo "Welcome! One of each drink costs $(sh total.sh)." >sign.txt ;;
esac
END
git config workit.agent.scripted.command "sh '$tour/agent.sh'"

step "Three agents work the plan. One fails a check, and one meets a conflict"
show git workit run --agent scripted -j 3 --push

step "It is all on the remote's main"
show git log --first-parent --format=%s origin/main
show cat sign.txt

step "To look around: . $tour/env.sh, then git workit board, or git workit why menu.txt:3"
show git workit report
