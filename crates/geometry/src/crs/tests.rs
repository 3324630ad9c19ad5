use super::*;

const ESRI_WGS84: &str = r#"GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]"#;
const ESRI_LONG_ISLAND: &str = r#"PROJCS["NAD_1983_StatePlane_New_York_Long_Island_FIPS_3104_Feet",GEOGCS["GCS_North_American_1983",DATUM["D_North_American_1983",SPHEROID["GRS_1980",6378137.0,298.257222101]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]],PROJECTION["Lambert_Conformal_Conic"],PARAMETER["False_Easting",984250.0],PARAMETER["False_Northing",0.0],PARAMETER["Central_Meridian",-74.0],PARAMETER["Standard_Parallel_1",40.66666666666666],PARAMETER["Standard_Parallel_2",41.03333333333333],PARAMETER["Latitude_Of_Origin",40.16666666666666],UNIT["Foot_US",0.3048006096012192]]"#;

fn epsg(code: u32) -> Crs {
    Crs::from_epsg(code).unwrap()
}

#[test]
fn every_spelling_gives_its_code() {
    for (text, code) in [
        ("4326", 4326),
        (" epsg:4326 ", 4326),
        ("OGC:CRS84", 4326),
        ("CRS84", 4326),
        ("urn:ogc:def:crs:OGC:1.3:CRS84", 4326),
        ("urn:ogc:def:crs:EPSG::3857", 3857),
        ("urn:ogc:def:crs:EPSG:6.6:27700", 27700),
        ("http://www.opengis.net/def/crs/EPSG/0/25832", 25832),
        ("srid:5070", 5070),
        ("+proj=utm +zone=18 +datum=WGS84", 32618),
        (epsg_utils::epsg_to_wkt2(2154).unwrap(), 2154),
        (ESRI_WGS84, 4326),
        (ESRI_LONG_ISLAND, 2263),
    ] {
        assert_eq!(Crs::parse(text).unwrap().epsg(), Some(code), "{text}");
    }
}

#[test]
fn projjson_is_recognised_with_or_without_its_id() {
    for code in [4326, 4269, 3857, 2263, 25832, 32618] {
        let mut projjson = epsg(code).to_projjson();
        assert_eq!(Crs::from_json(&projjson).unwrap().epsg(), Some(code));
        projjson.as_object_mut().unwrap().remove("id");
        assert_eq!(Crs::from_json(&projjson).unwrap(), epsg(code));
    }
}

#[test]
fn axis_order_does_not_matter_but_the_datum_does() {
    assert_eq!(epsg(25832), epsg(3044));
    for (a, b) in [(4326, 4269), (4258, 4269), (4258, 4283), (25832, 32632)] {
        assert_ne!(epsg(a), epsg(b));
    }
}

#[test]
fn a_custom_crs_survives_projjson() {
    let custom = Crs::parse(&ESRI_LONG_ISLAND.replace("-74.0", "-73.25")).unwrap();
    assert_eq!(custom.epsg(), None);
    assert_ne!(custom, epsg(2263));
    assert_eq!(Crs::from_json(&custom.to_projjson()).unwrap(), custom);
}

#[test]
fn a_moved_false_origin_is_another_crs() {
    let mut albers = epsg(5070).to_projjson();
    albers.as_object_mut().unwrap().remove("id");
    albers["conversion"]["parameters"][4]["value"] = 1000.into();
    assert_ne!(Crs::from_json(&albers).unwrap(), epsg(5070));
}

#[test]
fn unknown_takes_what_it_meets_and_a_mismatch_names_both() {
    let mercator = epsg(3857);
    assert_eq!(Crs::unify(None, Some(&mercator)), Ok(Some(epsg(3857))));
    assert_eq!(Crs::unify(None, None), Ok(None));
    let error = Crs::unify(Some(&Crs::WGS84), Some(&mercator)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the CRSs differ: EPSG:4326 and EPSG:3857"
    );
}

#[test]
fn nonsense_is_refused() {
    let deep = "BOUNDCRS[SOURCECRS[".repeat(2000);
    for text in [
        "",
        "EPSG:0",
        "EPSG:99999999",
        "mars",
        "{}",
        "{",
        "GEOGCS[",
        &deep,
    ] {
        assert!(Crs::parse(text).is_err(), "{text}");
    }
}

#[test]
fn projjson_gives_a_base_crs_the_axes_that_proj_requires() {
    let unit = |crs: &Value| crs["base_crs"]["coordinate_system"]["axis"][0]["unit"].to_string();
    assert!(unit(&epsg(2193).to_projjson()).contains("degree"));
    assert!(unit(&epsg(27572).to_projjson()).contains("grad"));
    assert!(unit(&epsg(7415).to_projjson()["components"][0]).contains("degree"));
}
