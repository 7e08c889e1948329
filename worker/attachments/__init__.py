"""What people attach to a message, turned into something that the model can take in."""
