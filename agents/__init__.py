"""The agents: the LLM Architect, the Miner and the Critic."""
