cat > tasks.md <<'PLAN'
# Exporter
## Write
- [x] T001 Choose the columns
- [ ] T002 Write CSV
  Quote any title that has a comma.
- [ ] T003 Document CSV (depends on T002)
PLAN
git workit import markdown tasks.md
git workit claim --next --under exporter
git workit list --tree
git workit edit T003 --assignee me --type docs --due friday
git workit add "Announce it" --defer "next week"
git workit list --assignee me --type docs
git workit ask "May a title be empty?"
git workit inbox
git workit log --all --since 12h
git workit why HEAD
git workit edit T002 T003 --priority 0
git workit undo
