"""One reader for each file format. A reader yields cells or an array, and infers no layout."""
