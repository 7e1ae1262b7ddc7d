"""Design elements, written only with the public language."""
