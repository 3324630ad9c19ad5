-- One row. Every commit updates it first, which puts commits in order.
CREATE TABLE catalog (
    id TEXT NOT NULL,
    -- The number of the last migration.
    format_version BIGINT NOT NULL,
    last_snapshot BIGINT NOT NULL,
    -- Tables, schemas and files draw their ids from this counter.
    last_id BIGINT NOT NULL
);
INSERT INTO catalog VALUES (lower(hex(randomblob(16))), 1, 0, 0);

CREATE TABLE snapshots (
    id BIGINT PRIMARY KEY,
    committed_at_ms BIGINT NOT NULL
) WITHOUT ROWID;

CREATE TABLE tables (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- The last snapshot that changed the table.
    snapshot BIGINT NOT NULL REFERENCES snapshots
) WITHOUT ROWID;

CREATE TABLE schemas (
    id BIGINT PRIMARY KEY,
    table_id BIGINT NOT NULL REFERENCES tables,
    -- A quadlake.v1.TableSchema.
    definition BLOB NOT NULL,
    -- The highest column id that the table has used so far.
    last_column_id BIGINT NOT NULL
);

-- The state of a table after each snapshot that changed it.
CREATE TABLE table_states (
    table_id BIGINT NOT NULL REFERENCES tables,
    snapshot BIGINT NOT NULL REFERENCES snapshots,
    schema_id BIGINT NOT NULL REFERENCES schemas,
    sort_by TEXT,
    -- No file of this state is older, so a listing can skip the history before it.
    base_snapshot BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    byte_count BIGINT NOT NULL,
    file_count BIGINT NOT NULL,
    row_group_count BIGINT NOT NULL,
    PRIMARY KEY (table_id, snapshot)
) WITHOUT ROWID;

-- A file belongs to the snapshots from added_in up to, but not including, removed_in.
CREATE TABLE files (
    id BIGINT PRIMARY KEY,
    table_id BIGINT NOT NULL REFERENCES tables,
    path TEXT NOT NULL UNIQUE,
    added_in BIGINT NOT NULL REFERENCES snapshots,
    removed_in BIGINT REFERENCES snapshots,
    -- A quadlake.v1.DataFile.
    summary BLOB NOT NULL
);
CREATE INDEX files_by_addition ON files (table_id, added_in, id);
CREATE INDEX files_by_removal ON files (table_id, removed_in, id, added_in);

-- A file's row groups are always read together, so they are one value: a row each would make
-- fifty times the rows. They are apart from `files` to keep listings small.
CREATE TABLE row_groups (
    file_id BIGINT PRIMARY KEY REFERENCES files,
    -- A quadlake.v1.FileRowGroups.
    row_groups BLOB NOT NULL
);
