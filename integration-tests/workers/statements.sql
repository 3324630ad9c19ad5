-- One statement a line. Each must use the workers, and give the rows that one process gives: in
-- the same order if it ends in ORDER BY.

-- Scans
SELECT * FROM many
SELECT id FROM many WHERE ST_Intersects(geometry, ST_MakeEnvelope(2, 2, 9, 9)) OR kind = 3
SELECT count(*) FROM many WHERE NOT ST_DWithin(geometry, ST_Point(4, 4), 5)
SELECT id, ST_AsText(ST_Buffer(geometry, 1)), ST_SRID(geometry), ST_Area(ST_ConvexHull(geometry)) FROM many
SELECT id, CASE WHEN kind = 1 THEN geometry ELSE ST_Point(1, 2) END, coalesce(kind, -1) FROM many
SELECT id, unnest([kind, id]), named_struct('g', geometry, 'n', name) FROM many
SELECT id, arrow_cast(name, 'Dictionary(Int32, Utf8)'), TIMESTAMP '2020-01-01' + INTERVAL '1 day', reach::decimal(9, 2) FROM many
SELECT id FROM many WHERE name LIKE '%3' OR name ~ '[45]$' OR id IN (1, 2, 3, 5, 8, 13, 21)
SELECT id, ST_AsEWKT(ST_Transform(ST_Scale(geometry, 0.5, 0.5), 3857)), ST_Length(ST_Scale(geometry, 0.5, 0.5)::geography) FROM many
SELECT id, ST_AsEWKT(point) FROM (SELECT id, unnest(ST_DumpPoints(geometry)) AS point FROM many)
SELECT id FROM many WHERE GeometryType(geometry) = 'POINT' AND ST_DistanceSphere(geometry, ST_Point(4, 4)) < 500000

-- Orders and limits
SELECT name FROM many ORDER BY kind NULLS FIRST, id DESC
SELECT id, geometry FROM many ORDER BY reach DESC, id LIMIT 7 OFFSET 3
SELECT count(*) FROM (SELECT id FROM many WHERE kind <> 2 LIMIT 50)
SELECT count(*) FROM (SELECT id FROM many WHERE id = 5 OR id = 6 LIMIT 1)
SELECT count(*) FROM (SELECT DISTINCT name FROM many LIMIT 4)
SELECT 2 AS part FROM many UNION ALL SELECT 1 FROM few UNION ALL SELECT 3 FROM unsorted ORDER BY part
SELECT 2 AS part FROM many UNION ALL SELECT 1 FROM few UNION ALL SELECT 0 ORDER BY part
SELECT kind FROM many WHERE kind = 3 ORDER BY kind

-- Aggregates
SELECT min(id + 1), max(reach * 2), sum(reach), avg(id), count(DISTINCT kind), median(id) FROM many
SELECT kind, count(DISTINCT name), sum(id) FILTER (WHERE reach > 1) FROM many GROUP BY kind
SELECT kind, name, count(*) FROM many GROUP BY ROLLUP (kind, name)
SELECT kind, array_agg(id ORDER BY id DESC), first_value(name ORDER BY id), last_value(id ORDER BY id), string_agg(name, '|' ORDER BY id) FROM many GROUP BY kind
SELECT kind, ST_Extent(geometry), ST_Area(ST_ConvexHull(ST_Collect(geometry))), ST_Collect(geometry ORDER BY id) FROM many GROUP BY kind
SELECT name, max(id) AS top FROM many GROUP BY name ORDER BY top DESC LIMIT 3
SELECT DISTINCT ON (kind) kind, id FROM many ORDER BY kind, id DESC
SELECT n, count(*) FROM (SELECT kind, name, count(*) AS n FROM many GROUP BY kind, name) GROUP BY n
SELECT count(*), sum(id) FROM many WHERE id * 2 = 1
SELECT kind, ST_MakeLine(geometry ORDER BY id), ST_Area(ST_Union(ST_Envelope(geometry))) FROM many WHERE GeometryType(geometry) = 'POINT' GROUP BY kind

-- Windows
SELECT id, row_number() OVER (PARTITION BY kind ORDER BY id), sum(id) OVER (ORDER BY id) FROM many
SELECT kind, name, rank() OVER (PARTITION BY kind, name ORDER BY count(*)) FROM many GROUP BY kind, name

-- Sets
SELECT kind FROM many UNION SELECT id FROM few
SELECT id FROM many EXCEPT SELECT id * 2 FROM few
SELECT kind FROM many INTERSECT SELECT kind FROM few
SELECT kind, sum(n) FROM (SELECT kind, count(*) AS n FROM many GROUP BY kind UNION ALL SELECT kind, count(*) FROM few GROUP BY kind) GROUP BY kind

-- Joins that are not spatial
SELECT a.id, b.id FROM many a JOIN few b ON a.kind = b.kind AND a.id < b.id
SELECT count(*) FROM many a JOIN few b ON a.kind = b.kind
SELECT a.id, b.id FROM many a LEFT JOIN few b ON a.id = b.id * 3
SELECT a.id, b.id FROM few a LEFT JOIN many b ON a.id * 7 = b.id AND a.kind <> b.kind
SELECT a.id, b.id FROM few a FULL JOIN many b ON a.id * 7 = b.id
SELECT id FROM few WHERE id * 5 IN (SELECT id FROM many WHERE kind = 1)
SELECT id FROM many WHERE id NOT IN (SELECT kind FROM few)
SELECT id FROM few WHERE kind NOT IN (SELECT id FROM many WHERE id > 2)
SELECT id FROM few a WHERE NOT EXISTS (SELECT 1 FROM many b WHERE b.id = a.id * 5)
SELECT id FROM few a WHERE kind = 1 OR EXISTS (SELECT 1 FROM many b WHERE b.id = a.id * 5)
SELECT a.id, b.id FROM few a LEFT JOIN many b ON a.id > b.id + 30
SELECT a.id, b.id FROM many a LEFT JOIN few b ON a.id + 30 < b.id
SELECT count(*), sum(a.id * b.id) FROM many a, few b
SELECT a.kind, a.n, b.n FROM (SELECT kind, count(*) AS n FROM many GROUP BY kind) a FULL JOIN (SELECT kind, count(*) AS n FROM few GROUP BY kind) b ON a.kind = b.kind
SELECT id, label FROM many JOIN (VALUES (1, 'one'), (2, 'two')) v (kind, label) USING (kind)
SELECT id, value FROM many JOIN generate_series(1, 20, 3) ON id = value

-- Chains of joins
SELECT a.id, b.id, c.id FROM many a JOIN few b ON ST_Within(a.geometry, b.geometry) JOIN unsorted c ON ST_DWithin(a.geometry, c.geometry, 1)
SELECT a.id, b.id, c.id FROM few a LEFT JOIN many b ON ST_Contains(a.geometry, b.geometry) LEFT JOIN unsorted c ON ST_Touches(b.geometry, c.geometry)
SELECT a.id, b.id, c.id FROM many a JOIN few b ON a.id = b.id * 2 JOIN unsorted c ON ST_Intersects(b.geometry, c.geometry)
SELECT a.id, b.id FROM many a RIGHT JOIN few b ON ST_KNN(a.geometry, b.geometry, 1)
SELECT a.id, b.id FROM many a JOIN few b ON ST_DWithin(a.geometry::geography, b.geometry::geography, 200000) WHERE ST_YMax(a.geometry) < 80 AND ST_YMax(b.geometry) < 80

-- Every task must see the same rows of an input that differs from run to run
SELECT count(DISTINCT a.id), count(*) FROM (SELECT id FROM few WHERE kind >= 0 LIMIT 3) a, many b
SELECT count(DISTINCT r) FROM (SELECT random() AS r, geometry FROM few) a JOIN many b ON ST_DWithin(a.geometry, b.geometry, 500)

-- Subqueries
SELECT id FROM many WHERE ST_DWithin(geometry, (SELECT ST_Centroid(ST_Extent(geometry)) FROM few WHERE id < 9), 40)
SELECT id, id - (SELECT max(id + 1) FROM few), (SELECT name FROM few WHERE id * 2 = 1) FROM many ORDER BY id
SELECT kind, sum(id * (SELECT count(kind + 1) FROM few)) FROM many GROUP BY kind ORDER BY kind
SELECT id FROM many WHERE id > (SELECT avg(id) FROM many WHERE id > (SELECT avg(id) FROM few))
SELECT a.id, b.id FROM many a JOIN few b ON ST_DWithin(a.geometry, b.geometry, (SELECT max(reach + 0.5) FROM few))
SELECT id, (SELECT count(*) FROM many b WHERE b.kind = a.kind) FROM few a
WITH RECURSIVE r (id) AS (SELECT id FROM few WHERE id < 3 UNION ALL SELECT m.id FROM r JOIN many m ON m.id = r.id + 50) SELECT r.id, m.name FROM r JOIN many m USING (id)
