"""Users' files: tables, columns, labels, dates and safe writing. Nothing here imports JAX."""
