"""Sounds, words and a lexicon from untranscribed speech or unsegmented text."""
