"""ARM templates: their `[...]` expression language and the factory resources in them."""
