"""Drafts go out to a person as a spreadsheet, and the verdicts come back."""
