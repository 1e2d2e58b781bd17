-- Every command parses this when it opens the index, so it is kept short. `row.rs` names the numbers.
CREATE TABLE meta (
  identity, stamp, mark, remote_tips, remote_archives DEFAULT '', digest, version,
  listed DEFAULT 0, unclosed DEFAULT 0, queued DEFAULT 0, unsynced DEFAULT 0
);
CREATE TABLE tasks (
  n INTEGER PRIMARY KEY, id UNIQUE, tip, standing, blocked DEFAULT 0, unsynced DEFAULT 1,
  searched DEFAULT 0, waiting, priority, created, updated, lease_from, lease_until, brief, summary
);
CREATE TABLE records (n INTEGER PRIMARY KEY, record);
-- Without its type, a join on `n` cannot use an index.
CREATE TABLE links (kind, value, n INTEGER, PRIMARY KEY (kind, value, n)) WITHOUT ROWID;
CREATE TABLE events (id, n INTEGER, PRIMARY KEY (id, n)) WITHOUT ROWID;
-- The task is '' for an entry of an archive.
CREATE TABLE remote_tips (tip, task, PRIMARY KEY (tip, task)) WITHOUT ROWID;
CREATE INDEX remote_refs ON remote_tips (task) WHERE task != '';
-- after the first rows
CREATE INDEX links_of ON links (n);
CREATE INDEX latest ON tasks (updated, id) WHERE standing < 5;
CREATE INDEX unclosed ON tasks (updated, id) WHERE standing < 3;
CREATE INDEX queue ON tasks (priority, created, id) WHERE standing = 0 AND blocked = 0 AND waiting < 2;
CREATE INDEX wanted ON tasks (id) WHERE waiting AND standing < 3;
CREATE INDEX holders ON tasks (id) WHERE blocked = 2;
CREATE INDEX out_of_step ON tasks (id) WHERE blocked = 3;
CREATE INDEX stopped ON tasks (id) WHERE standing = 4;
CREATE INDEX leases ON tasks (lease_until) WHERE lease_until NOT NULL;
CREATE INDEX unreadable ON tasks (id) WHERE standing = 6;
CREATE INDEX unsearched ON tasks (n) WHERE searched = 0;
