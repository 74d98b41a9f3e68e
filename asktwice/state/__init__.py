"""Records, graph schemas, the plan language and the meaning of answers."""
