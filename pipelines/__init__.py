"""An example factory in the Git layout of Azure Data Factory, which `rerail demo` copies."""
