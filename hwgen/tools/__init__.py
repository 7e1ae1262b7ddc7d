"""Finding and running programs, the cache, and writing files safely."""
