"""What runs: settings, models, tools, and the loading of agents."""
