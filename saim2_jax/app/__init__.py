"""The application: a model of a user's texts, and the answers that it gives."""
