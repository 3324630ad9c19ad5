//! Scans as they travel to workers.

use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalExprNode;
use object_store::path::Path;
use prost::Message;
use quadlake_layout::read::{Reader, StoredFile};
use quadlake_rpc::v1::{ScanFile, ScanNode, ScanRowGroup};
use quadlake_rpc::{decode_schema, encode_schema};

use super::{ScanExec, Source, by_file};
use crate::catalog::{StoredRowGroup, external};
use crate::prune::Filter;

impl ScanExec {
    /// Describes the scan for another process. Box filters and dynamic filters stay behind.
    pub fn to_proto(
        &self,
        codec: &dyn PhysicalExtensionCodec,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<ScanNode> {
        let spec = &self.spec;
        let filters = (spec.filter.portable_exprs()?.iter())
            .map(|expr| {
                Ok(converter
                    .physical_expr_to_proto(expr, codec)?
                    .encode_to_vec()
                    .into())
            })
            .collect::<Result<_>>()?;
        let row_group = |group: &Arc<StoredRowGroup>| ScanRowGroup {
            index: group.index as u32,
            summary: Some(group.summary.clone()),
        };
        let file = |groups: &[Arc<StoredRowGroup>]| ScanFile {
            path: groups[0].file.path.to_string(),
            bytes: groups[0].file.bytes,
            footer_length: groups[0].file.footer_bytes,
            mapping: groups[0].mapping.as_deref().cloned(),
            row_groups: groups.iter().map(row_group).collect(),
        };
        Ok(ScanNode {
            table: spec.source.name.clone(),
            arrow_ipc_schema: encode_schema(&spec.source.schema).map_err(external)?,
            projection: spec
                .projection
                .iter()
                .map(|&column| column as u32)
                .collect(),
            filters,
            files: by_file(&spec.groups).map(file).collect(),
            partitions: spec.partitions as u32,
            pruned: Some(spec.pruned),
        })
    }

    /// The scan that [`to_proto`](Self::to_proto) described, reading through this `reader`.
    pub fn from_proto(
        node: ScanNode,
        reader: Arc<Reader>,
        context: &TaskContext,
        codec: &dyn PhysicalExtensionCodec,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Self> {
        let schema = Arc::new(decode_schema(&node.arrow_ipc_schema).map_err(external)?);
        let context = PhysicalPlanDecodeContext::new(context, codec);
        let expr = |bytes| {
            let expr = PhysicalExprNode::decode(bytes).map_err(external)?;
            converter.proto_to_physical_expr(&expr, &schema, &context)
        };
        let exprs = node.filters.into_iter().map(expr).collect::<Result<_>>()?;
        let filter = Filter::new(&schema, exprs)?;

        let mut groups = Vec::new();
        for file in node.files {
            let stored = Arc::new(StoredFile {
                path: Path::parse(&file.path).map_err(external)?,
                bytes: file.bytes,
                footer_bytes: file.footer_length,
            });
            let mapping = file.mapping.map(Arc::new);
            for group in file.row_groups {
                let missing = || internal_datafusion_err!("a scan's row group has no summary");
                groups.push(Arc::new(StoredRowGroup {
                    file: Arc::clone(&stored),
                    mapping: mapping.clone(),
                    index: group.index as usize,
                    summary: group.summary.ok_or_else(missing)?,
                }));
            }
        }
        let partitions = (node.partitions as usize).max(1);
        let scan = Self::new(
            Arc::new(Source {
                name: node.table,
                schema,
                reader,
            }),
            node.projection
                .iter()
                .map(|&column| column as usize)
                .collect(),
            filter,
            groups,
            node.pruned.unwrap_or_default(),
            partitions,
        )?;
        // The plan above counts on this many, however few row groups there are.
        Ok(scan.changed(|spec| spec.partitions = partitions))
    }
}
