git workit setup team
git config -f .gitworkit workit.require tests
git config -f .gitworkit workit.check.tests "grep -q title export.csv"
git add .gitworkit
git commit -m "Test the export"
git push
task_id() { sed 's/^{"task":{"id":"\([^"]*\)".*/\1/'; }   # or: jq -r .task.id

release=$(git workit add "Ship the exporter" --json | task_id)
writer=$(git workit add "Write CSV" --parent "$release" --priority 1 --json | task_id)
manual=$(git workit add "Document CSV" --parent "$release" --needs "$writer" --json | task_id)
git workit ready
cd "$(git workit claim --next --worktree | tail -1)"
echo 'id,title' > export.csv
git workit note "The header is written" --next "Write the rows" --blocker "No sample data"
git workit list --waiting
git workit note "Made up a sample" --unblock
git workit decide "Separate with commas" --why "Spreadsheets open it directly"
git workit search commas
git workit check
git add export.csv
git commit -m "Write the CSV header"
git workit status
echo '1,First' >> export.csv
git workit status
git commit -am "Write the rows"
git workit submit || test $? = 3
git workit check --reuse   # runs, since this content is new
git workit finding add "Titles with commas are not quoted" --at export.csv:2
finding=$(git workit finding list | cut -d ' ' -f 1)
git workit review write-csv
git workit finding resolve "$finding" --as deferred --why "No title has a comma yet"
git workit turn start --request "Check the line endings"
git workit turn finish --status completed --summary "They are LF throughout"
git workit ask "May a title be empty?"
git workit list --waiting
git workit note "No, never" --unblock
git workit submit
cd -
git workit review
git workit land --all --push
git workit prune
git workit ready
git workit sync
git workit lock --wait 30s -- git rebase main
git workit show write-csv
git workit log "$writer" --limit 3
git log --oneline "refs/workit/tasks/$writer"
revision=$(git rev-parse "refs/workit/tasks/$manual")
git workit note "Outline drafted" -t "$manual" --expect "$revision"
git workit note "Written from an old view" -t "$manual" --expect "$revision" || test $? = 4
cd "$(mktemp -d)"
git workit init --standalone
git workit status
