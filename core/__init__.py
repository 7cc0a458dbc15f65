"""What to do: definitions, expressions, the engine and its activities. `factory` is the way in."""
