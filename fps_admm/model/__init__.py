"""The fitted model: its result, transform, rotation and serialization."""
