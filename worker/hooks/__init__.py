"""Features that attach to the runner. A module here with `install(runtime)` is found by itself."""
