"""Tables, queries and the checkpointer. All SQL lives here."""
