//! The five tables and their columns.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;

/// The kinds of entity, in the order that files have them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Node,
    Way,
    Relation,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Node, Self::Way, Self::Relation];

    pub fn name(self) -> &'static str {
        ["node", "way", "relation"][self as usize]
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().as_bytes() == name)
    }

    pub fn table(self) -> Table {
        [Table::Nodes, Table::Ways, Table::Relations][self as usize]
    }

    /// The columns of its table. The last is its shape: a point, nodes or members.
    pub(crate) fn fields(self) -> Vec<Field> {
        let time = DataType::Timestamp(TimeUnit::Millisecond, Some("UTC".into()));
        vec![
            Field::new("id", DataType::Int64, true),
            tags(),
            Field::new("version", DataType::Int32, true),
            Field::new("timestamp", time, true),
            Field::new("changeset", DataType::Int64, true),
            Field::new("user_id", DataType::Int64, true),
            text("user_name"),
            match self {
                Self::Node => geometry(),
                Self::Way => Field::new_list("node_ids", item(DataType::Int64), true),
                Self::Relation => {
                    Field::new_list("members", item(DataType::Struct(member_fields())), true)
                }
            },
        ]
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Features,
    Problems,
    Nodes,
    Ways,
    Relations,
}

impl Table {
    pub const ALL: [Self; 5] = [
        Self::Features,
        Self::Problems,
        Self::Nodes,
        Self::Ways,
        Self::Relations,
    ];

    /// Its name in a load into the table `features`.
    pub fn name(self, features: &str) -> String {
        let suffix = ["", "_problems", "_nodes", "_ways", "_relations"][self as usize];
        format!("{features}{suffix}")
    }

    /// What it holds, if that is entities. Their ids are its first column. The other tables begin
    /// with the kind and the id of the entity that a row is about.
    pub fn kind(self) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| kind.table() == self)
    }

    pub fn schema(self, tag_columns: &[String]) -> SchemaRef {
        let mut fields = vec![
            text("osm_type"),
            Field::new("osm_id", DataType::Int64, true),
        ];
        match self.kind() {
            Some(kind) => fields = kind.fields(),
            None if self == Self::Problems => fields.extend([text("problem"), text("reason")]),
            None => {
                fields.extend(tag_columns.iter().map(|key| text(key)));
                fields.extend([tags(), geometry()]);
            }
        }
        Arc::new(Schema::new(fields))
    }
}

fn text(name: &str) -> Field {
    Field::new(name, DataType::Utf8, true)
}

fn geometry() -> Field {
    GeometryType::planar(Some(Crs::WGS84)).to_field("geometry", DataType::Binary)
}

fn tags() -> Field {
    Field::new("tags", DataType::Map(tag_entries(), false), true)
}

pub(crate) fn tag_entries() -> FieldRef {
    Arc::new(Field::new_struct("entries", tag_fields(), false))
}

pub(crate) fn tag_fields() -> Fields {
    Fields::from(vec![text("key").with_nullable(false), text("value")])
}

pub(crate) fn item(data_type: DataType) -> FieldRef {
    Arc::new(Field::new_list_field(data_type, true))
}

pub(crate) fn member_fields() -> Fields {
    Fields::from(vec![
        text("type"),
        Field::new("id", DataType::Int64, true),
        text("role"),
    ])
}
