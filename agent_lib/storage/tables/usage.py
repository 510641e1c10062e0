"""What the Usage page adds up."""
