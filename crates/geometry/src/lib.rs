//! Boxes, WKB views, exact predicates, prepared shapes, distance and coordinate systems.
