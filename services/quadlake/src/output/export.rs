//! A query's result as a file.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow::datatypes::Schema;
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use futures::stream;
use quadlake_formats::{Export, FileFormat};
use quadlake_layout::lossy::MAX_ERROR_KEY;
use quadlake_layout::{GeoParquetVersion, SortBy, WriteOptions};
use quadlake_rpc::Channel;

use super::Progress;
use crate::flight_sql::Rows;

/// How a file for other programs is laid out, unless the user says otherwise.
pub fn export_layout(memory_limit: Option<usize>) -> WriteOptions {
    let default = WriteOptions::default();
    WriteOptions {
        version: GeoParquetVersion::Oldest,
        memory_limit: memory_limit.unwrap_or(default.memory_limit),
        ..default
    }
}

/// Gives the number of rows.
pub async fn export_result(
    service: &Channel,
    sql: &str,
    (format, path): (FileFormat, &Path),
    memory_limit: Option<usize>,
) -> Result<u64> {
    let mut layout = export_layout(memory_limit);
    if is_ordered(sql) {
        layout.sort_by = SortBy::None;
    }
    let progress = &Progress::start("Running");
    let rows = Rows::of(service, sql).await?;
    // A bound belongs to a table's column, and a query may have mixed other values in.
    let mut fields = rows.schema.fields().to_vec();
    for field in &mut fields {
        Arc::make_mut(field).metadata_mut().remove(MAX_ERROR_KEY);
    }
    let schema = Arc::new(Schema::new(fields));
    let batches = stream::try_unfold((rows, 0), |(mut rows, before)| async move {
        let batch = rows.next().await?;
        let received = before + batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
        progress.update("Received", received, None);
        anyhow::Ok(batch.map(|batch| (batch, (rows, received))))
    });
    let path = path.to_owned();
    Export {
        path,
        format,
        layout,
    }
    .write(schema, batches)
    .await
}

/// Whether the outermost query has an `ORDER BY`.
fn is_ordered(sql: &str) -> bool {
    let mut tokens = Tokenizer::new(&PostgreSqlDialect {}, sql)
        .tokenize()
        .unwrap_or_default();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_) | Token::SemiColon));
    let around = |tokens: &mut dyn Iterator<Item = &Token>, bracket| {
        tokens.take_while(|&own| *own == bracket).count()
    };
    let outermost = around(&mut tokens.iter(), Token::LParen)
        .min(around(&mut tokens.iter().rev(), Token::RParen));
    let mut depth = 0;
    tokens.windows(2).any(|pair| {
        match pair {
            [Token::LParen, _] => depth += 1,
            [Token::RParen, _] => depth = usize::saturating_sub(depth, 1),
            [Token::Word(a), Token::Word(b)] => {
                return depth <= outermost
                    && [a.keyword, b.keyword] == [Keyword::ORDER, Keyword::BY];
            }
            _ => {}
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_order_counts() {
        assert!(is_ordered("SELECT * FROM t order /* so */ BY 1;"));
        assert!(is_ordered("(SELECT * FROM t ORDER BY f(a))"));
        assert!(!is_ordered(
            "SELECT rank() OVER (ORDER BY a), 'ORDER BY' FROM t"
        ));
        assert!(!is_ordered(
            "SELECT * FROM (SELECT * FROM t ORDER BY a LIMIT 5)"
        ));
    }
}
