-- docs/format.md explains these tables.

-- One row. Every transaction that writes updates it first, which puts them in order.
CREATE TABLE catalog (
    id TEXT NOT NULL,
    -- The number of the last migration.
    format_version BIGINT NOT NULL,
    last_snapshot BIGINT NOT NULL,
    -- Tables, schemas and files draw their ids from this counter.
    last_id BIGINT NOT NULL,
    last_column_id BIGINT NOT NULL
);
INSERT INTO catalog VALUES (lower(hex(randomblob(16))), 1, 0, 0, 0);

-- Recent commits, so that one which is sent again is recognized.
CREATE TABLE commits (
    lease BIGINT PRIMARY KEY,
    snapshot BIGINT NOT NULL,
    committed_at_ms BIGINT NOT NULL
) WITHOUT ROWID;

-- A commit deletes its lease.
CREATE TABLE leases (
    id BIGINT PRIMARY KEY,
    table_name TEXT NOT NULL,
    -- Null once the lease has ended.
    held_until_ms BIGINT
) WITHOUT ROWID;

CREATE TABLE receipts (
    table_name TEXT NOT NULL,
    request_id TEXT NOT NULL,
    snapshot BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    committed_at_ms BIGINT NOT NULL,
    PRIMARY KEY (table_name, request_id)
) WITHOUT ROWID;

-- Every name that a table has had.
CREATE TABLE tables (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- The last snapshot that changed the table.
    snapshot BIGINT NOT NULL
) WITHOUT ROWID;

CREATE TABLE schemas (
    id BIGINT PRIMARY KEY,
    -- A quadlake.v1.TableSchema.
    definition BLOB NOT NULL
);

-- The state of a table after each snapshot that changed it, until that expires.
CREATE TABLE table_states (
    table_id BIGINT NOT NULL REFERENCES tables,
    snapshot BIGINT NOT NULL,
    -- Null if the snapshot dropped the table.
    schema_id BIGINT REFERENCES schemas,
    -- The last snapshot that swapped all files, so a listing can skip the history before it.
    reset_in BIGINT NOT NULL,
    -- The last snapshot that was neither an append nor a compaction.
    changed_in BIGINT NOT NULL,
    committed_at_ms BIGINT NOT NULL,
    pinned_until_ms BIGINT,
    -- A quadlake.v1.Table, without its schema.
    summary BLOB NOT NULL,
    PRIMARY KEY (table_id, snapshot)
) WITHOUT ROWID;

CREATE TABLE files (
    id BIGINT PRIMARY KEY,
    path TEXT NOT NULL,
    -- Set once no state has the file: the table whose vacuum is to delete it.
    expired_from BIGINT REFERENCES tables,
    -- A quadlake.v1.DataFile, with the columns that the file was written with.
    summary BLOB NOT NULL
);
CREATE UNIQUE INDEX files_by_path ON files (path) WHERE substr(path, 1, 9) <> 'in.place/';
CREATE INDEX expired_files ON files (expired_from) WHERE expired_from IS NOT NULL;

-- A file belongs to a table's snapshots from added_in up to, but not including, removed_in.
CREATE TABLE table_files (
    table_id BIGINT NOT NULL REFERENCES tables,
    added_in BIGINT NOT NULL,
    file_id BIGINT NOT NULL REFERENCES files,
    removed_in BIGINT,
    PRIMARY KEY (table_id, added_in, file_id)
) WITHOUT ROWID;
CREATE INDEX table_files_by_removal ON table_files (table_id, removed_in, file_id, added_in);
CREATE INDEX table_files_by_file ON table_files (file_id);

-- A file's row groups are always read together, so they are one value: a row each would make
-- fifty times the rows. They are apart from `files` to keep listings small.
CREATE TABLE row_groups (
    file_id BIGINT PRIMARY KEY REFERENCES files,
    -- The schema that the file was written with.
    schema_id BIGINT NOT NULL,
    -- A quadlake.v1.FileRowGroups.
    row_groups BLOB NOT NULL
);
