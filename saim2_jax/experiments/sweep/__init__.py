"""Many runs in one folder, which any number of workers may fill and any kill leaves whole."""
