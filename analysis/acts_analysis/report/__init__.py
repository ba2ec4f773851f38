"""The report's HTML page, with its CSV tables and SVG figures."""
