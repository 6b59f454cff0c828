"""Small local models that stand in for the extractor."""
