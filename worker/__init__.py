"""Does the work: the machine, its runner, model clients, tools and memory."""
