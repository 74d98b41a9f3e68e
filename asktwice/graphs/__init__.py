"""The regimes, the checks and the gate, as LangGraph state machines."""
