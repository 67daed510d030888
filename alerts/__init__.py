"""The alert rules, and the forms in which they ship."""
