"""File formats and compression. Each format reads a stream into chunks and writes chunks to a stream."""
