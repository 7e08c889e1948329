"""The knowledge base: files become passages in Redis, and each machine searches its own index of them."""
