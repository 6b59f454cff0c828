"""The search as a LangGraph: its state, context, nodes and wiring."""
