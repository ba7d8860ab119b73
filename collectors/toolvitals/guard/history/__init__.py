"""Editing a conversation in its provider's own form, so that it stays valid for that provider."""
