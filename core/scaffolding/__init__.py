"""`rerail init`: a first rerail.toml and first fixtures, so that a plain run gets as far as it can."""
