"""What each signed-in person may do."""
