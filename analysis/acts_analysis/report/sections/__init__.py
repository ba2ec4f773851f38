"""The parts of the page. Each module has a `TITLE` and `blocks(data)`, which yields nothing if there is no data."""
