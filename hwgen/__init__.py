"""Generate hardware accelerators and check them against a compiled reference."""
