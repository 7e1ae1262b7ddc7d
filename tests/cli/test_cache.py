from hwgen.tools import cache


def test_the_cache_is_shown_and_cleared(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HWGEN_CACHE", str(tmp_path))
    for key in "ab":
        cache.entry("models", [key], lambda folder: (folder / "code").write_bytes(bytes(200_000)))
    amount = "2 entries, 0.4 MB"
    assert cli("cache") == (0, f"{tmp_path} holds {amount}\n  models       {amount}\n")
    assert cli("cache", "clear") == (0, f"Removed {amount} from {tmp_path}\n")
    assert cli("cache") == (0, f"{tmp_path} holds 0 entries, 0.0 MB\n")
