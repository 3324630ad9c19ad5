use crate::support::*;

/// ISO WKB in hexadecimal, of these parts.
fn whole(code: u32, parts: &[String]) -> String {
    format!("00{code:08x}{:08x}{}", parts.len(), parts.concat())
}

fn vertices(code: u32, points: &[[u8; 2]]) -> String {
    let hex = |point: &[u8; 2]| point.map(|own| format!("{:016x}", f64::from(own).to_bits()));
    whole(
        code,
        &Vec::from_iter(points.iter().map(|own| hex(own).concat())),
    )
}

#[tokio::test]
async fn curved_types_are_read_unless_they_have_an_arc() {
    let (out, back) = ([[0, 0], [4, 0], [4, 4]], [[4, 4], [0, 0]]);
    let compound = whole(9, &[vertices(2, &out), vertices(2, &back)]);
    let hole = vertices(2, &[[2, 1], [3, 1], [3, 2], [2, 1]]);
    let polygon = whole(10, &[compound.clone(), hole.clone()]);
    let rows = [
        compound.clone(),
        whole(11, &[hole, compound]),
        whole(7, &[whole(12, &[polygon]), whole(9, &[])]),
    ];
    let batch = read_content("a.csv", format!("wkb\n{}\n", rows.join("\n"))).await;
    assert_eq!(
        cells(&batch.unwrap(), "wkb"),
        [
            "LINESTRING(0 0,4 0,4 4,0 0)",
            "MULTILINESTRING((2 1,3 1,3 2,2 1),(0 0,4 0,4 4,0 0))",
            "GEOMETRYCOLLECTION(MULTIPOLYGON(((0 0,4 0,4 4,0 0),(2 1,3 1,3 2,2 1))),LINESTRING EMPTY)",
        ]
    );

    let after_a_good_row = |row: &str| read_content("a.csv", format!("wkb\n{}\n{row}\n", rows[0]));
    let arc = whole(10, &[whole(9, &[vertices(8, &out), vertices(2, &back)])]);
    assert_fails(after_a_good_row(&arc).await, &["row 2", "circular arc"]);
    for len in (2..rows[2].len()).step_by(6) {
        assert_fails(after_a_good_row(&rows[2][..len]).await, &["row 2", "WKB"]);
    }
}
