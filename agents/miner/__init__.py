"""The Miner: an Architect that needs no model."""
