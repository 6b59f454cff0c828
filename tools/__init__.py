"""Plain functions over arrays and frames. Nothing here knows of LangGraph."""
