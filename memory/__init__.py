"""What a run keeps on disk: its folder, label cache, ledger and checkpoints."""
