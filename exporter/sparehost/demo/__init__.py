"""A made-up, living cloud for trying sparehost."""
