"""Where a `langgraph.json` that was copied from the first release looks for the dev server's graphs."""

from asktwice.agent.dev_server import *  # noqa: F403
