//! A task's part of a scan, as a message.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use quadlake_geometry::Bbox;
use quadlake_layout::read::Reader;
use quadlake_rpc::v1;

use super::{BY_NAME, Converter, missing};
use crate::distributed::Plan;
use crate::distributed::share::{self, ColumnBoxes, Home, Share};
use crate::scan::ScanExec;

/// Without a `share`, all of the scan.
pub(super) fn encode(
    scan: &ScanExec,
    share: Option<&Share>,
    converter: &dyn Converter,
) -> Result<v1::ShareNode> {
    let is_read = |group| share.is_none_or(|share| share.groups.binary_search(&group).is_ok());
    let home = |home: &Home| v1::Home {
        cells: Some(encode_boxes(&home.cells)),
        takes_boxless: home.takes_boxless,
    };
    Ok(v1::ShareNode {
        scan: Some(scan.with_row_groups(is_read).to_proto(BY_NAME, converter)?),
        near: share.and_then(|share| share.near.as_ref().map(encode_boxes)),
        home: share.and_then(|share| share.home.as_ref().map(home)),
    })
}

pub(super) fn decode(
    node: v1::ShareNode,
    reader: Arc<Reader>,
    context: &TaskContext,
    converter: &dyn Converter,
) -> Result<Plan> {
    let scan = node.scan.ok_or_else(|| missing("scan"))?;
    let scan = ScanExec::from_proto(scan, reader, context, BY_NAME, converter)?;
    let columns = scan.schema().fields().len();
    let near = node.near.map(|near| decode_boxes(near, columns));
    let home = node.home.map(|home| -> Result<Home> {
        Ok(Home {
            cells: decode_boxes(home.cells.ok_or_else(|| missing("cells"))?, columns)?,
            takes_boxless: home.takes_boxless,
        })
    });
    share::read(scan, near.transpose()?, home.transpose()?)
}

fn encode_boxes(boxes: &ColumnBoxes) -> v1::ColumnBoxes {
    let encode = |bbox: &Bbox| v1::BoundingBox {
        xmin: bbox.xmin,
        ymin: bbox.ymin,
        xmax: bbox.xmax,
        ymax: bbox.ymax,
    };
    v1::ColumnBoxes {
        column: boxes.column as u32,
        boxes: boxes.boxes.iter().map(encode).collect(),
    }
}

fn decode_boxes(boxes: v1::ColumnBoxes, columns: usize) -> Result<ColumnBoxes> {
    let column = Some(boxes.column as usize).filter(|&column| column < columns);
    let decode = |b: &v1::BoundingBox| Bbox::new(b.xmin, b.ymin, b.xmax, b.ymax);
    Ok(ColumnBoxes {
        column: column.ok_or_else(|| missing("column for its boxes"))?,
        boxes: boxes.boxes.iter().map(decode).collect(),
    })
}
