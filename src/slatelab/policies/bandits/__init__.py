"""What the ranking bandits of the literature share. Each has its own file beside this folder."""
