//! An SVG with a map on its left and a legend on its right.

use std::collections::HashSet;
use std::fmt::Write;

use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkb::{Coords, Role, Wkb};
use quadlake_geometry::{Bbox, Coord};

const MAP_WIDTH: f64 = 900.0;
const MAP_HEIGHT: f64 = 700.0;
const MARGIN: f64 = 24.0;
const LEGEND_WIDTH: f64 = 250.0;
const LINE_HEIGHT: f64 = 22.0;
const MAX_LABEL_LEN: usize = 30;
/// Coordinates are whole numbers of this part of a unit.
const STEPS: f64 = 4.0;
/// Renderers slow down on paths much longer than this.
const PATH_LEN: usize = 16 << 10;

/// How a layer looks.
#[derive(Clone, Copy)]
pub struct Paint {
    pub colour: &'static str,
    /// Of the insides of polygons.
    pub opacity: f64,
    /// Of the outlines of polygons.
    pub outline: &'static str,
    pub outline_width: f64,
    pub dot_size: f64,
}

pub struct Canvas {
    /// The north-west corner of the map, and the units of the picture in one of x and of y.
    corner: Coord,
    scale: Coord,
    size: Coord,
    caption: String,
    map: String,
    legend: String,
    legend_lines: u32,
}

impl Canvas {
    /// A map of `extent`, which is finite and not empty.
    pub fn new(extent: &Bbox, geometry: &GeometryType, title: &str) -> Self {
        let model = geometry.crs.as_ref().and_then(|crs| crs.model());
        let in_degrees = model.is_some_and(|model| model.is_geographic());
        // Away from the equator, a degree of longitude is shorter than one of latitude.
        let squeeze = if in_degrees {
            extent.centre().y.clamp(-75.0, 75.0).to_radians().cos()
        } else {
            1.0
        };
        let fit = (MAP_WIDTH / (extent.width() * squeeze)).min(MAP_HEIGHT / extent.height());
        let scale = Coord { x: squeeze, y: 1.0 } * if fit.is_finite() { fit } else { 1.0 };
        let size = Coord {
            x: (extent.width() * scale.x).max(MAP_WIDTH / 2.0),
            y: (extent.height() * scale.y).max(MAP_HEIGHT / 2.0),
        };
        let corner = extent.centre()
            + Coord {
                x: -size.x / scale.x,
                y: size.y / scale.y,
            } / 2.0;
        let [xmin, ymin, xmax, ymax] =
            [extent.xmin, extent.ymin, extent.xmax, extent.ymax].map(short);
        let crs = geometry
            .crs
            .as_ref()
            .map_or("unknown CRS".into(), ToString::to_string);
        let caption = format!("x {xmin} to {xmax}, y {ymin} to {ymax}, {crs}");
        let mut canvas = Self {
            corner,
            scale,
            size,
            caption,
            map: String::new(),
            legend: String::new(),
            legend_lines: 0,
        };
        canvas.label(0.0, 15, title);
        canvas
    }

    /// Draws geometries over those drawn before, and adds a line to the legend.
    pub fn layer<'a>(
        &mut self,
        label: &str,
        paint: Paint,
        geometries: impl Iterator<Item = Wkb<'a>>,
    ) {
        let Paint {
            colour,
            opacity,
            outline,
            outline_width,
            dot_size,
        } = paint;
        // A dot of a pixel or two looks the same as a square, which is far quicker to fill.
        let cap = if dot_size < 2.0 { "square" } else { "round" };
        let styles = [
            format!(
                r#"fill="{colour}" fill-opacity="{opacity}" stroke="{outline}" stroke-width="{}""#,
                outline_width * STEPS
            ),
            format!(
                r#"fill="none" stroke="{colour}" stroke-width="{}""#,
                1.2 * STEPS
            ),
            format!(
                r#"fill="none" stroke="{colour}" stroke-linecap="{cap}" stroke-width="{}""#,
                dot_size * STEPS
            ),
        ];
        let (mut paths, mut dots, mut places) =
            (<[String; 3]>::default(), HashSet::new(), Vec::new());
        let mut specks = Vec::new();
        for geometry in geometries {
            let [areas, lines, points] = &mut paths;
            let drawn = areas.len() + lines.len();
            geometry.for_each_sequence(|role, coords| {
                self.place(coords, &mut places);
                match (role, &places[..]) {
                    (_, []) => {}
                    (Role::Line, [_, _, ..]) => trace(&places, "", lines),
                    (Role::Shell | Role::Hole, [_, _, _, _, ..]) => {
                        // Holes must wind against their shells to stay empty.
                        let doubled: f64 = places
                            .array_windows()
                            .map(|[a, b]| (a[0] * b[1] - a[1] * b[0]) as f64)
                            .sum();
                        if (doubled < 0.0) == (role == Role::Shell) {
                            places.reverse();
                        }
                        trace(&places, "z", areas);
                    }
                    (Role::Hole, _) => {}
                    (_, [first, ..]) => specks.push((*first, role)),
                }
            });
            // What is too small to have a shape is a dot, but an island must not hide its coast.
            let has_shape = areas.len() + lines.len() > drawn;
            for (place, role) in specks.drain(..) {
                if has_shape && role != Role::Point {
                    trace(&[place], "h.1", lines);
                } else if dots.insert(place.map(|step| step / 2)) {
                    trace(&[place], "h.1", points);
                }
            }
            self.flush(&mut paths, &styles, PATH_LEN);
        }
        self.flush(&mut paths, &styles, 0);
        self.swatch(label, colour, opacity, outline);
    }

    /// Where a box of the map lies in the picture.
    pub fn frame(&self, bbox: &Bbox) -> Bbox {
        let x = |x: f64| MARGIN + (x - self.corner.x) * self.scale.x;
        let y = |y: f64| MARGIN + (self.corner.y - y) * self.scale.y;
        Bbox::new(x(bbox.xmin), y(bbox.ymax), x(bbox.xmax), y(bbox.ymin))
    }

    /// Adds a line to the legend.
    pub fn swatch(&mut self, label: &str, colour: &str, opacity: f64, outline: &str) {
        let (x, y) = self.legend_place();
        let _ = writeln!(
            self.legend,
            r#"<rect x="{x:.0}" y="{:.0}" width="14" height="14"
  fill="{colour}" fill-opacity="{opacity}" stroke="{outline}"/>"#,
            y - 12.0
        );
        self.label(22.0, 13, label);
    }

    /// The vertices on the picture's grid, without repeats.
    fn place(&self, coords: Coords<'_>, places: &mut Vec<[i64; 2]>) {
        places.clear();
        let finite = coords
            .iter()
            .filter(|vertex| vertex.x.is_finite() && vertex.y.is_finite());
        places.extend(finite.map(|vertex| {
            let Coord { x, y } = vertex - self.corner;
            [x * self.scale.x, -y * self.scale.y]
                .map(|units| ((units + MARGIN) * STEPS).clamp(-1e8, 1e8).round() as i64)
        }));
        places.dedup();
    }

    fn flush(&mut self, paths: &mut [String; 3], styles: &[String; 3], longer_than: usize) {
        for (path, style) in paths
            .iter_mut()
            .zip(styles)
            .filter(|(path, _)| path.len() > longer_than)
        {
            let _ = writeln!(self.map, r#"<path {style} d="{path}"/>"#);
            path.clear();
        }
    }

    fn legend_place(&self) -> (f64, f64) {
        (
            self.size.x + 2.0 * MARGIN,
            MARGIN + 14.0 + LINE_HEIGHT * f64::from(self.legend_lines),
        )
    }

    fn label(&mut self, indent: f64, font_size: u32, text: &str) {
        let (x, y) = self.legend_place();
        let mut shown: String = text.chars().take(MAX_LABEL_LEN).collect();
        shown.extend((shown.len() < text.len()).then_some('…'));
        let _ = writeln!(
            self.legend,
            r#"<text x="{:.0}" y="{y:.0}" font-size="{font_size}">{}</text>"#,
            x + indent,
            escaped(&shown)
        );
        self.legend_lines += 1;
    }

    pub fn finish(self) -> String {
        let width = (self.size.x + 3.0 * MARGIN + LEGEND_WIDTH).ceil();
        let height = (self.size.y + 2.5 * MARGIN).ceil();
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"
  viewBox="0 0 {width} {height}" font-family="DejaVu Sans, sans-serif">
<rect width="100%" height="100%" fill="white"/>
<g transform="scale({})" stroke-linecap="round" stroke-linejoin="round">
{}</g>
<g fill="#222">
{}<text x="{MARGIN}" y="{}" font-size="11" fill="#666">{}</text>
</g>
</svg>
"##,
            STEPS.recip(),
            self.map,
            self.legend,
            height - MARGIN / 2.0,
            escaped(&self.caption),
        )
    }
}

fn trace(places: &[[i64; 2]], end: &str, path: &mut String) {
    for (index, [x, y]) in places.iter().enumerate() {
        let _ = write!(path, "{}{x} {y}", if index == 0 { 'M' } else { ' ' });
    }
    path.push_str(end);
}

/// Text that stays text in XML, which has no place for control characters at all.
fn escaped(text: &str) -> String {
    let plain = text.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        " ",
    );
    plain
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// A number with five significant digits, or all of its whole part.
pub(super) fn short(value: f64) -> String {
    match value.abs() {
        1e5..1e15 => format!("{value:.0}"),
        1e15.. => format!("{value:.3e}"),
        _ => format!("{value:.4e}").parse().unwrap_or(value).to_string(),
    }
}
