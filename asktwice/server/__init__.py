"""`asktwice serve`: the gate behind OpenAI's API. What to check is left to `agent.drafts.Checker`."""
