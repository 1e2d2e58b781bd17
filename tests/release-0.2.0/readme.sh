git workit setup team   # writes .gitworkit, with your test command if it can guess one
git config -f .gitworkit workit.check.tests "test -s greeting.txt"   # if it cannot, name yours
git config -f .gitworkit workit.require tests                        # and require it
git add .gitworkit && git commit -m "Require the tests" && git push
git workit add "Add a greeting"   # or a whole checklist: git workit import markdown tasks.md
cd "$(git workit claim --next --worktree | tail -1)"   # a task, with its own branch and worktree
echo hello > greeting.txt && git add . && git commit -m "Add a greeting"
git workit check               # run the checks, and record the results
git workit submit              # say that it is finished

cd -
git workit land --all --push   # test the merges, move main, close the tasks
git workit prune               # remove the branches and worktrees that have landed
