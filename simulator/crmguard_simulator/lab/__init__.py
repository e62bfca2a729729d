"""The workshop: nine lessons, in each of which a student mends one file of a weak server."""
