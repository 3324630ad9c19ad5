"""Statistics by zone and values at points, against exactextract and rasterio."""
