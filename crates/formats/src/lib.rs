//! Users' files to Arrow batches and back.
