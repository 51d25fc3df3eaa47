"""The made-up cluster of "make demo", of the README's pictures and of browser tests."""
