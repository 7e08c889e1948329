"""Built-in tools. A module here with an `install(runtime)` function is found by itself."""
