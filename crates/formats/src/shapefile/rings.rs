//! A Shapefile lists a polygon's rings in any order: shells run clockwise, and holes the other way.

use quadlake_geometry::wkb::{Dimensions, Position, Writer};
use quadlake_geometry::{Bbox, Location, RTree, Shape};

/// The rings of each polygon, its shell first. A hole belongs to the smallest shell around it, and
/// is a shell itself if there is none.
pub(super) fn polygons(rings: &[&[Position]]) -> Vec<Vec<usize>> {
    let areas: Vec<f64> = rings.iter().map(|ring| signed_area(ring)).collect();
    let bbox = |ring: &&[Position]| Bbox::of(ring.iter().map(Position::xy));
    let boxes: Vec<Bbox> = rings.iter().map(bbox).collect();
    let has_shells = areas.iter().any(|&area| area < 0.0);
    let tree = RTree::new(&boxes);
    let mut shapes: Vec<Option<Shape>> = rings.iter().map(|_| None).collect();
    let mut polygons: Vec<Vec<usize>> = (0..rings.len()).map(|ring| vec![ring]).collect();
    let mut is_hole = vec![false; rings.len()];

    // Largest first. If a writer has turned all rings the wrong way, their nesting decides.
    let mut holes: Vec<usize> = (0..rings.len())
        .filter(|&ring| areas[ring] >= 0.0)
        .collect();
    holes.sort_by(|&a, &b| areas[b].total_cmp(&areas[a]));
    for hole in holes {
        let mut around = Vec::new();
        tree.search(&boxes[hole], |ring| around.push(ring as usize));
        around.retain(|&ring| {
            let may_be_shell = areas[ring] < 0.0 || !has_shells && areas[ring] > areas[hole];
            may_be_shell && boxes[ring].contains(&boxes[hole])
        });
        around.sort_by(|&a, &b| areas[a].abs().total_cmp(&areas[b].abs()));
        let holds_it = |&ring: &usize| {
            let shape = shapes[ring].get_or_insert_with(|| shape(rings[ring]));
            let mut places = rings[hole].iter().map(|vertex| shape.locate(vertex.xy()));
            places.find(|&place| place != Location::Boundary) != Some(Location::Exterior)
        };
        if let Some(shell) = around
            .into_iter()
            .find(holds_it)
            .filter(|&ring| !is_hole[ring])
        {
            polygons[shell].push(hole);
            is_hole[hole] = true;
        }
    }
    polygons.retain(|polygon| !is_hole[polygon[0]]);
    (polygons.iter_mut()).for_each(|polygon| polygon[1..].sort_unstable());
    polygons
}

/// Twice the area, and negative for a clockwise ring.
fn signed_area(ring: &[Position]) -> f64 {
    let origin = ring[0].xy();
    let cross = |edge: &[Position]| {
        let (a, b) = (edge[0].xy() - origin, edge[1].xy() - origin);
        a.x * b.y - a.y * b.x
    };
    ring.windows(2).map(cross).sum()
}

fn shape(ring: &[Position]) -> Shape {
    let mut wkb = Vec::new();
    let mut writer = Writer::new(&mut wkb, Dimensions::Xy);
    writer.polygon(1);
    writer.ring(ring.iter().copied());
    Shape::from_wkb(&wkb).expect("the WKB was just written")
}
