"""One file a method, and their contract. `registry` finds them by name."""
