"""`loopline demo`: a scripted model drives the real store, queue, worker, tools and an approval."""
